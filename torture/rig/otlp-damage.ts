import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { OTLPLogExporter as JsonLogs } from '@opentelemetry/exporter-logs-otlp-http';
import { OTLPLogExporter as ProtobufLogs } from '@opentelemetry/exporter-logs-otlp-proto';
import { OTLPTraceExporter as JsonSpans } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufSpans } from '@opentelemetry/exporter-trace-otlp-proto';
import { BatchLogRecordProcessor, LoggerProvider } from '@opentelemetry/sdk-logs';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import type { Specimen } from './damage-trials.js';
import { mutate } from './mutations.js';
import type { Random } from './random.js';

const RECORDS = 20;

interface Export {
  path: string;
  type: string;
  body: Buffer;
}

/**
 * An exporter's request is damaged on its way. Only gzip has a checksum, so other damage may be
 * stored. It must never fail the server, and a refusal must store nothing.
 */
export const otlpBody: Specimen = async (rig, random) => {
  const exports = await recordExports(random);
  const rowCount = () =>
    Number(rig.column('SELECT (SELECT count(*) FROM agent_logs) + count(*) FROM usage_ledger')[0]);

  return async () => {
    const { path, type, body } = random.pick(exports);
    const gzipped = random.oneIn(3);
    const { damaged, how } = mutate(gzipped ? gzipSync(body) : body, random);
    rig.sql('DELETE FROM agent_logs; DELETE FROM usage_ledger');
    const response = await fetch(rig.http.url + path, {
      method: 'POST',
      headers: { 'Content-Type': type, 'Content-Encoding': gzipped ? 'gzip' : 'identity' },
      body: damaged,
    });
    const [{ status }, answer, stored] = [response, await response.text(), rowCount()];
    const listed = await rig.http.get('/api/logs');
    const summed = await rig.http.get('/api/telemetry');
    return {
      how: `${gzipped ? 'gzipped ' : ''}${type} for ${path} with ${how}`,
      outcome: status === 200 ? 'stored' : `refused with ${status}`,
      violations: [
        status !== 200 && status !== 400 && `it was answered ${status}: ${answer}`,
        status !== 200 && stored > 0 && `it was refused, and left ${stored} rows`,
        status === 200 && gzipped && stored > 0 && stored < RECORDS && `${stored} rows were stored`,
        listed.status !== 200 && `the log then answered ${listed.status}`,
        summed.status !== 200 && `the summary then answered ${summed.status}`,
      ].filter((violation) => violation !== false),
    };
  };
};

/** Gives what OpenTelemetry's own exporters send for logs and for spans, in both encodings. */
async function recordExports(random: Random): Promise<Export[]> {
  const exports: Export[] = [];
  const receiver = createServer((request, response) => {
    void buffer(request).then((body) => {
      exports.push({ path: request.url ?? '', type: request.headers['content-type'] ?? '', body });
      response.setHeader('Connection', 'close').end();
    });
  }).listen(0, '127.0.0.1');
  await once(receiver, 'listening');
  const origin = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;

  for (const [Logs, Spans] of [
    [JsonLogs, JsonSpans],
    [ProtobufLogs, ProtobufSpans],
  ] as const) {
    const exporter = new Logs({ url: `${origin}/v1/logs` });
    const logging = new LoggerProvider({ processors: [new BatchLogRecordProcessor({ exporter })] });
    const tracing = new BasicTracerProvider({
      spanProcessors: [new BatchSpanProcessor(new Spans({ url: `${origin}/v1/traces` }))],
    });
    for (let n = 0; n < RECORDS; n++) {
      logging
        .getLogger('agent')
        .emit({ severityText: 'INFO', body: { n, words: [random.word()] } });
      const attributes = {
        'gen_ai.operation.name': 'chat',
        'gen_ai.request.model': random.word(),
        'gen_ai.usage.input_tokens': random.int(1, 5000),
        'gen_ai.usage.cost': n / 1000,
      };
      tracing.getTracer('agent').startSpan('chat', { attributes }).end();
    }
    await logging.shutdown();
    await tracing.shutdown();
  }
  receiver.close();
  return exports;
}
