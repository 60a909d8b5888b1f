import { setTimeout as sleep } from 'node:timers/promises';
import { Mutex } from 'async-mutex';
import type { Database } from 'better-sqlite3';
import type { DataSource, EntityManager } from 'typeorm';
import { CodedError, codeOf } from '../../engine/errors.js';
import { openMigrated, rawConnection } from './migrate.js';

/** How long SQLite may block the event loop for a lock, and how long a write waits in all. */
const BLOCKING_WAIT_MS = 10;
const TOTAL_WAIT_MS = 10_000;

/**
 * The one connection that writes. TypeORM would nest concurrent transactions on it, so that one's
 * rollback undoes another's acknowledged rows; here they take turns.
 */
export class Writer {
  private readonly turn = new Mutex();
  private readonly db: Database;

  private constructor(private readonly dataSource: DataSource) {
    this.db = rawConnection(dataSource);
    this.db.pragma(`busy_timeout = ${BLOCKING_WAIT_MS}`);
  }

  static async open(file: string): Promise<Writer> {
    return new Writer(await openMigrated(file));
  }

  transaction<T>(work: (manager: EntityManager) => Promise<T>): Promise<T> {
    const deadline = Date.now() + TOTAL_WAIT_MS;
    return this.turn.runExclusive(async () => {
      await this.begin(deadline);
      try {
        const result = await work(this.dataSource.manager);
        this.db.exec('COMMIT');
        return result;
      } finally {
        // SQLite has already rolled back by itself after some failures, such as a full disk.
        if (this.db.inTransaction) this.db.exec('ROLLBACK');
      }
    });
  }

  close(): Promise<void> {
    return this.turn.runExclusive(() => this.dataSource.destroy());
  }

  /** IMMEDIATE, because a deferred transaction fails midway if Relay commits after its first read. */
  private async begin(deadline: number): Promise<void> {
    for (;;) {
      try {
        this.db.exec('BEGIN IMMEDIATE');
        return;
      } catch (error) {
        if (!codeOf(error)?.startsWith('SQLITE_BUSY')) throw error;
        if (Date.now() > deadline) {
          throw new CodedError(
            'unavailable',
            'DATABASE_BUSY',
            'Another program holds the database’s write lock.',
          );
        }
        await sleep(BLOCKING_WAIT_MS);
      }
    }
  }
}
