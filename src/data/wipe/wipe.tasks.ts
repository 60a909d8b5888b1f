import Database from 'better-sqlite3';
import type { CellLayout } from '../../engine/cell-layout.js';
import { DiscardedFiles, type Leftover } from './discarded-files.js';
import { type Counts, emptyTables } from './empty-tables.js';

async function withConnection<T>(
  cell: CellLayout,
  work: (db: Database.Database) => T | Promise<T>,
): Promise<T> {
  const db = new Database(cell.database, { fileMustExist: true });
  try {
    db.pragma('synchronous = FULL');
    // Tables can then be emptied in any order, and without a visit to each row.
    db.pragma('foreign_keys = OFF');
    return await work(db);
  } finally {
    db.close();
  }
}

/** Drops all operational rows and discards their files, in one transaction. */
export function clearCell(cell: CellLayout): Promise<Counts> {
  return withConnection(cell, (db) =>
    db
      .transaction(() => ({ ...emptyTables(db), ...new DiscardedFiles(cell, db).allExcept([]) }))
      .immediate(),
  );
}

export function removeDiscardedFiles(cell: CellLayout): Promise<Leftover[]> {
  return withConnection(cell, (db) => new DiscardedFiles(cell, db).remove());
}
