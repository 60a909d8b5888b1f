import Database from 'better-sqlite3';
import { type CellLayout, searchIndexFile } from '../../engine/base/cell-layout.js';
import { removeDatabase, withDatabase } from '../../engine/base/sqlite/database-file.js';
import { keysOf, type Term, type Word, wordsOf } from '../../engine/policy/words.js';
import type { SnippetSegmentDto } from './document.dto.js';

const BREAK_IN_WORD = /(?<=[\p{L}\p{M}])[-\u00ad\u2010] ?\n{1,2} ?(?=\p{L})/gu;

/** Raise it when the keys of a text change, so that every document is indexed again. */
const KEYS_VERSION = 3;

/**
 * A hyphen at the end of a line may break "green-house" or belong to "frost-free". Only a
 * dictionary could tell which, so such a text is searched both ways.
 */
function hyphenVariantsOf(text: string): string[] {
  const joined = text.replace(BREAK_IN_WORD, '');
  return joined.length === text.length ? [text] : [text, joined];
}

// The index is derived from `documents` and lives in a file of its own: Relay's tables take no
// triggers, Relay writes them from its own process, and snapshots need not carry it.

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

/** The index has this `user_version` from a deletion until the words are erased. */
const HAS_DELETED_WORDS = 1;

/** Runs `work` in a transaction on the index, with the Cell's database attached as `cell`. */
export function withIndex<T>(
  cell: CellLayout,
  work: (db: Database.Database) => T,
  options?: Database.Options,
): T {
  const db = new Database(searchIndexFile(cell), options);
  try {
    db.exec(SCHEMA);
    db.prepare('ATTACH ? AS cell').run(cell.database);
    return db.transaction(work)(db);
  } finally {
    db.close();
  }
}

export function discardIndex(cell: CellLayout): void {
  removeDatabase(searchIndexFile(cell));
}

/** FTS5 only marks a text as deleted. Its words go when the index is merged, and their pages with `VACUUM`. */
export function eraseDeletedWords(cell: CellLayout): void {
  withDatabase(searchIndexFile(cell), (db) => {
    if (db.pragma('user_version', { simple: true }) !== HAS_DELETED_WORDS) return;
    db.exec(`INSERT INTO words (words) VALUES ('optimize'); VACUUM; PRAGMA user_version = 0`);
  });
}

/**
 * Each call indexes for about a second, so that no read stays open for long. It returns true once
 * nothing is left.
 */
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
    if (former !== undefined) {
      dropWords.run(former);
      db.pragma(`user_version = ${HAS_DELETED_WORDS}`);
    }
    const source = read.get(id);
    if (!source) return;
    const { lastInsertRowid } = addEntry.run(id, source.revision);
    const variants = hyphenVariantsOf(source.text).map((text) => keysOf(text).join(' '));
    // No key equals the separator, so no phrase runs from one variant into the next.
    addWords.run(lastInsertRowid, keysOf(source.name).join(' '), variants.join(' ¶ '));
  };
}

/** Keys hold only letters, digits and marks, so nothing typed can become an FTS5 operator. */
export function matchExpression(terms: Term[]): string {
  return terms.map((term) => `"${term.join(' ')}"*`).join(' ');
}

const [CHARACTERS_BEFORE, CHARACTERS_AFTER] = [60, 140];

interface Span {
  start: number;
  end: number;
}

/**
 * Returns the passage around the first match, if there is one. FTS5's own `snippet()` would need a
 * second copy of every text, and time that grows with the square of the matches.
 */
export function snippetOf(source: string, terms: Term[]): SnippetSegmentDto[] | undefined {
  for (const variant of hyphenVariantsOf(source.normalize())) {
    const passage = passageOf(variant, terms);
    if (passage) return passage;
  }
  return undefined;
}

function passageOf(text: string, terms: Term[]): SnippetSegmentDto[] | undefined {
  const matches = firstMatches(text, terms);
  const [first] = matches;
  if (!first) return undefined;

  const segments: SnippetSegmentDto[] = [];
  let position = Math.max(0, first.start - CHARACTERS_BEFORE);
  const takeUpTo = (end: number, match: boolean) => {
    if (end <= position) return;
    const passage = text.slice(position, end).replace(/\p{Surrogate}/gu, '');
    segments.push({ text: passage.replace(/\s+/g, ' '), match });
    position = end;
  };
  if (position > 0) segments.push({ text: '…', match: false });
  for (const { start, end } of matches) {
    takeUpTo(start, false);
    takeUpTo(end, true);
  }
  takeUpTo(Math.min(text.length, first.end + CHARACTERS_AFTER), false);
  if (position < text.length) segments.push({ text: '…', match: false });
  return segments;
}

function firstMatches(text: string, terms: Term[]): Span[] {
  const longest = Math.max(...terms.map((term) => term.length));
  const matches: Span[] = [];
  const recent: Word[] = [];
  for (const word of wordsOf(text)) {
    if (matches[0] && word.start >= matches[0].end + CHARACTERS_AFTER) break;
    if (recent.push(word) > longest) recent.shift();
    for (const term of terms) {
      const opening = recent.at(-term.length);
      if (opening && endsWithTerm(recent, term)) {
        matches.push({ start: opening.start, end: word.end });
      }
    }
  }
  return matches.sort((a, b) => a.start - b.start);
}

function endsWithTerm(words: Word[], term: Term): boolean {
  return term.every((key, index) => {
    const found = words.at(index - term.length)?.key;
    return index === term.length - 1 ? found?.startsWith(key) : found === key;
  });
}
