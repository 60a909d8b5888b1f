import { rmSync } from 'node:fs';
import Database from 'better-sqlite3';
import { CodedError, codeOf, messageOf } from '../errors.js';

/** A database is these files together. */
export const DATABASE_SUFFIXES = ['', '-wal', '-shm', '-journal'];

const MAX_PROBLEMS = 5;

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

export function removeDatabase(path: string): void {
  for (const suffix of DATABASE_SUFFIXES) rmSync(path + suffix, { force: true });
}

export function isCorruption(error: unknown): boolean {
  return /^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error) ?? '');
}

/** What SQLite finds wrong with a database. `quick` leaves out comparing indexes with their tables. */
export function integrityProblems(
  path: string,
  depth: 'quick' | 'integrity',
  options?: Database.Options,
): string[] {
  try {
    return withDatabase(
      path,
      (db) => {
        // The check visits the indexes at random, which the default cache makes twice as slow.
        db.pragma('cache_size = -40000');
        // SQLite takes an empty file for a good, empty database.
        if (db.pragma('page_count', { simple: true }) === 0) return ['the file is empty'];
        const lines = db
          .prepare<[], string>(`PRAGMA ${depth}_check(${MAX_PROBLEMS})`)
          .pluck()
          .all();
        return lines.filter((line) => line !== 'ok');
      },
      options,
    );
  } catch (error) {
    // A damaged header or schema can also surface as a plain SQL error.
    if (isCorruption(error) || codeOf(error) === 'SQLITE_ERROR') return [messageOf(error)];
    throw error;
  }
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
  const db = openDatabase(path);
  try {
    // BEGIN alone takes no read mark.
    db.exec('PRAGMA cache_size = 64; BEGIN; SELECT count(*) FROM sqlite_schema');
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

export function databaseBytes(db: Database.Database): number {
  return (
    db
      .prepare<[], number>('SELECT page_count * page_size FROM pragma_page_count, pragma_page_size')
      .pluck()
      .get() ?? 0
  );
}
