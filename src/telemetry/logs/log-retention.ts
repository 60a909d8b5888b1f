import { setTimeout as sleep } from 'node:timers/promises';
import {
  Injectable,
  Logger,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
} from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { Subject } from 'rxjs';
import { DataSource } from 'typeorm';
import { describeError } from '../../engine/base/errors.js';
import { LOG_SETTINGS } from '../../engine/policy/settings.js';
import { Snapshots } from '../../engine/snapshots/index.js';
import { Settings } from '../../engine/store/index.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { fromEpochSeconds, toEpochSeconds } from '../../platform/database/time-column.js';
import { WriteGate } from '../../platform/database/write-gate.js';
import { SingleFlight } from '../../engine/base/single-flight.js';
import { LogRetentionDto, type LogSettingsDto, type UpdateLogSettingsDto } from './log.dto.js';

const SECONDS_PER_DAY = 86_400;
const EVERY_MS = 10 * 60_000;
const BATCH_ROWS = 200;
/** The pause between batches lets Relay take the write lock. */
const PAUSE_MS = 20;

/** The newest row is always kept, or SQLite would reuse rowids that streams have already passed. */
const EXPIRED =
  'FROM agent_logs WHERE timestamp < ? AND +rowid < (SELECT max(rowid) FROM agent_logs)';
const NEXT_BATCH = `SELECT rowid ${EXPIRED} ORDER BY timestamp LIMIT ${BATCH_ROWS}`;

/** Deletes old log rows, in transactions so small that no request or other program notices. */
@Injectable()
export class LogRetention implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly logger = new Logger(LogRetention.name);
  private readonly flight = new SingleFlight((error) =>
    this.logger.warn(`Old log rows were not deleted: ${describeError(error)}`),
  );
  private stopped = false;
  private readonly deleted = new Subject<void>();
  /** Emits when a run that deleted rows has ended. */
  readonly deleted$ = this.deleted.asObservable();

  constructor(
    private readonly config: AppConfig,
    private readonly store: Settings,
    private readonly database: DataSource,
    private readonly gate: WriteGate,
    private readonly snapshots: Snapshots,
  ) {}

  onApplicationBootstrap(): void {
    this.start();
  }

  onModuleDestroy(): Promise<void> {
    this.stopped = true;
    return this.flight.stop();
  }

  settings(): LogSettingsDto {
    return this.store.readTexts(LOG_SETTINGS);
  }

  async update(changes: UpdateLogSettingsDto): Promise<LogSettingsDto> {
    await this.store.write(LOG_SETTINGS, changes);
    this.start();
    return this.settings();
  }

  async preview(changes: UpdateLogSettingsDto): Promise<LogRetentionDto> {
    const cutoff = this.cutoff(changes);
    if (cutoff === undefined) return { rows: 0, before: null };
    const [{ rows }] = await this.database.query<[{ rows: number }]>(
      `SELECT count(*) AS rows ${EXPIRED}`,
      [cutoff],
    );
    return { rows, before: fromEpochSeconds(cutoff) };
  }

  @Interval(EVERY_MS)
  start(): void {
    if (this.config.role === 'server') void this.flight.start(() => this.deleteExpired());
  }

  private async deleteExpired(): Promise<void> {
    let batches = 0;
    try {
      for (; !this.stopped && (await this.deleteBatch()); batches++) await sleep(PAUSE_MS);
    } finally {
      if (batches > 0) this.deleted.next();
    }
  }

  /** Rows from before this second have expired. It is undefined while all are kept. */
  private cutoff(changes?: UpdateLogSettingsDto): number | undefined {
    const days = this.store.read(LOG_SETTINGS, changes).maxAgeDays;
    return days === 0 ? undefined : toEpochSeconds(new Date()) - days * SECONDS_PER_DAY;
  }

  /**
   * Each batch reads the setting, so that turning it off stops a long run. False means that no
   * expired row is left.
   */
  private async deleteBatch(): Promise<boolean> {
    const cutoff = this.cutoff();
    if (cutoff === undefined) return false;
    // With nothing to delete, Relay need not wait for the write lock.
    const { length } = await this.database.query<unknown[]>(NEXT_BATCH, [cutoff]);
    if (length === 0) return false;
    await this.snapshots.losses.excuseRows('agent_logs', length);
    await this.gate.transaction((manager) =>
      manager.query(`DELETE FROM agent_logs WHERE rowid IN (${NEXT_BATCH})`, [cutoff]),
    );
    return true;
  }
}
