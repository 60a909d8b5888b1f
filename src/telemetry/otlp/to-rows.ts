import { createHash, randomBytes } from 'node:crypto';
import type { AgentLog } from '../../platform/database/entities/agent-log.entity.js';
import type { UsageEntry } from '../../platform/database/entities/usage-entry.entity.js';
import { MAX_JSON_LENGTH, MAX_NAME_LENGTH } from '../limits.js';
import { stableRowId } from '../row-ids.js';
import {
  type AnyValue,
  decodeLogs,
  decodeSpans,
  type Encoding,
  type Group,
  type Id,
  type Int64,
  type KeyValue,
  type LogRecord,
  type Span,
} from './messages.js';
import { type Attributes, nameIn, usageOf } from './model-calls.js';
import { traceRowId } from './trace-tree.js';

// These functions run in a worker, because a request may hold megabytes.

const TASK_ATTRIBUTE = 'relay.task.id';
/** This is above the 8,192 of the Collector's batch processor. */
const MAX_RECORDS = 10_000;
/** Each row repeats its resource, so the rows can be far larger than the request. */
const MAX_CHARACTERS = 50_000_000;

export interface Rows {
  logs: AgentLog[];
  usage: UsageEntry[];
  traceIds: Set<string>;
  rejected: number;
  /** These tell the sender why records were rejected or changed. */
  notes: Set<string>;
}

function valueOf(value: AnyValue | null): unknown {
  switch (value?.kind) {
    case undefined:
      return null;
    case 'intValue': {
      const digits = value.intValue.toString();
      return Number.isSafeInteger(Number(digits)) ? Number(digits) : digits;
    }
    case 'boolValue':
      return value.boolValue;
    case 'doubleValue':
      return Number.isFinite(value.doubleValue) ? value.doubleValue : String(value.doubleValue);
    case 'arrayValue':
      return value.arrayValue.values.map(valueOf);
    case 'kvlistValue':
      return attributesOf(value.kvlistValue.values);
    case 'bytesValue':
      return Buffer.from(value.bytesValue).toString('base64');
    case 'stringValue':
      return value.stringValue;
  }
}

function attributesOf(pairs: KeyValue[] = []): Attributes {
  return Object.fromEntries(pairs.map(({ key, value }) => [key, valueOf(value)]));
}

const unlessEmpty = <T extends object>(value: T) =>
  Object.keys(value).length > 0 ? value : undefined;

/** An id of the wrong length, or of zeros only, is no id. */
function hexOf(id: Id, bytes: 8 | 16): string | undefined {
  const hex = typeof id === 'string' ? id.toLowerCase() : Buffer.from(id).toString('hex');
  return hex.length === 2 * bytes && /^[0-9a-f]+$/.test(hex) && /[^0]/.test(hex) ? hex : undefined;
}

/** Zero means that the time is not known. */
function timeOf(nanoseconds: Int64): Date | undefined {
  const milliseconds = Number(nanoseconds.toString().slice(0, -6));
  return milliseconds > 0 ? new Date(milliseconds) : undefined;
}

/** A payload that is too long has its texts cut shorter and shorter, and at last loses its structures. */
function truncated(content: object, { notes }: Rows): string {
  notes.add(`A record of more than ${MAX_JSON_LENGTH} characters was stored truncated.`);
  const cutTo = (length: number, value: object) =>
    JSON.stringify({ ...value, truncated: true }, (_key, part: unknown) =>
      typeof part === 'string' && part.length > length ? `${part.slice(0, length)}…` : part,
    );
  for (const length of [100_000, 20_000, 2000, 200]) {
    const cut = cutTo(length, content);
    if (cut.length <= MAX_JSON_LENGTH) return cut;
  }
  const plain = Object.entries(content).filter(([, value]) => typeof value !== 'object');
  return cutTo(2000, Object.fromEntries(plain));
}

/** This is what one record becomes, before what its resource and scope add. */
interface Converted extends Pick<AgentLog, 'id' | 'event' | 'timestamp'> {
  content: { traceId?: string } & Record<string, unknown>;
  usage?: UsageEntry;
}

/** Its function returns a text for a record that it rejects. */
type Converter<Item> = (
  item: Item,
  attributes: Attributes,
  taskId: string | null,
) => Converted | string;

function toRows<Item extends { attributes: KeyValue[] }>(
  groups: Group<Item>[],
  convert: Converter<Item>,
): Rows {
  const rows: Rows = { logs: [], usage: [], traceIds: new Set(), rejected: 0, notes: new Set() };
  const resources = new Map<unknown, Attributes>();
  let characters = 0;
  for (const { resource: source, scope, items } of groups) {
    const resource = resources.get(source) ?? attributesOf(source?.attributes);
    resources.set(source, resource);
    const taskOfGroup =
      nameIn(attributesOf(scope?.attributes), TASK_ATTRIBUTE) ?? nameIn(resource, TASK_ATTRIBUTE);
    const agentType = nameIn(resource, 'service.name') ?? 'unknown_service';
    for (const item of items) {
      const attributes = attributesOf(item.attributes);
      const taskId = nameIn(attributes, TASK_ATTRIBUTE) ?? taskOfGroup ?? null;
      const converted =
        rows.logs.length < MAX_RECORDS && characters < MAX_CHARACTERS
          ? convert(item, attributes, taskId)
          : `A request holds at most ${MAX_RECORDS} records, of ${MAX_CHARACTERS} characters with their resources. Send smaller batches.`;
      if (typeof converted === 'string') {
        rows.rejected++;
        rows.notes.add(converted);
        continue;
      }
      const { content, usage, ...row } = converted;
      const whole = {
        ...content,
        attributes: unlessEmpty(attributes),
        scope: scope?.name || undefined,
        resource: unlessEmpty(resource),
      };
      const text = JSON.stringify(whole);
      characters += text.length;
      const payload = text.length <= MAX_JSON_LENGTH ? text : truncated(whole, rows);
      rows.logs.push({ ...row, taskId, agentType, payload });
      if (usage) rows.usage.push(usage);
      if (content.traceId) rows.traceIds.add(content.traceId);
    }
  }
  return rows;
}

/** Each of these stands for four severity numbers, from 1. */
const SEVERITIES = ['trace', 'debug', 'info', 'warn', 'error', 'fatal'];

/**
 * A log record has no id, but an exporter's retry repeats the request's bytes. So a record's id
 * comes from those and its position, unless no record has a time that would tell the request
 * from a later twin.
 */
export function logRows(body: Uint8Array, encoding: Encoding): Rows {
  const now = new Date();
  const request = createHash('sha256').update(body).digest('hex').slice(0, 12);
  const groups = decodeLogs(body, encoding);
  const timeIn = (record: LogRecord) =>
    timeOf(record.timeUnixNano) ?? timeOf(record.observedTimeUnixNano);
  const dated = groups.flatMap(({ items }) => items).find(timeIn);
  const requestTime = dated && timeIn(dated);
  let position = 0;
  return toRows<LogRecord>(groups, (record, attributes) => {
    const [traceId, spanId] = [hexOf(record.traceId, 16), hexOf(record.spanId, 8)];
    const severity =
      SEVERITIES[Math.ceil(record.severityNumber / 4) - 1] ??
      (record.severityText.trim().toLowerCase() || undefined);
    const name = record.eventName.trim() || nameIn(attributes, 'event.name');
    const ownTime = timeIn(record);
    const time = ownTime ?? now;
    const ownId = requestTime
      ? request + (position++).toString(16).padStart(4, '0')
      : randomBytes(8).toString('hex');
    return {
      id: traceId
        ? traceRowId(traceId, ownId, spanId)
        : stableRowId((ownTime ?? requestTime ?? now).getTime(), ownId),
      event: (name ?? severity ?? 'log').slice(0, MAX_NAME_LENGTH),
      timestamp: time,
      content: {
        message: valueOf(record.body) ?? undefined,
        severity,
        traceId,
        spanId,
        time: time.toISOString(),
      },
    };
  });
}

const KINDS = [undefined, 'internal', 'server', 'client', 'producer', 'consumer'];
const STATUS_ERROR = 2;

export function spanRows(body: Uint8Array, encoding: Encoding): Rows {
  const now = new Date();
  return toRows<Span>(decodeSpans(body, encoding), (span, attributes, taskId) => {
    const [traceId, spanId] = [hexOf(span.traceId, 16), hexOf(span.spanId, 8)];
    const parentSpanId = hexOf(span.parentSpanId, 8);
    if (!traceId || !spanId || parentSpanId === spanId) {
      return 'A span needs a trace id of 16 bytes and a span id of 8, other than its parent’s. In JSON both are hex.';
    }
    const id = traceRowId(traceId, spanId, parentSpanId);
    const finishedAt = timeOf(span.endTimeUnixNano) ?? timeOf(span.startTimeUnixNano) ?? now;
    const startedAt = timeOf(span.startTimeUnixNano) ?? finishedAt;
    const failed = span.status?.code === STATUS_ERROR;
    const events = span.events.map((event) => ({
      name: event.name,
      time: timeOf(event.timeUnixNano),
      attributes: unlessEmpty(attributesOf(event.attributes)),
    }));
    const links = span.links.map((link) => ({
      traceId: hexOf(link.traceId, 16),
      spanId: hexOf(link.spanId, 8),
      attributes: unlessEmpty(attributesOf(link.attributes)),
    }));
    return {
      id,
      event: failed ? 'span.error' : 'span',
      timestamp: finishedAt,
      content: {
        name: span.name,
        error: (failed && span.status?.message) || undefined,
        durationMs: finishedAt.getTime() - startedAt.getTime(),
        traceId,
        spanId,
        parentSpanId,
        kind: KINDS[span.kind],
        time: startedAt.toISOString(),
        events: unlessEmpty(events),
        links: unlessEmpty(links),
      },
      usage: usageOf(attributes, { id, taskId, traceId, spanId, failed, startedAt, finishedAt }),
    };
  });
}
