import { basename, join } from 'node:path';
import Database from 'better-sqlite3';
import { topDirectoryOf } from '../../base/archive/entry.js';
import { type CellLayout, historyIndexFile } from '../../base/cell-layout.js';
import { DOCUMENT_DIRS, type DocumentFile, documentsByPath } from '../../base/document-files.js';
import { hasCode, unless } from '../../base/errors.js';
import { listDirectory } from '../../base/io/durable.js';
import { FileLock } from '../../base/io/file-lock.js';
import { pathExists } from '../../base/io/paths.js';
import {
  isCorruption,
  isSqliteError,
  removeDatabase,
  withDatabase,
} from '../../base/sqlite/database-file.js';
import { matchesTerms, termsOf } from '../../policy/words.js';
import { readIndex } from '../format/file-index.js';
import { asFault, openSnapshot } from '../format/stored-snapshot.js';
import { folded, savedDocuments } from './saved-documents.js';

export interface HistoryQuery {
  /** Every version of this file. Without it, the newest version of each file that matches. */
  path?: string;
  search?: string;
  /** Only documents that the Cell no longer has. */
  deleted?: 'documents';
  limit: number;
  offset: number;
}

export interface FoundFile {
  snapshotId: string;
  createdAt: Date;
  snapshotDamaged: boolean;
  sizeBytes: number;
  path: string;
  modifiedAt: Date;
  originalName: string | null;
  documentId: string | null;
  deleted: boolean;
}

export interface History {
  items: FoundFile[];
  total: number;
  /** The snapshots whose list of files, or whose database, could not be read. */
  unsearched: string[];
}

/** A version with the snapshots that hold it, newest first. */
type Held = Version & { holders: IndexedSnapshot[] };

/** @param snapshots All of the Cell's, newest first. */
export function findInHistory(
  cell: CellLayout,
  snapshots: SearchedSnapshot[],
  query: HistoryQuery,
): Promise<History> {
  const live = liveDocuments(cell);
  const isGone = (path: string) =>
    unless(['EACCES', 'ELOOP', 'ENAMETOOLONG'], () => pathExists(join(cell.root, path))) === false;
  // Outside uploads/ a path tells its name, so its row is sought only to list what was deleted.
  const mayBeLost = (path: string) =>
    !live.has(path) &&
    (path.startsWith('uploads/') ||
      (query.deleted !== undefined &&
        DOCUMENT_DIRS.includes(topDirectoryOf(path)) &&
        isGone(path)));
  const isMatch = fileMatcher(query.search);
  const matches = (path: string, name = live.get(path)?.originalName ?? '') => isMatch(path, name);

  return withVersionIndex(cell, async (db) => {
    const indexed = await indexSnapshots(db, snapshots);
    const files = readVersions(
      db,
      indexed,
      query.path,
      (path) => mayBeLost(path) || (!query.deleted && matches(path)),
    );
    const positions = new Map(indexed.map((snapshot, position) => [snapshot, position]));
    const positionOf = (snapshot?: IndexedSnapshot) => (snapshot && positions.get(snapshot)) ?? 0;
    const holdersOf = (versions: Held[]) =>
      versions.flatMap(({ holders }) => holders).sort((a, b) => positionOf(a) - positionOf(b));
    const { found, unreadable } = await findLostDocuments(
      cell,
      db,
      new Map(
        [...files]
          .filter(([path]) => mayBeLost(path))
          .map(([path, versions]) => [path, holdersOf(versions)]),
      ),
    );

    const liveIds = new Set([...live.values()].map(({ id }) => id));
    const rows = [...files].flatMap(([path, versions]) => {
      const lost = found.get(path);
      const rowIsGone = lost !== undefined && !liveIds.has(lost.id);
      if (!matches(path, lost?.originalName) || (query.deleted && !rowIsGone)) return [];
      const shown = (query.path === undefined ? [versions] : byContent(versions)).flatMap(
        (group) => {
          const holders = query.path === undefined && lost ? [lost.snapshot] : holdersOf(group);
          const snapshot = holders.find(({ damaged }) => !damaged) ?? holders[0];
          const version = snapshot && group.find((held) => held.holders.includes(snapshot));
          return version ? [{ version, snapshot, position: positionOf(holders[0]) }] : [];
        },
      );
      return shown.map((row) => ({ ...row, path, rowIsGone, document: lost ?? live.get(path) }));
    });
    rows.sort((a, b) => a.position - b.position || (a.path < b.path ? -1 : 1));

    const searched = new Set(
      indexed.filter((snapshot) => !unreadable.has(snapshot)).map(({ id }) => id),
    );
    return {
      items: rows
        .slice(query.offset, query.offset + query.limit)
        .map(({ snapshot, version, path, document, rowIsGone }) => ({
          snapshotId: snapshot.id,
          createdAt: snapshot.createdAt,
          snapshotDamaged: snapshot.damaged,
          sizeBytes: version.size,
          path,
          modifiedAt: new Date(version.mtimeUs / 1000),
          originalName: document?.originalName ?? null,
          documentId: document?.id ?? null,
          deleted: rowIsGone || isGone(path),
        })),
      total: rows.length,
      unsearched: snapshots.map(({ id }) => id).filter((id) => !searched.has(id)),
    };
  });
}

/** A search finds any part of a path or a name, and a name also by its words. */
export function fileMatcher(search = ''): (path: string, name: string) => boolean {
  const [sought, terms] = [folded(search.trim()), termsOf(search)];
  return (path, name) =>
    folded(path).includes(sought) || folded(name).includes(sought) || matchesTerms(name, terms);
}

/** A search is needed most when the live database is ruined. */
function liveDocuments({ database }: CellLayout): Map<string, DocumentFile> {
  try {
    return withDatabase(database, documentsByPath, { readonly: true });
  } catch (error) {
    if (isCorruption(error) || hasCode(error, 'SQLITE_CANTOPEN')) return new Map();
    throw error;
  }
}

/** Reads the versions of the accepted files, keyed by path. */
function readVersions(
  db: Database.Database,
  snapshots: IndexedSnapshot[],
  path: string | undefined,
  accepts: (path: string) => boolean,
): Map<string, Held[]> {
  const versions =
    path === undefined
      ? db.prepare<[], Version>('SELECT * FROM versions').iterate()
      : db.prepare<[string], Version>('SELECT * FROM versions WHERE path = ?').iterate(path);
  // Most versions share their span with many others.
  const bySpan = new Map<string, IndexedSnapshot[]>();
  const files = new Map<string, Held[]>();
  for (const version of versions) {
    if (!accepts(version.path)) continue;
    const { since, until } = version;
    const span = [since, until].join();
    const holders =
      bySpan.get(span) ?? snapshots.filter(({ n }) => n >= since && n <= (until ?? n));
    bySpan.set(span, holders);
    const held = { ...version, holders };
    if (!files.get(version.path)?.push(held)) files.set(version.path, [held]);
  }
  return files;
}

/** A file that was changed back has the same version twice. */
function byContent(versions: Held[]): Held[][] {
  const contents = new Set(versions.map(({ content }) => content));
  return [...contents].map((content) => versions.filter((version) => version.content === content));
}

interface Named {
  id: string;
  originalName: string;
}

export interface LostDocument extends Named {
  /** The newest one that has both the row and the file. */
  snapshot: IndexedSnapshot;
}

/** By snapshot number: the document that it has for a path, or null. Absent if nobody has looked. */
type Answers = Map<number, Named | null>;

/**
 * Finds the rows of files that the live database does not name. Opening a snapshot's database is
 * slow, so as few are opened as will do, and what each said is kept.
 * @param holders For each path, the snapshots that have the file, newest first.
 */
async function findLostDocuments(
  cell: CellLayout,
  db: Database.Database,
  holders: Map<string, IndexedSnapshot[]>,
): Promise<{ found: Map<string, LostDocument>; unreadable: Set<IndexedSnapshot> }> {
  const recall = db.prepare<[string], { n: number } & (Named | { id: null })>(
    'SELECT n, id, originalName FROM documents WHERE path = ?',
  );
  const record = db.prepare('INSERT OR IGNORE INTO documents VALUES (?, ?, ?, ?)');
  const found = new Map<string, LostDocument>();
  const unreadable = new Set<IndexedSnapshot>();

  for (const open = new Map(holders); open.size > 0;) {
    const asked = new Map<IndexedSnapshot, string[]>();
    for (const [path, all] of open) {
      const readable = all.filter((snapshot) => !unreadable.has(snapshot));
      const answers: Answers = new Map(
        recall.all(path).map((row) => [row.n, row.id === null ? null : row]),
      );
      const next = nextToAsk(readable, answers);
      if (next) {
        if (!asked.get(next)?.push(path)) asked.set(next, [path]);
        continue;
      }
      open.delete(path);
      const snapshot = readable.find(({ n }) => answers.get(n));
      const named = snapshot && answers.get(snapshot.n);
      if (named) found.set(path, { id: named.id, originalName: named.originalName, snapshot });
    }
    for (const [snapshot, paths] of asked) {
      const documents = await openSnapshot(snapshot.folder)
        .then((opened) => savedDocuments(cell, opened))
        .catch(asFault);
      if (!(documents instanceof Map)) unreadable.add(snapshot);
      else
        db.transaction(() => {
          for (const path of paths) {
            const { id = null, originalName = null } = documents.get(path) ?? {};
            record.run(path, snapshot.n, id, originalName);
          }
        })();
    }
  }
  return { found, unreadable };
}

/** The newest mostly has the row. If the file outlived its row, halving finds where the row ends. */
function nextToAsk(holders: IndexedSnapshot[], answers: Answers): IndexedSnapshot | undefined {
  const withRow = holders.findIndex(({ n }) => answers.get(n));
  const without = holders.findLastIndex(({ n }, position) => position < withRow && answers.has(n));
  const positions = [0, withRow < 0 ? holders.length - 1 : Math.ceil((without + withRow) / 2)];
  return positions
    .map((position) => holders[position])
    .find((holder) => holder && !answers.has(holder.n));
}

// The index says which snapshots hold which version of a file, and which record. It is derived from
// them, so that each is read once rather than at every search, and may be deleted at any time.

const SCHEMA = `
  PRAGMA secure_delete = ON;
  CREATE TABLE IF NOT EXISTS snapshots (n INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE);
  -- A version is in every snapshot from number since to number until; NULL is no end yet.
  CREATE TABLE IF NOT EXISTS versions (path, content, size, mtimeUs, since, until);
  CREATE INDEX IF NOT EXISTS versions_by_path ON versions (path);
  -- What a snapshot's database says of a path. Without an id it names no document.
  CREATE TABLE IF NOT EXISTS documents (path, n, id, originalName, PRIMARY KEY (path, n));
  CREATE TABLE IF NOT EXISTS databases (n INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE);
  -- A record has this name in every database from number since to number until; NULL is no end yet.
  CREATE TABLE IF NOT EXISTS records (kind, id, name, since, until);
  CREATE TABLE IF NOT EXISTS row_counts (kind, id, n, held, PRIMARY KEY (kind, id, n))`;

export interface SearchedSnapshot {
  id: string;
  folder: string;
  createdAt: Date;
  damaged: boolean;
}

export interface IndexedSnapshot extends SearchedSnapshot {
  n: number;
}

export interface Version {
  path: string;
  content: string;
  size: number;
  mtimeUs: number;
  since: number;
  until: number | null;
}

/** A first search can take minutes, and no deletion waits for it. */
const FORGET_WAIT_MS = 2000;

/** Erases the names that only deleted snapshots had. */
export async function forgetDeletedSnapshots(cell: CellLayout): Promise<void> {
  try {
    const forget = async (db: Database.Database) =>
      forgetAllBut(db, await listDirectory(cell.snapshots));
    await withVersionIndex(cell, forget, FORGET_WAIT_MS);
  } catch (error) {
    // A full disk has no room for the journal, and the index can be rebuilt.
    if (!isSqliteError(error)) throw error;
    removeDatabase(historyIndexFile(cell));
  }
}

export async function withVersionIndex<T>(
  cell: CellLayout,
  use: (db: Database.Database) => Promise<T>,
  waitMs = Infinity,
): Promise<T> {
  const path = historyIndexFile(cell);
  const attempt = async () => {
    const db = new Database(path);
    try {
      return await use(db.exec(SCHEMA));
    } finally {
      db.close();
    }
  };
  const rebuild = (error: unknown) => {
    if (!isCorruption(error)) throw error;
    removeDatabase(path);
    return attempt();
  };
  const busy = () => new Error('A search is using the index.');
  return new FileLock(cell, 'history').hold(
    'exclusive',
    busy,
    () => attempt().catch(rebuild),
    waitMs,
  );
}

/** Brings the index up to date. Resolves with the `snapshots` that could be read, in their order. */
async function indexSnapshots(
  db: Database.Database,
  snapshots: SearchedSnapshot[],
): Promise<IndexedSnapshot[]> {
  forgetAllBut(
    db,
    snapshots.map(({ folder }) => basename(folder)),
  );
  const known = db.prepare<[string], number>('SELECT n FROM snapshots WHERE name = ?').pluck();
  const indexed: IndexedSnapshot[] = [];
  // Oldest first, so that each differs little from the one before.
  for (const snapshot of snapshots.toReversed()) {
    const n = known.get(basename(snapshot.folder)) ?? (await add(db, snapshot.folder));
    if (n !== undefined) indexed.push({ ...snapshot, n });
  }
  return indexed.reverse();
}

/** @param names The folders of the snapshots that stay. */
export function forgetAllBut(db: Database.Database, names: string[]): void {
  const forget = (table: string, byNumber: string, bySpan: string) => {
    const { changes } = db
      .prepare(`DELETE FROM ${table} WHERE name NOT IN (SELECT value FROM json_each(?))`)
      .run(JSON.stringify(names));
    if (changes === 0) return;
    db.exec(`
      DELETE FROM ${byNumber} WHERE n NOT IN (SELECT n FROM ${table});
      DELETE FROM ${bySpan} WHERE NOT EXISTS
        (SELECT 1 FROM ${table} WHERE n BETWEEN since AND coalesce(until, 1 << 62))`);
  };
  db.transaction(() => {
    forget('snapshots', 'documents', 'versions');
    forget('databases', 'row_counts', 'records');
  })();
}

async function add(db: Database.Database, folder: string): Promise<number | undefined> {
  const OPEN = "SELECT content || '/' || path, rowid FROM versions WHERE until IS NULL";
  const ended = new Map(db.prepare<[], [string, number]>(OPEN).raw().iterate());
  const fresh: [path: string, content: string, size: number, mtimeUs: number][] = [];
  try {
    for await (const { entries } of readIndex(await openSnapshot(folder))) {
      for (const { type, path, sha256, target, size, mtimeUs } of entries) {
        const content = sha256 ?? `link to ${JSON.stringify(target)}`;
        if (type !== 'directory' && !ended.delete(`${content}/${path}`))
          fresh.push([path, content, size, mtimeUs]);
      }
    }
  } catch (error) {
    asFault(error);
    return undefined;
  }

  const begin = db.prepare('INSERT INTO versions VALUES (?, ?, ?, ?, ?, NULL)');
  const end = db.prepare('UPDATE versions SET until = ? WHERE rowid = ?');
  return db.transaction(() => {
    const added = db.prepare('INSERT INTO snapshots (name) VALUES (?)').run(basename(folder));
    const n = Number(added.lastInsertRowid);
    for (const rowid of ended.values()) end.run(n - 1, rowid);
    for (const version of fresh) begin.run(...version, n);
    return n;
  })();
}
