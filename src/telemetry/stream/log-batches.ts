import { Injectable } from '@nestjs/common';
import { LogReader, toAgentLog } from '../logs/log-reader.js';
import type { LogFilter } from '../logs/log.dto.js';
import { toEventId } from './event-id.js';
import { encodeEvents, type ServerEvent } from './event-streams.js';
import { type Cursor, LogTimeline } from './log-timeline.js';

const BATCH_ROWS = 50;
/** Ends a batch of large rows early: a client that stops reading pins one batch in memory. */
const BATCH_CHARACTERS = 256 * 1024;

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
    const key = JSON.stringify([era, end, rowid, filter.taskId, filter.eventType]);
    const batch = this.shared.get(key) ?? this.read(rowid, filter);
    if (this.shared.size === 0) setImmediate(() => this.shared.clear());
    this.shared.set(key, batch);
    return batch;
  }

  private read(after: number, filter: LogFilter): LogBatch {
    const events: ServerEvent[] = [];
    let [rowid, characters] = [this.timeline.end, 0];
    for (const row of this.reader.after(after, filter, BATCH_ROWS)) {
      events.push({ id: toEventId(this.timeline.bookmark(row)), data: toAgentLog(row) });
      characters += row.payload?.length ?? 0;
      if (events.length === BATCH_ROWS || characters >= BATCH_CHARACTERS) {
        rowid = row.rowid;
        break;
      }
    }
    const next = { era: this.timeline.era, rowid, idle: events.length === 0 };
    return { encoded: encodeEvents(events), next };
  }
}
