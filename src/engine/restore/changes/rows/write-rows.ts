import { createHash } from 'node:crypto';
import type { Database } from 'better-sqlite3';
import type { CellLayout } from '../../../base/cell-layout.js';
import { DOCUMENT_COLUMNS, type DocumentFile, hasDocuments } from '../../../base/document-files.js';
import { CodedError, messageOf } from '../../../base/errors.js';
import {
  copyDatabase,
  isLocked,
  pinDatabase,
  withDatabase,
} from '../../../base/sqlite/database-file.js';
import { isSchemaFault } from '../../../base/sqlite/schema.js';
import { withScratchDatabase } from '../../../base/sqlite/scratch-database.js';
import { type Change, columnList, withSavedAttached } from '../../../base/sqlite/table-pair.js';
import { Overwritten } from '../../../snapshots/inspect/preview-token.js';
import { refuseConflicts, restoreRefused, type RowConflict, type RowName } from '../conflicts.js';
import { skipDuplicateInserts } from './duplicate-inserts.js';
import { laterList } from './later-rows.js';
import { findMissingParents, lackingParent, referencesFrom, watchChildren } from './references.js';
import { watchRowCounts } from './reversal.js';
import { RowPlan, type RowSelection } from './select-rows.js';
import type { NamedRow, TablePlan } from './table-plan.js';
import { TriggeredUpdates } from './triggered-updates.js';
import { createTriggers, hasTriggers, watchTriggers } from './triggers.js';

const [MAX_LISTED, MAX_NAMED] = [1000, 10];

export interface RowReport {
  tables: ({ name: string } & Record<Change, number>)[];
  /** Only the first thousand rows are listed. */
  rows: (RowName & { change: Change })[];
  broughtAlong: RowName[];
  /** For each table and each change, the first ten rows. */
  named: NamedRow[];
  warnings: string[];
}

export interface WrittenRows {
  report: RowReport;
  /** The documents that were asked for or written, whose files belong with them. */
  documents: DocumentFile[];
  /** This stays the same while the plan and the live rows that it replaces do. */
  stamp: string;
  /** No row is written, and no table is made. */
  isEmpty: boolean;
  conflicts: RowConflict[];
  /** The documents that stay, although the saved state lacks them. Their files must stay too. */
  laterDocuments: DocumentFile[];
}

/**
 * Writes the selected rows of `saved` into the main database, or throws. The caller has opened a
 * transaction with foreign keys off, so that nothing cascades: references are checked here instead.
 * A dry run is this very function, rolled back.
 */
export function writeRows(
  db: Database,
  selection: RowSelection,
  onWritten?: (tables: TablePlan[]) => void,
): WrittenRows {
  const plan = new RowPlan(db);
  try {
    const { triggered, ...written } = writeSelection(db, plan, selection);
    onWritten?.([...plan.tables, ...triggered]);
    return written;
  } catch (error) {
    if (!isSchemaFault(error)) throw error;
    throw restoreRefused(
      `the live schema does not take these rows (${messageOf(error)}), so restore the whole snapshot`,
    );
  }
}

function writeSelection(
  db: Database,
  plan: RowPlan,
  selection: RowSelection,
): WrittenRows & { triggered: TablePlan[] } {
  const { reversal, merged = [] } =
    selection.records || selection.reverse ? plan.reverse(selection) : {};
  if (!reversal) plan.select(selection);
  const { conflicts = [], warnings = [] } = reversal ?? {};
  const stamp = createHash('sha256');
  for (const table of plan.tables) table.describeTo(stamp);

  const name = (change: Change) => plan.tables.flatMap((table) => table.name(change, MAX_NAMED));
  const replaced = [...name('removed'), ...name('changed')];
  const findOrphans = plan.tables.map((table) => watchChildren(db, table));
  const findDeleted = watchTriggers(db);
  const updates = new TriggeredUpdates(db);
  skipDuplicateInserts(db, plan.tables);
  const recount = watchRowCounts(db, merged);
  // A reversal has settled the parents of its rows already.
  if (reversal) for (const table of plan.tables) updates.write(table, 0);
  else writeWithParents(db, plan, updates);
  updates.rewritePlanned(plan.tables);
  const triggered = updates.list(stamp);
  recount();
  refuseConflicts([
    ...findDeleted(plan.tables),
    ...findOrphans.flatMap((find) => find()),
    ...(reversal ? [] : plan.tables.flatMap((table) => findMissingParents(db, table))),
  ]);

  const documents = documentsOf(db, plan, selection);
  const report = describe(db, plan);
  const unfit = plan.created.flatMap((table) => createTriggers(db, table));
  return {
    isEmpty: report.tables.length + plan.created.length === 0,
    report: {
      ...report,
      named: [...replaced, ...name('added')],
      warnings: [...warnings, ...report.warnings, ...unfit],
    },
    documents,
    stamp: stamp.update(JSON.stringify([documents, conflicts, report.tables])).digest('hex'),
    conflicts,
    triggered,
    laterDocuments: selection.reverse ? laterDocuments(db) : [],
  };
}

function laterDocuments(db: Database): DocumentFile[] {
  if (!hasDocuments(db) || !hasDocuments(db, 'saved')) return [];
  return db
    .prepare<[], DocumentFile>(
      `SELECT ${DOCUMENT_COLUMNS} FROM main.documents WHERE id NOT IN (SELECT id FROM saved.documents)`,
    )
    .all();
}

/** Writes what is planned, then plans the parents that it lacks, until there are none. */
function writeWithParents(db: Database, plan: RowPlan, updates: TriggeredUpdates): void {
  const done = new Map<TablePlan, number>();
  for (;;) {
    const round = plan.tables
      .map((table) => ({ table, start: done.get(table) ?? 0 }))
      .filter(({ table, start }) => table.end > start);
    if (round.length === 0) return;
    for (const { table, start } of round) {
      updates.write(table, start);
      done.set(table, table.end);
    }
    for (const { table, start } of round) planParents(db, plan, table, start);
  }
}

function planParents(db: Database, plan: RowPlan, child: TablePlan, start: number): void {
  for (const reference of referencesFrom(db, child.table.name)) {
    const { parent, from, to } = reference;
    const wanted = `SELECT ${columnList('c', from)} ${lackingParent(db, child, reference, start)}`;
    if (plan.canRestore(parent) && db.prepare(wanted).get())
      plan.of(parent).addParents(`(${columnList('s', to)}) IN (${wanted})`);
  }
}

/** The documents that were asked for by their id. */
export function namedDocuments({ documents = [], records = [] }: RowSelection): string[] {
  return [...documents, ...records.filter(({ kind }) => kind === 'document').map(({ id }) => id)];
}

function documentsOf(db: Database, plan: RowPlan, selection: RowSelection): DocumentFile[] {
  const planned = plan.tables.find(({ table }) => table.name === 'documents');
  if (!planned || !hasDocuments(db, 'saved')) return [];
  return db
    .prepare<[string], DocumentFile>(
      `SELECT ${DOCUMENT_COLUMNS} FROM ${planned.rows} CROSS JOIN saved.documents AS s ON ${planned.names('s')}
       UNION
       SELECT ${DOCUMENT_COLUMNS} FROM saved.documents WHERE id IN (SELECT value FROM json_each(?))`,
    )
    .all(JSON.stringify(namedDocuments(selection)));
}

function describe(db: Database, plan: RowPlan): Omit<RowReport, 'named'> {
  const written = plan.tables.filter(({ end }) => end > 0);
  return {
    tables: written.map((rows) => ({
      name: rows.table.name,
      added: rows.count('added'),
      removed: rows.count('removed'),
      changed: rows.count('changed'),
    })),
    rows: written.flatMap((rows) => rows.find('true', MAX_LISTED)).slice(0, MAX_LISTED),
    broughtAlong: written
      .flatMap((rows) => rows.find('isParent', MAX_LISTED))
      .slice(0, MAX_LISTED)
      .map(({ table, key }) => ({ table, key })),
    warnings: [
      ...plan.created.map(
        (name) => `The table ${name} is made again, with its indexes and triggers.`,
      ),
      ...written
        .filter((rows) => rows.find('newRowid IS NOT NULL', 1).length > 0)
        .map(
          ({ table: { name } }) =>
            `${name} has no primary key, and other rows now have the rowids of restored ones. Those stay, so remove any that were only edited.`,
        ),
      ...written.flatMap(({ table: { name, savedColumns, shared, newer } }) => [
        ...savedColumns
          .filter((column) => !shared.includes(column))
          .map((column) => `${name} no longer has the column ${column}, so its values stay out.`),
        ...newer.map(
          (column) =>
            `The snapshot lacks the column ${column.name} of ${name}, so these rows get its default.`,
        ),
        ...(hasTriggers(db, name)
          ? [`The triggers of ${name} run, and may change other rows.`]
          : []),
      ]),
    ],
  };
}

/** Runs `work` in one durable transaction. Unless it commits, closing the connection rolls it back. */
export function writing<T>(
  database: string,
  saved: string | undefined,
  work: (db: Database) => T,
): T {
  return withSavedAttached(database, saved ?? ':memory:', (db) => {
    try {
      db.exec('PRAGMA foreign_keys = OFF; PRAGMA synchronous = FULL; BEGIN IMMEDIATE');
    } catch (error) {
      if (!isLocked(error)) throw error;
      const message = 'Another program holds the database’s write lock.';
      throw new CodedError('conflict', 'DATABASE_BUSY', message, { isTransient: true });
    }
    return work(db);
  });
}

const MAX_REHEARSED_LIVE = 20_000;

function isLong(saved: string, { tables = [], listed }: RowSelection): boolean {
  if (!listed?.length) return tables.length > 0;
  const counts = listed.map((name) => `(SELECT count(*) FROM ${laterList(name)})`);
  const query = `SELECT ${counts.join(' + ')} > ${MAX_REHEARSED_LIVE}`;
  return withDatabase(saved, (db) => db.prepare(query).pluck().get() === 1);
}

export interface RehearsedRows extends WrittenRows {
  overwritten: Overwritten;
}

/** Writes the rows and takes them back, which meets every constraint and trigger that the restore will. */
export async function rehearseRows(
  cell: CellLayout,
  saved: string,
  selection: RowSelection,
): Promise<RehearsedRows> {
  const overwritten = new Overwritten();
  const note = (tables: TablePlan[]) => {
    for (const rows of tables.filter(({ isTriggered }) => !isTriggered))
      overwritten.addRows(rows.table.name, () =>
        rows.find(`change <> 'added'`).map(({ key }) => key),
      );
  };
  const rehearse = (database: string) => ({
    ...writing(database, saved, (db) => writeRows(db, selection, note)),
    overwritten,
  });
  if (!isLong(saved, selection)) return rehearse(cell.database);

  // So many rows take long enough to hold up other writers, so they are tried on a copy.
  return withScratchDatabase(cell, async (copy) => {
    const live = pinDatabase(cell.database);
    await copyDatabase(live, copy).finally(() => live.close());
    return rehearse(copy);
  });
}
