import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger } from '@nestjs/common';
import { describeError } from '../../engine/errors.js';
import { WriteGate } from '../../platform/database/write-gate.js';
import { LogReader } from '../logs/log-reader.js';
import type { LogFilter } from '../logs/log.dto.js';
import { parseEventId, toEventId } from './event-id.js';
import { encodeEvents, encodeId } from './event-streams.js';
import { type LogBatch, LogBatches } from './log-batches.js';
import type { LogStreamQuery } from './log-stream.dto.js';
import { type Cursor, LogTimeline } from './log-timeline.js';
import { LogWatcher } from './log-watcher.js';

const RETRY_MS = 2000;
const QUERY_FAILED = encodeEvents([{ data: { type: 'error', message: 'Database query failed' } }]);
const RESET = Buffer.from('event: reset\ndata: {}\n\n');

@Injectable()
export class LogStreamService {
  private readonly logger = new Logger(LogStreamService.name);

  constructor(
    private readonly reader: LogReader,
    private readonly timeline: LogTimeline,
    private readonly batches: LogBatches,
    private readonly watcher: LogWatcher,
    private readonly gate: WriteGate,
  ) {}

  /** The log, batch by batch, until `signal` aborts. Nothing is read before it is asked for. */
  async *follow(
    query: LogStreamQuery,
    lastEventId: string | undefined,
    signal: AbortSignal,
  ): AsyncGenerator<Buffer> {
    let cursor: Cursor | undefined;
    for (;;) {
      // In the middle of a restore or a clear, the timeline has yet to hear of it.
      await this.gate.whenOpen();
      signal.throwIfAborted();
      const batch = this.tryToRead(query, () =>
        cursor ? this.timeline.carryOver(cursor) : this.startOf(query, lastEventId),
      );
      const startsAtTail = !cursor && query.tail !== undefined;
      const era = cursor?.era ?? parseEventId(lastEventId)?.era;
      cursor = batch?.next ?? cursor;
      if (query.resets === 'true' && batch && era !== undefined && era !== batch.next.era) {
        yield RESET;
        // A change may have passed meanwhile, which waiting for the next would miss.
        if (batch.next.idle) continue;
      }
      if (!batch) {
        yield QUERY_FAILED;
        await sleep(RETRY_MS, undefined, { signal });
      } else if (batch.next.idle && startsAtTail) {
        // Without an id, a client that reconnects would start at a later tail and miss rows.
        yield encodeId(toEventId(this.timeline.bookmarkOfEnd()));
      } else if (batch.next.idle) {
        await this.watcher.nextChange(signal);
      } else {
        yield batch.encoded;
        await nextTurn();
      }
    }
  }

  private startOf({ tail, ...filter }: LogStreamQuery, lastEventId?: string): number {
    const bookmark = parseEventId(lastEventId);
    if (bookmark) return this.timeline.resume(bookmark);
    return tail === undefined ? 0 : (this.reader.newest(filter, 1, tail)[0]?.rowid ?? 0);
  }

  private tryToRead(filter: LogFilter, place: () => number): LogBatch | undefined {
    try {
      return this.timeline.upToDate(() => this.batches.after(place(), filter));
    } catch (error) {
      this.logger.warn(`The log could not be read: ${describeError(error)}`);
      return undefined;
    }
  }
}
