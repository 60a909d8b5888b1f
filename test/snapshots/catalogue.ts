import { join } from 'node:path';
import Database from 'better-sqlite3';

// Free of jest, so that the torture run shares it.

/** Runs one statement on `relay-ops.db`, as another process would. */
export function opsSql({ root }: { root: string }, statement: string, ...parameters: unknown[]) {
  const db = new Database(join(root, 'relay-ops.db'), { fileMustExist: true });
  try {
    const prepared = db.prepare<unknown[], Record<string, string>>(statement);
    if (prepared.reader) return prepared.all(...parameters);
    prepared.run(...parameters);
    return [];
  } finally {
    db.close();
  }
}

export function catalogueIds(cell: { root: string }): string[] {
  return opsSql(cell, 'SELECT id FROM snapshots ORDER BY number').map(({ id = '' }) => id);
}

/** Puts snapshots that were taken by hand under retention. */
export function makeAllAutomatic(cell: { root: string }): void {
  opsSql(cell, "UPDATE snapshots SET entry = json_set(entry, '$.type', 'auto')");
}

export function jobHistory(cell: { root: string }, job: string): Record<string, unknown> {
  const [row] = opsSql(cell, 'SELECT value FROM state WHERE key = ?', `job.${job}`);
  return JSON.parse(row?.value ?? '{}') as Record<string, unknown>;
}

export function setJobHistory(cell: { root: string }, job: string, history: object): void {
  opsSql(cell, 'REPLACE INTO state VALUES (?, ?)', `job.${job}`, JSON.stringify(history));
}

export function setSetting(cell: { root: string }, key: string, value: string): void {
  opsSql(cell, 'REPLACE INTO settings VALUES (?, ?)', key, value);
}
