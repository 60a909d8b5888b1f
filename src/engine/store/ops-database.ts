import { closeSync, openSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { type CellLayout, fileStamp, OPS_DATABASE_FILE } from '../base/cell-layout.js';
import { CodedError, unless } from '../base/errors.js';
import { listDirectory, syncPath } from '../base/io/durable.js';
import {
  dataVersion,
  isCorruption,
  isLocked,
  removeDatabase,
} from '../base/sqlite/database-file.js';

const SET_ASIDE = `${OPS_DATABASE_FILE}.damaged-`;

const SCHEMA_VERSION = 1;
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS settings (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS snapshots (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, entry TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS files (
    number INTEGER PRIMARY KEY, identity TEXT NOT NULL UNIQUE, size INTEGER NOT NULL, checked_at INTEGER);
  CREATE TABLE IF NOT EXISTS snapshot_files (
    snapshot INTEGER NOT NULL REFERENCES snapshots ON DELETE CASCADE, file INTEGER NOT NULL,
    PRIMARY KEY (snapshot, file)) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS snapshots_of_file ON snapshot_files (file);
  CREATE TRIGGER IF NOT EXISTS drop_unused_file AFTER DELETE ON snapshot_files
    WHEN NOT EXISTS (SELECT 1 FROM snapshot_files WHERE file = old.file)
    BEGIN DELETE FROM files WHERE number = old.file; END;
  PRAGMA user_version = ${SCHEMA_VERSION}`;

/** How long SQLite may block the event loop for a lock, and how long a write waits in all. */
const [BLOCKING_WAIT_MS, TOTAL_WAIT_MS] = [10, 10_000];

/** `relay-ops.db`: this program's own rows, which no restore rolls back and Relay never sees. */
export class OpsDatabase {
  private constructor(
    readonly db: Database.Database,
    private readonly inode?: number,
  ) {}

  /** A damaged one is set aside, since the snapshots hold what it takes to build another. */
  static async open(cell: CellLayout): Promise<OpsDatabase> {
    const path = join(cell.root, OPS_DATABASE_FILE);
    let db = openIntact(path);
    if (!db) {
      renameSync(path, join(cell.root, SET_ASIDE + fileStamp(new Date())));
      removeDatabase(path);
      db = connect(createPrivately(path));
    }
    await syncPath(cell.root);
    return new OpsDatabase(db, statSync(path).ino);
  }

  /** A command that runs where there is no Cell must not leave one behind. */
  static inMemory(): OpsDatabase {
    return new OpsDatabase(connect(':memory:'));
  }

  /** The version changes whenever another process commits. */
  foreignVersion(): number {
    return dataVersion(this.db);
  }

  /** It changes whenever any process commits, this one included. */
  revision(): string {
    const own = this.db.prepare('SELECT total_changes()').pluck().get() as number;
    return `${this.foreignVersion()} ${own}`;
  }

  get isReplaced(): boolean {
    return statSync(this.db.name, { throwIfNoEntry: false })?.ino !== this.inode;
  }

  /** Resolves once `work` is durable. The log is flushed apart, so that the event loop never waits for the disk. */
  async commit<T>(work: () => T): Promise<T> {
    const result = await this.whenUnlocked(() => this.db.transaction(work).immediate());
    if (this.db.memory) return result;
    if (this.isReplaced) {
      throw new CodedError(
        'failed',
        'CATALOGUE_REPLACED',
        `${OPS_DATABASE_FILE} was removed or replaced while it was open. Restart relay-ops.`,
      );
    }
    await syncPath(`${this.db.name}-wal`);
    return result;
  }

  close(): void {
    this.db.close();
  }

  private async whenUnlocked<T>(write: () => T): Promise<T> {
    const deadline = performance.now() + TOTAL_WAIT_MS;
    for (;;) {
      try {
        return write();
      } catch (error) {
        if (!isLocked(error)) throw error;
        if (performance.now() > deadline)
          throw new CodedError('unavailable', 'DATABASE_BUSY', `${OPS_DATABASE_FILE} is locked.`, {
            isTransient: true,
          });
        await sleep(BLOCKING_WAIT_MS);
      }
    }
  }
}

/** The paths of the damaged ones. Each stays, and turns the verdict, until someone removes it. */
export async function setAsideDatabases({ root }: CellLayout): Promise<string[]> {
  const names = (await listDirectory(root)).filter((name) => name.startsWith(SET_ASIDE));
  return names.sort().map((name) => join(root, name));
}

function openIntact(path: string): Database.Database | undefined {
  try {
    const db = connect(createPrivately(path));
    if (db.pragma('quick_check(1)', { simple: true }) === 'ok') return db;
    db.close();
  } catch (error) {
    if (!isCorruption(error)) throw error;
  }
  return undefined;
}

/** It never opens a file that exists: closing that would drop this process's locks on it. */
function createPrivately(path: string): string {
  unless(['EEXIST'], () => closeSync(openSync(path, 'wx', 0o600)));
  return path;
}

function connect(path: string): Database.Database {
  const db = new Database(path);
  try {
    db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON');
    const version = db.pragma('user_version', { simple: true }) as number;
    if (version > SCHEMA_VERSION) {
      throw new CodedError(
        'invalid',
        'SCHEMA_VERSION_UNSUPPORTED',
        `${OPS_DATABASE_FILE} has schema ${version}, but this release knows only up to ${SCHEMA_VERSION}. Upgrade relay-ops.`,
      );
    }
    if (version < SCHEMA_VERSION) db.transaction(() => db.exec(SCHEMA)).immediate();
    db.pragma(`busy_timeout = ${BLOCKING_WAIT_MS}`);
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

/** A table of texts by key. */
export class TextTable {
  constructor(
    private readonly store: OpsDatabase,
    private readonly table: 'settings' | 'state',
  ) {}

  get(key: string): string | undefined {
    const query = `SELECT value FROM ${this.table} WHERE key = ?`;
    return this.store.db.prepare<[string], string>(query).pluck().get(key);
  }

  withPrefix(prefix: string): Record<string, string> {
    const query = `SELECT key, value FROM ${this.table} WHERE instr(key, ?) = 1`;
    const rows = this.store.db.prepare<[string], [string, string]>(query).raw().all(prefix);
    return Object.fromEntries(rows);
  }

  /** Stores all of `values` or none. An undefined one is removed. */
  set(values: Record<string, string | undefined>): Promise<void> {
    return this.store.commit(() => this.setWithinCommit(values));
  }

  setWithinCommit(values: Record<string, string | undefined>): void {
    const { db } = this.store;
    for (const [key, value] of Object.entries(values)) {
      if (value === undefined) db.prepare(`DELETE FROM ${this.table} WHERE key = ?`).run(key);
      else db.prepare(`REPLACE INTO ${this.table} VALUES (?, ?)`).run(key, value);
    }
  }
}
