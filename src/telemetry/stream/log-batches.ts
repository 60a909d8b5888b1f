import { Injectable } from '@nestjs/common';
import { LogReader, toAgentLog } from '../logs/log-reader.js';
import type { LogFilter } from '../logs/log.dto.js';
import { hasBounds } from '../time-range.dto.js';
import { toEventId } from './event-id.js';
import { encodeEvents, type ServerEvent } from './event-streams.js';
import { type Cursor, LogTimeline } from './log-timeline.js';

const BATCH_ROWS = 50;
/** Ends a batch of large rows early: a client that stops reading pins one batch in memory. */
const BATCH_CHARACTERS = 256 * 1024;
/** No index gives a span of time in the order of insertion, so it is looked for in steps. */
const SEARCHED_ROWS = 2000;

export interface LogBatch {
  encoded: Buffer;
  next: Cursor;
}

/** Reads the log as batches of events. Clients that are at the same place share one. */
@Injectable()
export class LogBatches {
  /** Kept for one turn of the event loop, which is when the clients that were woken together ask. */
  private readonly shared = new Map<string, LogBatch>();

  constructor(
    private readonly reader: LogReader,
    private readonly timeline: LogTimeline,
  ) {}

  /** To be called inside `LogTimeline.upToDate`. */
  after(rowid: number, filter: LogFilter): LogBatch {
    const { era, end } = this.timeline;
    const { taskId, eventType, since, until } = filter;
    const key = JSON.stringify([era, end, rowid, taskId, eventType, since, until]);
    const batch = this.shared.get(key) ?? this.read(rowid, filter);
    if (this.shared.size === 0) setImmediate(() => this.shared.clear());
    this.shared.set(key, batch);
    return batch;
  }

  private read(after: number, filter: LogFilter): LogBatch {
    const events: ServerEvent[] = [];
    const { era, end } = this.timeline;
    const last = (hasBounds(filter) ? this.reader.ahead(after, SEARCHED_ROWS) : undefined) ?? end;
    let [rowid, characters] = [last, 0];
    for (const row of this.reader.between(after, last, filter, BATCH_ROWS)) {
      events.push({ id: toEventId(this.timeline.bookmark(row)), data: toAgentLog(row) });
      characters += row.payload?.length ?? 0;
      if (events.length === BATCH_ROWS || characters >= BATCH_CHARACTERS) {
        rowid = row.rowid;
        break;
      }
    }
    const next = { era, rowid, idle: events.length === 0 && last === end };
    return { encoded: encodeEvents(events), next };
  }
}
