import { EventEmitter, once } from 'node:events';
import { Injectable } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { CellEvents } from '../../platform/cell-events.js';
import { LogReader } from '../logs/log-reader.js';
import { LogsService } from '../logs/logs.service.js';

const POLL_MS = 500;

/** Wakes the idle streams when the log may have changed. One poll serves all of them. */
@Injectable()
export class LogWatcher {
  private readonly waiting = new EventEmitter().setMaxListeners(0);
  private newestId?: string;

  constructor(
    private readonly reader: LogReader,
    logs: LogsService,
    events: CellEvents,
  ) {
    logs.appended$.subscribe(() => this.wake());
    events.onReplaced(() => this.wake());
  }

  async nextChange(signal: AbortSignal): Promise<void> {
    await once(this.waiting, 'change', { signal });
  }

  /** For the rows that other programs write. */
  @Interval(POLL_MS)
  poll(): void {
    if (this.waiting.listenerCount('change') === 0) return;
    try {
      const [newest] = this.reader.newestKeysAfter(0, 1);
      if (newest?.id === this.newestId) return;
      this.newestId = newest?.id;
    } catch {
      // The streams meet the same fault in their own query, and report it.
    }
    this.wake();
  }

  private wake(): void {
    this.waiting.emit('change');
  }
}
