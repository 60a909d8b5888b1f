import Database from 'better-sqlite3';
import type { CellLayout } from '../../engine/cell-layout.js';

/** For a worker: runs `work` on one state of the Cell's database. */
export function reading<T>(cell: CellLayout, work: (db: Database.Database) => T): T {
  const db = new Database(cell.database, { readonly: true });
  try {
    return db.transaction(work)(db);
  } finally {
    db.close();
  }
}
