import { basename } from 'node:path';
import type { Database } from 'better-sqlite3';
import type { CellLayout } from '../../base/cell-layout.js';
import { isCorruption, withDatabase } from '../../base/sqlite/database-file.js';
import { hasColumns, quoteName } from '../../base/sqlite/schema.js';
import { withScratchDatabase } from '../../base/sqlite/scratch-database.js';
import {
  goesWith,
  RECORD_KINDS,
  type RecordId,
  type RecordKind,
  RECORDS,
} from '../../policy/records.js';
import { matchesTerms, termsOf } from '../../policy/words.js';
import { replaceDatabaseCopy } from '../format/partial-extraction.js';
import { asFault, openSnapshot, type StoredSnapshot } from '../format/stored-snapshot.js';
import {
  forgetAllBut,
  type IndexedSnapshot,
  type SearchedSnapshot,
  withVersionIndex,
} from './history.js';

export interface DeletedQuery {
  search?: string;
  limit: number;
  offset: number;
}

/** By table: how many rows belong to a record directly. */
export type RowCounts = Record<string, number>;

export interface DeletedRecord extends RecordId {
  name: string | null;
  /** The last state that has it: a snapshot's id, or the time of a moment. */
  snapshotId: string;
  lastSeenAt: Date;
  held: RowCounts;
}

export interface DeletedRecords {
  items: DeletedRecord[];
  total: number;
  /** The snapshots whose database could not be read. */
  unsearched: string[];
}

type Sighting = RecordId & { name: string | null };
type Found = Omit<DeletedRecord, 'held'> & { held?: RowCounts; snapshot?: IndexedSnapshot };

const keyOf = ({ kind, id }: RecordId) => `${kind}/${id}`;

/**
 * Lists the records that some state has and the live Cell lacks, each by the last state that has it.
 * @param snapshots All of the Cell's, newest first.
 * @param witnessed The deletions that the timeline saw.
 */
export function findDeletedRecords(
  cell: CellLayout,
  snapshots: SearchedSnapshot[],
  witnessed: DeletedRecord[],
  { search = '', limit, offset }: DeletedQuery,
): Promise<DeletedRecords> {
  const live = withDatabase(
    cell.database,
    (db) =>
      new Set(RECORD_KINDS.flatMap((kind) => idsIn(db, kind).map((id) => keyOf({ kind, id })))),
    { readonly: true },
  );
  const terms = termsOf(search);
  return withVersionIndex(cell, async (index) => {
    const indexed = await indexDatabases(cell, index, snapshots);
    const last = new Map<string, Found>();
    const matching = new Set<string>();
    const note = (found: Found) => {
      const key = keyOf(found);
      // A record is found by any name that it has had.
      if (!search.trim() || found.id === search || matchesTerms(found.name ?? '', terms))
        matching.add(key);
      const known = last.get(key);
      if (!known || isNewer(found, known, indexed)) last.set(key, found);
    };
    const spans = index.prepare<[], Sighting & { since: number; until: number | null }>(
      'SELECT * FROM records',
    );
    for (const { since, until, ...record } of spans.iterate()) {
      if (live.has(keyOf(record))) continue;
      const holders = indexed.filter(({ n }) => n >= since && n <= (until ?? n));
      const snapshot = holders.find(({ damaged }) => !damaged) ?? holders[0];
      if (snapshot)
        note({ ...record, snapshotId: snapshot.id, lastSeenAt: snapshot.createdAt, snapshot });
    }
    for (const record of witnessed) if (!live.has(keyOf(record))) note(record);

    const found = [...last.values()].filter((record) => matching.has(keyOf(record)));
    found.sort(
      (a, b) =>
        b.lastSeenAt.getTime() - a.lastSeenAt.getTime() ||
        RECORD_KINDS.indexOf(a.kind) - RECORD_KINDS.indexOf(b.kind) ||
        a.id.localeCompare(b.id),
    );
    const page = found.slice(offset, offset + limit);
    await addRowCounts(cell, index, page);
    const searched = new Set(indexed.map(({ id }) => id));
    return {
      items: page.map(({ kind, id, name, snapshotId, lastSeenAt, held = {} }) => ({
        kind,
        id,
        name,
        snapshotId,
        lastSeenAt,
        held,
      })),
      total: found.length,
      unsearched: snapshots.map(({ id }) => id).filter((id) => !searched.has(id)),
    };
  });
}

/** Snapshots go by their order, which holds whatever the clock did. */
function isNewer(a: Found, b: Found, order: IndexedSnapshot[]): boolean {
  if (a.snapshot && b.snapshot) return order.indexOf(a.snapshot) < order.indexOf(b.snapshot);
  return a.lastSeenAt > b.lastSeenAt;
}

export function idsIn(db: Database, kind: RecordKind): string[] {
  const { table } = RECORDS[kind];
  return hasColumns(db, table, ['id'])
    ? db.prepare<[], string>(`SELECT id FROM ${table}`).pluck().all()
    : [];
}

/** The names of the records of one kind, by id. */
export function namesIn(db: Database, kind: RecordKind): Map<string, string | null> {
  const { table, nameColumn } = RECORDS[kind];
  if (!hasColumns(db, table, ['id', nameColumn])) return new Map();
  const query = `SELECT id, CAST(${nameColumn} AS TEXT) FROM ${table}`;
  return new Map(db.prepare<[], [string, string | null]>(query).raw().iterate());
}

/** What each of some records holds, by id. */
export function countHeldRows(
  db: Database,
  kind: RecordKind,
  ids: string[],
): Map<string, RowCounts> {
  const rowCounts = new Map<string, RowCounts>(ids.map((id) => [id, {}]));
  const parent = RECORDS[kind].table;
  const links = db
    .prepare<[string], Record<'child' | 'column' | 'onDelete', string>>(
      `SELECT t.name AS child, f."from" AS column, f.on_delete AS onDelete
       FROM sqlite_schema AS t, pragma_foreign_key_list(t.name) AS f
       WHERE t.type = 'table' AND f."table" = ? COLLATE NOCASE`,
    )
    .all(parent);
  for (const { child, column } of links.filter((link) => goesWith(kind, { ...link, parent }))) {
    const counts = db.prepare<[string], [string, number]>(
      `SELECT ${quoteName(column)}, count(*) FROM ${quoteName(child)}
       WHERE ${quoteName(column)} IN (SELECT value FROM json_each(?)) GROUP BY 1`,
    );
    for (const [id, count] of counts.raw().all(JSON.stringify(ids))) {
      const held = rowCounts.get(id) ?? {};
      held[child] = (held[child] ?? 0) + count;
    }
  }
  return rowCounts;
}

/** Reads a snapshot's database. The result is undefined if that cannot be done. */
type Reading = <T>(folder: string, read: (db: Database) => T) => Promise<T | undefined>;

/** One copy serves for all snapshots in turn, since each differs little from the one before. */
function withReading<T>(cell: CellLayout, use: (reading: Reading) => Promise<T>): Promise<T> {
  return withScratchDatabase(cell, (copy) => {
    let copied: StoredSnapshot | undefined;
    return use(async (folder, read) => {
      try {
        const snapshot = await openSnapshot(folder);
        await replaceDatabaseCopy(copy, copied, snapshot);
        copied = snapshot;
        return withDatabase(copy, read);
      } catch (error) {
        copied = undefined;
        if (!isCorruption(error)) asFault(error);
        return undefined;
      }
    });
  });
}

/** Brings the index up to date. Resolves with the `snapshots` that could be read, in their order. */
async function indexDatabases(
  cell: CellLayout,
  index: Database,
  snapshots: SearchedSnapshot[],
): Promise<IndexedSnapshot[]> {
  forgetAllBut(
    index,
    snapshots.map(({ folder }) => basename(folder)),
  );
  const known = index.prepare<[string], number>('SELECT n FROM databases WHERE name = ?').pluck();
  const numberOf = ({ folder }: SearchedSnapshot) => known.get(basename(folder));
  const fresh = snapshots.filter((snapshot) => numberOf(snapshot) === undefined);
  if (fresh.length > 0)
    await withReading(cell, async (reading) => {
      // Oldest first, so that each log goes on from the one before.
      for (const { folder } of fresh.toReversed())
        await reading(folder, (db) => index.transaction(add)(index, basename(folder), db));
    });
  return snapshots.flatMap((snapshot) => {
    const n = numberOf(snapshot);
    return n === undefined ? [] : { ...snapshot, n };
  });
}

function add(index: Database, name: string, db: Database): void {
  const n = Number(
    index.prepare('INSERT INTO databases (name) VALUES (?)').run(name).lastInsertRowid,
  );
  const open = index.prepare<[string], Sighting & { rowid: number }>(
    'SELECT rowid, id, name FROM records WHERE kind = ? AND until IS NULL',
  );
  const begin = index.prepare('INSERT INTO records VALUES (?, ?, ?, ?, NULL)');
  const end = index.prepare('UPDATE records SET until = ? WHERE rowid = ?');
  for (const kind of RECORD_KINDS) {
    const fresh = namesIn(db, kind);
    for (const record of open.all(kind)) {
      if (fresh.get(record.id) === record.name) fresh.delete(record.id);
      else end.run(n - 1, record.rowid);
    }
    for (const [id, name] of fresh) begin.run(kind, id, name, n);
  }
}

/** Opening a snapshot's database is slow, so only the page that is shown is counted, and the counts are kept. */
async function addRowCounts(cell: CellLayout, index: Database, page: Found[]): Promise<void> {
  const recall = index
    .prepare<unknown[], string>('SELECT held FROM row_counts WHERE kind = ? AND id = ? AND n = ?')
    .pluck();
  const keep = index.prepare('INSERT INTO row_counts VALUES (?, ?, ?, ?)');
  const isUnknown = ({ kind, id, snapshot }: Found) =>
    snapshot && !recall.get(kind, id, snapshot.n);
  const unknown = page.filter(isUnknown);
  const count = index.transaction((db: Database, snapshot: IndexedSnapshot) => {
    const records = unknown.filter((record) => record.snapshot === snapshot);
    for (const kind of new Set(records.map((record) => record.kind))) {
      const ids = records.filter((record) => record.kind === kind).map(({ id }) => id);
      for (const [id, held] of countHeldRows(db, kind, ids))
        keep.run(kind, id, snapshot.n, JSON.stringify(held));
    }
  });
  if (unknown.length > 0)
    await withReading(cell, async (reading) => {
      for (const snapshot of new Set(
        unknown.toReversed().flatMap((record) => record.snapshot ?? []),
      ))
        await reading(snapshot.folder, (db) => count(db, snapshot));
    });
  for (const record of page)
    if (record.snapshot)
      record.held = JSON.parse(
        recall.get(record.kind, record.id, record.snapshot.n) ?? '{}',
      ) as RowCounts;
}
