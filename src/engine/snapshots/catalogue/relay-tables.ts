import { win32 } from 'node:path';
import type { Database } from 'better-sqlite3';
import { pathExists } from '../../base/io/paths.js';
import { ifReadable, READ_WAIT_MS, withDatabase } from '../../base/sqlite/database-file.js';
import { RELAYS_BACKUP_KEYS, tableNames } from '../../base/sqlite/schema.js';
import type { Entry } from './entry.js';

// Relay lists its snapshots and keeps its backup settings in `relay.db`, as earlier releases did.

export type RelayRow = Pick<Entry, 'id' | 'name' | 'createdAt' | 'label' | 'type' | 'status'> & {
  error: string | null;
};

/** A database that cannot be read gives no rows, since the folders tell enough. */
export function readRelayRows(database: string): RelayRow[] {
  const ROWS = `SELECT id, file_path AS name, created_at * 1000 AS createdAt, label, type, status, error
    FROM snapshots`;
  const rows = readTable(database, 'snapshots', (db) => db.prepare<[], RelayRow>(ROWS).all());
  // Only the folder's name counts, since the stored path may be from another root or system.
  return (rows ?? []).map((row) => ({ ...row, name: win32.basename(row.name) }));
}

/** Reads Relay's backup settings, or gives undefined if the database cannot be read. */
export function readRelaySettings(database: string): Record<string, string> | undefined {
  const SETTINGS = `SELECT key, value FROM settings WHERE ${RELAYS_BACKUP_KEYS}`;
  const rows = readTable(database, 'settings', (db) =>
    db.prepare<[], [string, string]>(SETTINGS).raw().all(),
  );
  return rows && Object.fromEntries(rows);
}

/** This runs in a worker, since it may wait for Relay's write lock. */
export function removeRelayRows(database: string, ids: string[]): void {
  withDatabase(database, (db) => {
    db.pragma('synchronous = FULL');
    const REMOVE = 'DELETE FROM snapshots WHERE id IN (SELECT value FROM json_each(?))';
    db.prepare(REMOVE).run(JSON.stringify(ids));
  });
}

function readTable<Row>(
  database: string,
  table: string,
  read: (db: Database) => Row[],
): Row[] | undefined {
  if (!pathExists(database)) return undefined;
  const readIfThere = (db: Database) => (tableNames(db).includes(table) ? read(db) : []);
  return ifReadable(database, readIfThere, { readonly: true, timeout: READ_WAIT_MS });
}
