import { rmSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import type { CellLayout } from '../../../engine/cell-layout.js';
import { KEYS_VERSION, keysOf, readingsOf, type Term } from './words.js';

// The index is derived from `documents` and lives in a file of its own: Relay's tables take no
// triggers, Relay writes them from its own process, and snapshots need not carry it.

/** A change of the schema needs a new name. */
const indexPath = (cell: CellLayout) => join(cell.state, 'search-1.sqlite');

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS entries (
    entry INTEGER PRIMARY KEY, document TEXT NOT NULL UNIQUE, revision TEXT);
  CREATE VIRTUAL TABLE IF NOT EXISTS words
    USING fts5(name, text, tokenize = ascii, content = '', contentless_delete = 1)`;

const REVISION = `updated_at || ' ' || status || ' ${KEYS_VERSION}'`;

const OUTDATED = `
  SELECT id FROM cell.documents LEFT JOIN entries ON document = id
  WHERE revision IS NOT ${REVISION}
  UNION ALL
  SELECT document FROM entries WHERE document NOT IN (SELECT id FROM cell.documents)`;

/** Times are whole seconds, so a row of this second may change again unseen: it gets no revision. */
const SOURCE = `
  SELECT original_name AS name, coalesce(extracted_text, '') AS text,
    iif(abs(unixepoch() - updated_at) > 1, ${REVISION}, NULL) AS revision
  FROM cell.documents WHERE id = ?`;

const BATCH_MS = 1000;

/** The index, with the Cell's database attached as `cell`. */
export function withIndex<T>(cell: CellLayout, work: (db: Database.Database) => T): T {
  const db = new Database(indexPath(cell));
  try {
    db.exec(SCHEMA);
    db.prepare('ATTACH ? AS cell').run(cell.database);
    return db.transaction(work)(db);
  } finally {
    db.close();
  }
}

export function discardIndex(cell: CellLayout): void {
  for (const suffix of ['-journal', '']) rmSync(indexPath(cell) + suffix, { force: true });
}

/** Indexes for about a second, so that no read stays open for long. True once nothing is left. */
export function updateIndex(cell: CellLayout): boolean {
  return withIndex(cell, (db) => {
    const outdated = db.prepare<[], string>(OUTDATED).pluck().all();
    const reindex = prepareReindex(db);
    const deadline = performance.now() + BATCH_MS;
    for (const [done, id] of outdated.entries()) {
      if (done > 0 && performance.now() > deadline) return false;
      reindex(id);
    }
    return true;
  });
}

function prepareReindex(db: Database.Database): (id: string) => void {
  const read = db.prepare<[string], { name: string; text: string; revision: unknown }>(SOURCE);
  const dropEntry = db.prepare('DELETE FROM entries WHERE document = ? RETURNING entry').pluck();
  const dropWords = db.prepare('DELETE FROM words WHERE rowid = ?');
  const addEntry = db.prepare('INSERT INTO entries (document, revision) VALUES (?, ?)');
  const addWords = db.prepare('INSERT INTO words (rowid, name, text) VALUES (?, ?, ?)');
  return (id) => {
    const former = dropEntry.get(id);
    if (former !== undefined) dropWords.run(former);
    const source = read.get(id);
    if (!source) return;
    const { lastInsertRowid } = addEntry.run(id, source.revision);
    const readings = readingsOf(source.text).map((text) => keysOf(text).join(' '));
    // No key equals the separator, so no phrase runs from one reading into the next.
    addWords.run(lastInsertRowid, keysOf(source.name).join(' '), readings.join(' ¶ '));
  };
}

/** Keys hold only letters, digits and marks, so nothing typed can become an FTS5 operator. */
export function matchExpression(terms: Term[]): string {
  return terms.map((term) => `"${term.join(' ')}"*`).join(' ');
}
