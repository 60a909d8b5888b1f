import { crc32 } from 'node:zlib';
import {
  Injectable,
  Logger,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
} from '@nestjs/common';
import { z } from 'zod';
import { describeError } from '../../engine/base/errors.js';
import { StateStore } from '../../engine/store/index.js';
import { CellEvents, type Replacement } from '../../platform/cell-events.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { type LogKey, LogReader } from '../logs/log-reader.js';
import { LogRetention } from '../logs/log-retention.js';
import { LogsService } from '../logs/logs.service.js';

/** A fingerprint identifies a row. A rowid alone cannot, since SQLite reuses the highest ones. */
export interface Fingerprint {
  rowid: number;
  idChecksum: number;
}

/** An event id encodes a bookmark, which locates the client's position even if its row is gone. */
interface Bookmark {
  generation: number;
  row: Fingerprint & { timestamp: number };
  /** If the row that was then the oldest is gone as well, the log was cleared. */
  oldest: Fingerprint;
}

const RADIX = 36;
const EVENT_ID = /^-?[0-9a-z]{1,11}(:-?[0-9a-z]{1,11}){5}$/;

export function fingerprint({ rowid, id, timestamp }: LogKey): Bookmark['row'] {
  return { rowid, idChecksum: crc32(id), timestamp };
}

export function toEventId({ generation, row, oldest }: Bookmark): string {
  return [generation, row.rowid, row.idChecksum, row.timestamp, oldest.rowid, oldest.idChecksum]
    .map((part) => (Math.trunc(part) || 0).toString(RADIX))
    .join(':');
}

/** Returns undefined for an id that this server did not make. */
export function parseEventId(text = ''): Bookmark | undefined {
  if (!EVENT_ID.test(text)) return undefined;
  const parts = text.split(':');
  const part = (index: number) => parseInt(parts[index] ?? '', RADIX);
  return {
    generation: part(0),
    row: { rowid: part(1), idChecksum: part(2), timestamp: part(3) },
    oldest: { rowid: part(4), idChecksum: part(5) },
  };
}

/** A client has been sent every row up to `rowid`, as rows were numbered in `generation`. */
export interface Cursor {
  generation: number;
  rowid: number;
  /** An idle client had read the whole log, as opposed to lagging behind. */
  idle?: boolean;
}

/** A truncation moved the log's last rowid from `from` to `to`, and started a new generation. */
interface Truncation {
  from: number;
  to: number;
}

/** Retention starts a new generation too, so that clients hear of it, but it moves no position. */
const BY_RETENTION: Truncation = { from: Infinity, to: Infinity };

const REMEMBERED_ROWS = 1000;

/** A server that stops leaves the rows that it knows, so that the next finds a truncation in between. */
const KNOWN_ROWS = 'log.knownRows';
const fingerprintSchema = z.object({ rowid: z.number(), idChecksum: z.number() });
const knownRowsSchema = z.object({
  recent: z.array(fingerprintSchema.extend({ timestamp: z.number() })),
  oldest: fingerprintSchema.optional(),
});

/**
 * A client's position in the log is a rowid, but SQLite reuses rowids: after a restore, a clear or
 * a deletion of the newest rows, new rows get numbers that clients have already passed. This class
 * records each such truncation, and counts them as generations. A cursor names its generation, so
 * it can be translated across the truncations that it has missed. Other programs announce nothing,
 * so their truncations are found by checking that the newest known rows still exist.
 */
@Injectable()
export class LogCursors implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly logger = new Logger(LogCursors.name);
  /**
   * Generations start from the clock, so that none of an earlier run is taken for one of this run.
   */
  private readonly firstGeneration = Date.now();
  private readonly truncations: Truncation[] = [];
  private endAtStart = Infinity;
  /** The newest entry comes first. */
  private recent: Bookmark['row'][] = [];
  private oldest?: Fingerprint;

  constructor(
    private readonly reader: LogReader,
    private readonly config: AppConfig,
    private readonly state: StateStore,
    events: CellEvents,
    retention: LogRetention,
    logs: LogsService,
  ) {
    logs.appending$.subscribe(() => this.checkBeforeAppend());
    retention.deleted$.subscribe(() => this.truncations.push(BY_RETENTION));
    events.onReplaced((cause) => this.recordReplacement(cause));
  }

  /** A damaged log must not stop the server that could restore it. */
  async onApplicationBootstrap(): Promise<void> {
    if (this.config.role !== 'server') return;
    try {
      const known = this.state.get(KNOWN_ROWS, knownRowsSchema);
      if (known) ({ recent: this.recent, oldest: this.oldest } = known);
      this.endAtStart = this.withCurrentLog(() => this.end);
      if (known) await this.state.remove(KNOWN_ROWS);
    } catch (error) {
      this.logger.error(error);
    }
  }

  async onModuleDestroy(): Promise<void> {
    if (this.config.role !== 'server') return;
    try {
      const known = this.withCurrentLog(() => ({ recent: this.recent, oldest: this.oldest }));
      if (known.recent.length > 0) await this.state.set(KNOWN_ROWS, known);
    } catch (error) {
      this.logger.warn(`The log’s newest rows were not noted: ${describeError(error)}`);
    }
  }

  get generation(): number {
    return this.firstGeneration + this.truncations.length;
  }

  get end(): number {
    return this.recent[0]?.rowid ?? 0;
  }

  /** Catches up with the log and runs `reads` in the same transaction, so both see one state. */
  withCurrentLog<T>(reads: () => T): T {
    return this.reader.inTransaction(() => {
      this.detectTruncation();
      this.rememberNewRows();
      return reads();
    });
  }

  bookmark(key: LogKey): Bookmark {
    const row = fingerprint(key);
    return { generation: this.generation, row, oldest: this.oldest ?? row };
  }

  /** This is the bookmark of a client that has read everything. An empty log ends at rowid 0. */
  bookmarkOfEnd(): Bookmark {
    const row = this.recent[0] ?? { rowid: 0, idChecksum: 0, timestamp: 0 };
    return { generation: this.generation, row, oldest: this.oldest ?? row };
  }

  /**
   * An idle client stays at the end, so that it is not sent the rows that a restore brings back.
   */
  translate({ generation, rowid, idle }: Cursor): number {
    return this.truncations
      .slice(generation - this.firstGeneration)
      .reduce(
        (position, { from, to }) => (idle && position >= from ? to : Math.min(position, to)),
        rowid,
      );
  }

  /** Returns the rowid after which a reconnecting client continues. */
  resume(bookmark: Bookmark): number {
    const { generation, row } = bookmark;
    if (this.exists(row)) return row.rowid;
    if (generation >= this.firstGeneration && generation <= this.generation) {
      return this.translate({ generation, rowid: row.rowid, idle: true });
    }
    // Only retention leaves a gap below newer rows. After a truncation, new rows fill the gap.
    if (
      row.rowid < this.endAtStart &&
      this.truncations.every((truncation) => truncation === BY_RETENTION) &&
      !this.reader.keyAt(row.rowid)
    ) {
      return Math.min(row.rowid, this.end);
    }
    const atStart = {
      generation: this.firstGeneration,
      rowid: Math.min(row.rowid, this.endAtStart),
    };
    return Math.min(this.translate(atStart), this.estimateTruncation(bookmark));
  }

  private recordReplacement(cause: Replacement): void {
    if (cause === 'items') return;
    const [newest] = cause === 'restore' ? this.reader.newestKeysAfter(0, 1) : [];
    this.truncateTo(newest?.rowid ?? 0);
    this.rememberNewRows();
  }

  /** New rows may be backdated, and would then hide where another program's truncation ended. */
  private checkBeforeAppend(): void {
    try {
      const [newest] = this.recent;
      if (newest && !this.exists(newest)) this.withCurrentLog(() => undefined);
    } catch (error) {
      this.logger.error(error);
    }
  }

  /** Another program's truncation shows only in that the newest known row is gone. */
  private detectTruncation(): void {
    const survivor = this.recent.find((row) => this.exists(row));
    const earliest = this.recent.at(-1);
    if (!earliest || survivor === this.recent[0]) return;
    this.truncateTo(
      survivor?.rowid ??
        this.estimateTruncation({ row: earliest, oldest: this.oldest ?? earliest }),
    );
  }

  /** Estimates from timestamps where the old rows end, when only a deleted row is known. */
  private estimateTruncation({ row, oldest }: Omit<Bookmark, 'generation'>): number {
    if (!this.exists(oldest)) return 0;
    const [newest] = this.reader.newestKeysAfter(0, 1);
    const firstNew = this.reader.firstLaterThan(row.timestamp) ?? (newest?.rowid ?? 0) + 1;
    return Math.min(row.rowid, firstNew) - 1;
  }

  private truncateTo(rowid: number): void {
    this.truncations.push({ from: this.end, to: rowid });
    this.recent = [];
  }

  private rememberNewRows(): void {
    const added = this.reader.newestKeysAfter(this.end, REMEMBERED_ROWS);
    if (added.length === 0) return;
    this.recent = [...added.map(fingerprint), ...this.recent].slice(0, REMEMBERED_ROWS);
    const oldest = this.reader.oldestKey();
    this.oldest = oldest && fingerprint(oldest);
  }

  private exists({ rowid, idChecksum }: Fingerprint): boolean {
    const key = this.reader.keyAt(rowid);
    return key !== undefined && fingerprint(key).idChecksum === idChecksum;
  }
}
