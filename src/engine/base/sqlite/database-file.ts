import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { CodedError, codeOf } from '../errors.js';
import { SIDE_SUFFIXES } from './side-files.js';

/** A database is these files together. */
export const DATABASE_SUFFIXES = ['', ...SIDE_SUFFIXES];

/** Writers do not hold up a reader of a write-ahead log, so a lock that lasts longer is held for good. */
export const READ_WAIT_MS = 1000;

export function openDatabase(path: string, options: Database.Options = {}): Database.Database {
  return new Database(path, { ...options, fileMustExist: true });
}

export function withDatabase<T>(
  path: string,
  use: (db: Database.Database) => T,
  options?: Database.Options,
): T {
  const db = openDatabase(path, options);
  try {
    return use(db);
  } finally {
    db.close();
  }
}

/** Like `withDatabase`, but gives undefined where the database is locked or damaged. */
export function ifReadable<T>(
  path: string,
  read: (db: Database.Database) => T,
  options?: Database.Options,
): T | undefined {
  try {
    return withDatabase(path, read, options);
  } catch (error) {
    if (isSqliteError(error)) return undefined;
    throw error;
  }
}

export function removeDatabase(path: string): void {
  for (const suffix of DATABASE_SUFFIXES) rmSync(path + suffix, { force: true });
}

export function isSqliteError(error: unknown): boolean {
  return codeOf(error)?.startsWith('SQLITE_') ?? false;
}

export function isCorruption(error: unknown): boolean {
  return /^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error) ?? '');
}

/** Another connection's lock kept SQLite waiting for too long. */
export function isLocked(error: unknown): boolean {
  return codeOf(error)?.startsWith('SQLITE_BUSY') ?? false;
}

/** Copies all of `source` over `destination` through SQLite's backup API, as one transaction. */
export async function copyDatabase(
  source: Database.Database,
  destination: string,
  onStep?: () => void,
): Promise<void> {
  const PAGES_PER_STEP = 1024;
  const { totalPages } = await source.backup(destination, {
    progress: () => {
      onStep?.();
      return PAGES_PER_STEP;
    },
  });
  // The API reports success without copying anything when it cannot get its lock.
  if (totalPages === 0) {
    throw new CodedError(
      'failed',
      'DATABASE_BUSY',
      'Another program holds the database’s write lock.',
    );
  }
}

/** Opens a database and fixes its present state for this connection, whatever others commit. */
export function pinDatabase(path: string): Database.Database {
  const db = openDatabase(path, { timeout: READ_WAIT_MS });
  try {
    // BEGIN alone takes no read mark.
    db.exec('PRAGMA cache_size = 64; BEGIN; SELECT count(*) FROM sqlite_schema');
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

/** It differs once another connection has committed. */
export function dataVersion(db: Database.Database): number {
  return db.pragma('data_version', { simple: true }) as number;
}

export function databaseBytes(db: Database.Database): number {
  return (
    db
      .prepare<[], number>('SELECT page_count * page_size FROM pragma_page_count, pragma_page_size')
      .pluck()
      .get() ?? 0
  );
}

/** SQLite's own waiting slows to ten tries a second, too few to find a gap in a busy Relay's writes. */
const RETRY_MS = 2;

/** The transaction is IMMEDIATE, because a deferred one fails midway if Relay commits after its first read. */
export async function beginWriting(db: Database.Database, deadline: number): Promise<void> {
  const busyTimeout = db.pragma('busy_timeout', { simple: true }) as number;
  db.pragma('busy_timeout = 0');
  try {
    while (!tryToBegin(db)) {
      if (Date.now() > deadline) {
        throw new CodedError(
          'unavailable',
          'DATABASE_BUSY',
          'Another program holds the database’s write lock.',
          { isTransient: true },
        );
      }
      await sleep(RETRY_MS);
    }
  } finally {
    db.pragma(`busy_timeout = ${busyTimeout}`);
  }
}

function tryToBegin(db: Database.Database): boolean {
  try {
    db.exec('BEGIN IMMEDIATE');
    return true;
  } catch (error) {
    if (isLocked(error)) return false;
    throw error;
  }
}
