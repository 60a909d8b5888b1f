import { gzipSync } from 'node:zlib';
import { beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { ROOT_CONTEXT, SpanStatusCode, trace } from '@opentelemetry/api';
import { OTLPLogExporter as JsonLogs } from '@opentelemetry/exporter-logs-otlp-http';
import { OTLPLogExporter as ProtobufLogs } from '@opentelemetry/exporter-logs-otlp-proto';
import { OTLPTraceExporter as JsonSpans } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufSpans } from '@opentelemetry/exporter-trace-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchLogRecordProcessor, LoggerProvider } from '@opentelemetry/sdk-logs';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import protobuf from 'protobufjs';
import { WriteGate } from '../../src/platform/database/write-gate.js';
import { usageOf } from '../../src/telemetry/otlp/model-calls.js';
import { startCell } from '../support/test-cell.js';

const TOKEN = 'a-token-for-the-tests-of-otlp';
const [PROTOBUF, JSON_TYPE] = ['application/x-protobuf', 'application/json'];
const AUTHORIZATION = { Authorization: `Bearer ${TOKEN}` };

let cell, taskId;
const api = async (path, body?) =>
  (await cell.http.send(body ? 'POST' : 'GET', `/api/${path}`, body, AUTHORIZATION)).body;
const logs = async (query = '') =>
  (await api(`logs?${query}`))
    .reverse()
    .map((row) => ({ ...row, payload: JSON.parse(row.payload) }));

beforeAll(async () => {
  cell = await startCell({ RELAY_API_TOKEN: TOKEN });
  taskId = (await api('tasks', { title: 'Check the price list' })).id;
});
beforeEach(() => {
  cell.sql('DELETE FROM agent_logs');
  cell.sql('DELETE FROM usage_ledger');
});

describe.each([
  ['JSON', 'none', JsonLogs, JsonSpans],
  ['JSON', 'gzip', JsonLogs, JsonSpans],
  ['protobuf', 'none', ProtobufLogs, ProtobufSpans],
  ['protobuf', 'gzip', ProtobufLogs, ProtobufSpans],
])(
  'OpenTelemetry’s exporters, sending %s with compression %s',
  (_name, compression, Logs, Spans) => {
    it('have an agent’s run stored under its task, and its model call counted once', async () => {
      const to = (path) => ({
        url: `${cell.http.url}/v1/${path}`,
        headers: AUTHORIZATION,
        compression,
      });
      const resource = resourceFromAttributes({ 'service.name': 'price-checker' });
      const tracing = new BasicTracerProvider({
        resource,
        spanProcessors: [new BatchSpanProcessor(new Spans(to('traces')))],
      });
      const logging = new LoggerProvider({
        resource,
        processors: [new BatchLogRecordProcessor({ exporter: new Logs(to('logs')) })],
      });
      const tokens = { 'gen_ai.usage.input_tokens': 1200, 'gen_ai.usage.output_tokens': 300 };
      const tracer = tracing.getTracer('agent');

      const agent = tracer.startSpan('invoke_agent', {
        attributes: { ...tokens, 'gen_ai.operation.name': 'invoke_agent', 'relay.task.id': taskId },
      });
      const context = trace.setSpan(ROOT_CONTEXT, agent);
      const call = tracer
        .startSpan('chat gemini', { links: [{ context: agent.spanContext() }] }, context)
        .setAttributes({
          ...tokens,
          'gen_ai.operation.name': 'chat',
          'gen_ai.provider.name': 'gcp.gemini',
          'gen_ai.request.model': 'gemini-pro',
          'gen_ai.usage.cache_read.input_tokens': 1000,
          'gen_ai.usage.reasoning.output_tokens': 120,
          'gen_ai.usage.cost': 0.0081,
        });
      const body = { text: 'Größe 潮', pages: [1, -2.5, true], bytes: new Uint8Array([1, 2]) };
      logging.getLogger('agent').emit({
        severityNumber: 13,
        body,
        context,
        timestamp: new Date('2026-03-01T09:30:00.250Z'),
      });
      await logging.shutdown();
      call.end();
      await tracing.forceFlush();
      agent.recordException(new Error('No prices'));
      agent.setStatus({ code: SpanStatusCode.ERROR, message: 'The supplier timed out' }).end();
      await tracing.shutdown();

      const { traceId, spanId } = agent.spanContext();
      expect(
        await logs(`taskId=${taskId}&agentType=price-checker&search=${traceId}`),
      ).toMatchObject([
        {
          event: 'warn',
          timestamp: '2026-03-01T09:30:00.000Z',
          payload: {
            message: { ...body, bytes: 'AQI=' },
            traceId,
            spanId,
            time: '2026-03-01T09:30:00.250Z',
            scope: 'agent',
          },
        },
        {
          event: 'span',
          payload: {
            name: 'chat gemini',
            spanId: call.spanContext().spanId,
            parentSpanId: spanId,
            kind: 'internal',
            links: [{ traceId, spanId }],
          },
        },
        {
          event: 'span.error',
          payload: {
            error: 'The supplier timed out',
            events: [{ name: 'exception', attributes: { 'exception.message': 'No prices' } }],
          },
        },
      ]);
      const usage = await api('usage');
      expect(usage).toMatchObject([
        {
          taskId,
          providerId: 'gcp.gemini',
          modelId: 'gemini-pro',
          totalTokens: 1500,
          costMicros: 8100,
          status: 'completed',
        },
      ]);
      expect(JSON.parse(usage[0].usageDetails)).toMatchObject({
        cacheReadTokens: 1000,
        reasoningTokens: 120,
      });
      expect((await api('telemetry')).costTodayMicros).toBe(8100);
    });
  },
);

async function send(path: string, body: object | string, headers = {}) {
  const response = await fetch(`${cell.http.url}/v1/${path}`, {
    method: 'POST',
    body: typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body),
    headers: { ...AUTHORIZATION, 'Content-Type': JSON_TYPE, ...headers },
  });
  const bytes = Buffer.from(await response.arrayBuffer());
  const type = response.headers.get('Content-Type');
  return {
    status: response.status,
    type,
    bytes,
    body: type === JSON_TYPE && JSON.parse(bytes.toString()),
    headers: response.headers,
  };
}

const attributes = (values) =>
  Object.entries(values).map(([key, value]) => ({
    key,
    value: typeof value === 'number' ? { intValue: String(value) } : { stringValue: value },
  }));
const span = (own: string, parent = '', values = {}) => ({
  traceId: 'AB'.repeat(16),
  spanId: own.repeat(16),
  parentSpanId: parent.repeat(16),
  attributes: attributes(values),
});
const sendSpans = (...spans) => send('traces', { resourceSpans: [{ scopeSpans: [{ spans }] }] });
const sendRecords = (logRecords, resource = {}) =>
  send('logs', {
    resourceLogs: [{ resource: { attributes: attributes(resource) }, scopeLogs: [{ logRecords }] }],
  });
const chat = (tokens?: number) => ({
  'gen_ai.operation.name': 'chat',
  ...(tokens && { 'gen_ai.usage.input_tokens': tokens }),
});

describe('a trace', () => {
  it.each(['12345', '54321', '31524', '2413524135'])(
    'sent in the order %s counts each call once, under the nearest task',
    async (order) => {
      const other = (await api('tasks', { title: 'Other' })).id;
      const spans = {
        1: span('1', '', { 'relay.task.id': taskId, 'gen_ai.usage.input_tokens': 30 }),
        2: span('2', '1', chat(10)),
        3: span('3', '2', { 'relay.task.id': other }),
        4: span('4', '3', chat(10)),
        5: span('5', '1', chat(20)),
      };

      for (const name of order) expect((await sendSpans(spans[name])).body).toEqual({});

      expect(cell.sql('SELECT task_id, input_tokens FROM usage_ledger ORDER BY id')).toEqual([
        { task_id: other, input_tokens: 10 },
        { task_id: taskId, input_tokens: 20 },
      ]);
      expect(
        cell.sql('SELECT task_id FROM agent_logs ORDER BY id').map((row) => row.task_id),
      ).toEqual([taskId, taskId, other, other, taskId]);
    },
  );

  it.each(['123456', '654321', '2415362415'])(
    'sent in the order %s counts a cost that only an outer span gives',
    async (order) => {
      const agent = { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.usage.input_tokens': 7 };
      const spans = {
        1: span('1', '', { ...chat(10), 'operation.cost': 2 }),
        2: span('2', '1', chat(10)),
        3: span('3', '', { ...agent, 'operation.cost': 30 }),
        4: span('4', '3', chat(7)),
        5: span('5', '', { ...agent, 'operation.cost': 400 }),
        6: span('6', '5', { ...chat(7), 'operation.cost': 400 }),
      };

      for (const name of order) await sendSpans(spans[name]);

      expect((await api('usage/totals')).total).toMatchObject({
        inputTokens: 24,
        costMicros: 432e6,
      });
    },
  );

  it('keeps a call whose inner call gave no usage, and ends on spans that form a circle', async () => {
    await sendSpans(span('1', '', chat(10)), span('2', '1', chat()));
    await sendSpans(
      span('3', '4', { 'relay.task.id': taskId }),
      span('4', '3'),
      span('5', '4', chat(5)),
    );

    expect((await api('usage/totals')).total).toMatchObject({ runs: 3, inputTokens: 15 });
  });
});

it.each([
  [{ 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.usage.input_tokens': 5 }, undefined],
  [{ 'gen_ai.request.model': 'large' }, undefined],
  [chat(), { totalTokens: null, usageCompleteness: 'unavailable', providerId: 'unknown' }],
  [chat(5), { totalTokens: 5, status: 'unknown_pricing', usageCompleteness: 'partial' }],
  [
    {
      'gen_ai.system': 'openai',
      'gen_ai.usage.prompt_tokens': '5',
      'gen_ai.usage.completion_tokens': 0,
    },
    { providerId: 'openai', inputTokens: 5, outputTokens: 0, usageCompleteness: 'complete' },
  ],
  [{ ...chat(-1), 'gen_ai.usage.output_tokens': 1e13 }, { totalTokens: null }],
  [
    { ...chat(5), 'operation.cost': 0 },
    { costMicros: 0, status: 'completed' },
  ],
  [
    { ...chat(5), 'gen_ai.usage.cost.amount': 2, 'gen_ai.usage.cost.currency': 'EUR' },
    { costMicros: null },
  ],
])('the usage of a span with %j is %j', (values, usage) => {
  expect(usageOf(values, {})).toEqual(usage && expect.objectContaining(usage));
});

describe('an OTLP request', () => {
  it('may be empty, and have fields that are unknown or null', async () => {
    expect(await send('logs', '', { 'Content-Type': PROTOBUF })).toMatchObject({
      status: 200,
      type: PROTOBUF,
      bytes: Buffer.alloc(0),
    });
    expect(await sendRecords([{ later: {}, body: null, traceId: 'no id' }])).toMatchObject({
      status: 200,
      body: {},
    });
    expect(await logs()).toMatchObject([{ agentType: 'unknown_service', event: 'log' }]);
  });

  it('succeeds in part when spans have no valid id', async () => {
    const { status, body } = await sendSpans(span('0'), span('1'), span('x'));
    // One resource holds one scope, which holds one empty span.
    const { bytes } = await send('traces', Buffer.from('0a0412021200', 'hex'), {
      'Content-Type': PROTOBUF,
    });

    expect([status, body.partialSuccess]).toEqual([
      200,
      { rejectedSpans: '2', errorMessage: expect.stringContaining('trace id') },
    ]);
    expect([bytes[0], bytes.includes(Buffer.from([0x08, 1, 0x12]))]).toEqual([0x0a, true]);
    expect(await logs()).toHaveLength(1);
  });

  it('is stored with a warning when its task is unknown or a record is too long', async () => {
    const { body } = await sendRecords([{ body: { stringValue: 'x'.repeat(300_000) } }], {
      'relay.task.id': 'gone',
    });

    expect(body.partialSuccess).toEqual({
      rejectedLogRecords: '0',
      errorMessage: expect.stringMatching(/truncated.*Task not found: gone/),
    });
    expect(await logs()).toMatchObject([
      { taskId: null, payload: { truncated: true, message: `${'x'.repeat(100_000)}…` } },
    ]);
  });

  it('has the records past the limit rejected', async () => {
    const { body } = await sendRecords(Array(10_002).fill({}));

    expect(body.partialSuccess.rejectedLogRecords).toBe('2');
    expect(cell.sql('SELECT count(*) AS n FROM agent_logs')).toEqual([{ n: 10_000 }]);
  });

  const GZIP = { 'Content-Encoding': 'gzip' };
  const AS_PROTOBUF = { 'Content-Type': PROTOBUF };
  it.each([
    [400, /not OTLP/, () => '{"resourceLogs":', {}],
    [400, /array expected/, () => '{"resourceLogs":7}', {}],
    [400, /not OTLP/, () => Buffer.from('0a7f', 'hex'), AS_PROTOBUF],
    [400, /could not be read/, () => '{}', GZIP],
    [401, /API token/, () => '', { ...AS_PROTOBUF, Authorization: '' }],
    [413, /20 MiB/, () => gzipSync(Buffer.alloc(21 * 2 ** 20), { level: 1 }), GZIP],
    [413, /fields/, () => Buffer.alloc(4_000_002, '7800', 'hex'), AS_PROTOBUF],
    [413, /fields/, () => `{"later":[${'0,'.repeat(2e6)}0]}`, {}],
    [415, /Content-Type must be/, () => '{}', { 'Content-Type': 'text/plain' }],
  ])(
    'is refused with %i and a Status in its own encoding: %s',
    async (status, message, body, headers) => {
      const answer = await send('logs', body(), headers);
      const isProtobuf = headers['Content-Type'] === PROTOBUF;

      expect([answer.status, answer.type]).toEqual([status, isProtobuf ? PROTOBUF : JSON_TYPE]);
      expect(
        isProtobuf ? protobuf.Reader.create(answer.bytes).skip(1).string() : answer.body.message,
      ).toMatch(message);
    },
  );

  it('stores a retried batch of records once, with the twins inside it', async () => {
    const record = { eventName: 'retried', timeUnixNano: '1900000000000000000' };
    const traced = { ...record, traceId: 'ab'.repeat(16) };
    for (let sent = 0; sent < 2; sent++)
      await sendRecords([{ eventName: 'retried' }, record, record, traced, traced]);

    expect(cell.sql("SELECT id FROM agent_logs WHERE event = 'retried'")).toHaveLength(5);
  });

  it('is to be sent again while writes are paused', async () => {
    const { status, headers } = await cell.server.app
      .get(WriteGate)
      .closeFor('a test', () => sendRecords([{}]));

    expect([status, headers.get('Retry-After')]).toEqual([503, '2']);
  });
});
