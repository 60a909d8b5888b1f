import { chmodSync, constants, copyFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { type Entry, parentOf, within } from '../../base/archive/entry.js';
import type { CellLayout } from '../../base/cell-layout.js';
import { deletedDocumentsAt, documentsByPath } from '../../base/document-files.js';
import { CodedError } from '../../base/errors.js';
import { pathExists } from '../../base/io/paths.js';
import { changedRanges, type RowidRange } from '../../base/sqlite/changed-ranges.js';
import { isCorruption, withDatabase } from '../../base/sqlite/database-file.js';
import { quoteName, tableNames } from '../../base/sqlite/schema.js';
import { withScratchDatabase } from '../../base/sqlite/scratch-database.js';
import {
  columnsOf,
  comparableTables,
  tableNotFound,
  TablePair,
  virtualTableSql,
  withSavedAttached,
} from '../../base/sqlite/table-pair.js';
import type { RecordId } from '../../policy/records.js';
import { partsOnlyIn } from '../../snapshots/format/artifacts.js';
import { readIndex } from '../../snapshots/format/file-index.js';
import { isCurrentFormat } from '../../snapshots/format/manifest.js';
import { replaceDatabaseCopy } from '../../snapshots/format/partial-extraction.js';
import { type Index, savedPaths, selectEntries } from '../../snapshots/format/select-entries.js';
import {
  asFault,
  openSnapshot,
  type StoredSnapshot,
} from '../../snapshots/format/stored-snapshot.js';
import { adoptLivePaths } from '../../snapshots/inspect/root-paths.js';
import type { RestorePlan } from '../plan.js';
import { type FileDifference, type FileState, isSameState, stateOf } from './reverse-files.js';
import { copyWrittenRows, LATER_PREFIX, listDifferences } from './rows/later-rows.js';
import { hasRecord, listRecordRows } from './rows/record-rows.js';
import type { TablePlan } from './rows/table-plan.js';
import { isFilledByTriggers } from './rows/triggers.js';

// Revert, undo and undelete are one operation: compare an earlier state with a later one, choose
// some of the differences, and apply their reverse to the live Cell. A difference is applied where
// the live value is still the later one, column by column (`rows/reversal.ts`) and file by file
// (`reverse-files.ts`). Anything else is a conflict. The result is a plan for the one restore.
//
// The earlier state is always the snapshot that is restored from. This file finds the later one and
// the differences, of which `rows/record-rows.ts` chooses those of a record.

/** The state that followed the earlier one. */
export interface LaterState {
  /** Without this, no database has to be read. */
  hasRows: boolean;
  /** Lists the rows that differ in `saved`, a fresh copy of the earlier database, and returns their tables. */
  listRows(saved: string): Promise<string[]>;
  files: FileDifference[];
}

/** Naming only tables leaves all files out, and naming only paths all rows but those of deleted uploads. */
export interface Narrowing {
  tables?: string[];
  paths?: string[];
}

/** The later state of a revert is a snapshot. */
export async function laterSnapshot(
  cell: CellLayout,
  earlier: StoredSnapshot,
  folder: string,
  { tables, paths }: Narrowing,
): Promise<LaterState> {
  const later = await openSnapshot(folder);
  const isWhole = !tables && !paths;
  const isChosen = isWhole ? () => true : within(savedPaths(earlier, paths ?? []));
  const files = isWhole || paths?.length ? await differingFiles(earlier, later, isChosen) : [];
  const goneUploads = files.flatMap(({ path, later }) =>
    !later && parentOf(path) === 'uploads' ? path : [],
  );
  const needsDocuments = !isWhole && !tables?.includes('documents') && goneUploads.length > 0;
  return {
    hasRows: isWhole || !!tables?.length || needsDocuments,
    listRows: (saved) =>
      withLaterCopy(cell, earlier, saved, later, (copy) => {
        const ranges = changedRanges(saved, copy);
        return listing(copy, saved, (db) => [
          ...listDifferingRows(db, ranges, isWhole ? undefined : (tables ?? [])),
          ...(needsDocuments && listDeletedDocuments(db, goneUploads) ? ['documents'] : []),
        ]);
      }),
    files,
  };
}

/** Lists the documents that went with these files. */
function listDeletedDocuments(db: Database.Database, paths: string[]): boolean {
  const ids = deletedDocumentsAt(paths, documentsByPath(db, 'saved'), documentsByPath(db));
  if (ids.length === 0) return false;
  assertSameSchema(db, 'documents');
  return listDifferences(db, new TablePair(db, 'documents'), undefined, ids);
}

/**
 * The later state of deleted records is the next snapshot, if that lacks them too. A row that it still
 * has did not go with them, whatever became of it since. Otherwise the later state is the live one.
 * @param saved A fresh copy of the earlier database.
 */
export async function listDeletion(
  cell: CellLayout,
  earlier: StoredSnapshot,
  saved: string,
  { records = [], next }: { records?: RecordId[]; next?: string },
): Promise<{ listed?: string[]; warning?: string }> {
  const lacksAll = (db: Database.Database) => !records.some((record) => hasRecord(db, record));
  let warning;
  if (next !== undefined && records.length > 0 && withDatabase(cell.database, lacksAll)) {
    const list = (db: Database.Database) =>
      lacksAll(db) ? listRecordRows(db, records, 'saved') : undefined;
    try {
      const later = await openSnapshot(next);
      return {
        listed: await withLaterCopy(cell, earlier, saved, later, (copy) =>
          listing(copy, saved, list),
        ),
      };
    } catch (error) {
      if (!isCorruption(error)) asFault(error);
      warning =
        'The next snapshot cannot be read, so rows that were deleted later may come back too.';
    }
  }
  await adoptLivePaths(cell, earlier, saved);
  return { warning };
}

/** Gives `use` a copy of the later database. By then both copies have the paths of the live Cell. */
function withLaterCopy<T>(
  cell: CellLayout,
  earlier: StoredSnapshot,
  saved: string,
  later: StoredSnapshot,
  use: (copy: string) => T,
): Promise<T> {
  return withScratchDatabase(cell, async (copy) => {
    copyFileSync(saved, copy, constants.COPYFILE_FICLONE);
    await replaceDatabaseCopy(copy, earlier, later);
    await adoptLivePaths(cell, earlier, saved);
    await adoptLivePaths(cell, later, copy);
    return use(copy);
  });
}

/** Lets `list` write into `saved`, which is a throwaway copy and needs no flush. */
function listing<T>(later: string, saved: string, list: (db: Database.Database) => T): T {
  return withSavedAttached(later, saved, (db) => {
    db.pragma('saved.synchronous = OFF');
    return db.transaction(list)(db);
  });
}

function listDifferingRows(
  db: Database.Database,
  ranges: Map<string, RowidRange[]>,
  chosen?: string[],
): string[] {
  const known = comparableTables(db);
  const unknown = chosen?.find((name) => !known.includes(name));
  if (unknown !== undefined) throw tableNotFound(unknown);
  const names = [...new Set(chosen ?? known)].filter((name) => !isDerived(db, name));
  for (const name of names) assertSameSchema(db, name);
  return names.filter((name) => listDifferences(db, new TablePair(db, name), ranges.get(name)));
}

/** Such an index follows the rows that it is made from, or has none of its own. */
function isDerived(db: Database.Database, name: string): boolean {
  const sql = virtualTableSql(db, 'main', name) ?? virtualTableSql(db, 'saved', name);
  if (sql === undefined) return false;
  const hasRows = /\bUSING\s+\W?(fts[345]|rtree)/i.test(sql) && !/\bcontent\s*=/i.test(sql);
  return !hasRows || isFilledByTriggers(db, name);
}

function assertSameSchema(db: Database.Database, table: string): void {
  const [before, after] = [columnsOf(db, 'saved', table), columnsOf(db, 'main', table)];
  const lacking = (columns: typeof before, others: typeof before) =>
    columns.find((column) => !others.some(({ name }) => name === column.name))?.name;
  const [lost, gained] = [lacking(before, after), lacking(after, before)];
  const redefined = before.find((column) =>
    after.some(
      ({ name, type, pk }) => name === column.name && (type !== column.type || pk !== column.pk),
    ),
  );
  const cause = [
    before.length === 0 && 'was created',
    after.length === 0 && 'was dropped',
    lost !== undefined && `lost its column ${lost}`,
    gained !== undefined && `got the column ${gained}`,
    redefined !== undefined && `had its column ${redefined.name} redefined`,
  ].find((text) => text !== false);
  if (cause === undefined) return;
  throw new CodedError(
    'conflict',
    'SCHEMA_CHANGED',
    `Nothing was reverted: the table ${table} ${cause} in that stretch.`,
    {
      detail:
        'Choose a stretch without the change of schema, or name the tables and paths to revert.',
    },
  );
}

/** A path counts only if both states speak for it. One that a snapshot left out was not deleted. */
async function differingFiles(
  earlier: StoredSnapshot,
  later: StoredSnapshot,
  isChosen: (path: string) => boolean,
): Promise<FileDifference[]> {
  const before = new Map<string, FileState>();
  for await (const { entries } of differingIndex(earlier, later))
    for (const entry of entries) if (isChosen(entry.path)) before.set(entry.path, stateOf(entry));
  const differences: FileDifference[] = [];
  for await (const { entries } of differingIndex(later, earlier)) {
    for (const entry of entries.filter(({ path }) => isChosen(path))) {
      const state = before.get(entry.path);
      before.delete(entry.path);
      if (!isSameState(state, entry))
        differences.push({ path: entry.path, earlier: state, later: stateOf(entry) });
    }
  }
  for (const [path, state] of before) differences.push({ path, earlier: state });
  return differences.filter(({ path, ...states }) => {
    const type = (states.earlier ?? states.later)?.type;
    const isTopFolder = type === 'directory' && parentOf(path) === '';
    return !isTopFolder && earlier.covers(path, type) && later.covers(path, type);
  });
}

function differingIndex(snapshot: StoredSnapshot, other: StoredSnapshot): Index {
  const { manifest } = snapshot;
  if (!isCurrentFormat(manifest) || !isCurrentFormat(other.manifest)) return readIndex(snapshot);
  const parts = partsOnlyIn(manifest.artifacts.parts, other.manifest.artifacts.parts);
  return readIndex({
    ...snapshot,
    manifest: { ...manifest, artifacts: { ...manifest.artifacts, parts } },
  });
}

/**
 * A partial restore keeps what it wrote in this database, which is the later state of its undo. It lies
 * in the folder of the safety snapshot, which is the earlier state, so that the two go together.
 */
const writtenFile = (safetyFolder: string) => join(safetyFolder, 'written.sqlite');

/** Call this in the restore's transaction, after its rows are written. It is durable on return. */
export function recordWritten(
  safetyFolder: string,
  db: Database.Database,
  tables: TablePlan[],
  { changes, directories, liveDirectories }: RestorePlan,
  removed: string[],
): void {
  const made = [...directories.values()].filter(
    ({ path }) => parentOf(path) !== '' && !liveDirectories.has(path),
  );
  const record = new Database(writtenFile(safetyFolder));
  try {
    chmodSync(record.name, 0o600);
    record.exec('PRAGMA synchronous = EXTRA; BEGIN; CREATE TABLE files (path PRIMARY KEY, state)');
    const insert = record.prepare('INSERT OR REPLACE INTO files VALUES (?, ?)');
    for (const path of removed) insert.run(path, null);
    for (const entry of [...changes.map(({ entry }): Entry => entry), ...made])
      insert.run(entry.path, JSON.stringify(stateOf(entry)));
    for (const table of tables) if (table.end > 0) copyWrittenRows(db, table, record);
    record.exec('COMMIT');
  } finally {
    record.close();
  }
}

/** The later state of an undo is what the restore wrote. */
export async function writtenAfter(cell: CellLayout, safety: StoredSnapshot): Promise<LaterState> {
  const file = writtenFile(safety.folder);
  if (!pathExists(file))
    throw new CodedError(
      'conflict',
      'UNDO_UNAVAILABLE',
      'There is no record of what that restore wrote.',
      {
        detail: 'Restore single items from its safety snapshot, or all of it.',
      },
    );
  const { lists, written } = withDatabase(
    file,
    (db) => ({
      lists: tableNames(db).filter((name) => name.startsWith(LATER_PREFIX)),
      written: db.prepare<[], { path: string; state: string | null }>('SELECT * FROM files').all(),
    }),
    { readonly: true },
  );
  const parts =
    written.length > 0
      ? await selectEntries(
          readIndex(safety),
          written.map(({ path }) => path),
        )
      : [];
  const before = new Map(
    parts.flatMap(({ entries }) => entries.map((entry) => [entry.path, stateOf(entry)])),
  );
  return {
    hasRows: lists.length > 0,
    async listRows(saved) {
      await adoptLivePaths(cell, safety, saved);
      return listing(file, saved, (db) => {
        for (const list of lists.map(quoteName))
          db.exec(`CREATE TABLE saved.${list} AS SELECT * FROM main.${list}`);
        return lists.map((list) => list.slice(LATER_PREFIX.length));
      });
    },
    files: written.map(({ path, state }) => ({
      path,
      earlier: before.get(path),
      later: state === null ? undefined : (JSON.parse(state) as FileState),
    })),
  };
}
