import { join } from 'node:path';
import { contentBytesOf, ENTRY_TYPES, parentOf } from '../../base/archive/entry.js';
import type { CellLayout } from '../../base/cell-layout.js';
import {
  byPath,
  type DocumentFile,
  deletedDocumentsAt,
  documentsByPath,
  hasDocuments,
  originalNames,
  possiblePaths,
} from '../../base/document-files.js';
import { makeDirectory } from '../../base/io/durable.js';
import { pathExists } from '../../base/io/paths.js';
import { Progress, type ProgressHandle } from '../../base/progress.js';
import { withDatabase } from '../../base/sqlite/database-file.js';
import { extractDatabase, withDatabaseCopy } from '../../snapshots/format/extract-database.js';
import type { SaveRules } from '../../snapshots/format/rules.js';
import { savedPaths } from '../../snapshots/format/select-entries.js';
import { openSnapshot, type StoredSnapshot } from '../../snapshots/format/stored-snapshot.js';
import { assertAgreed, Overwritten } from '../../snapshots/inspect/preview-token.js';
import { documentsIfReadable } from '../../snapshots/inspect/saved-documents.js';
import {
  DATABASE_WORK,
  removeWorkDirectories,
  STAGED_DATABASE,
  swapAndCommit,
  writeMarker,
} from '../journal.js';
import { leavesFilesAlone, type RestorePlan, safetyRules } from '../plan.js';
import { draftJournal, type Safety, stage } from '../staging.js';
import {
  type ChangeConflict,
  itemsChanged,
  MAX_CONFLICTS,
  refuseLaterChanges,
  type Resolution,
} from './conflicts.js';
import {
  laterSnapshot,
  listDeletion,
  type Narrowing,
  recordWritten,
  writtenAfter,
} from './differences.js';
import { type FilePlan, planFiles, stampFiles } from './plan-files.js';
import { type ReversedFiles, reverseFiles } from './reverse-files.js';
import type { RowSelection } from './rows/select-rows.js';
import { TablePlan } from './rows/table-plan.js';
import {
  namedDocuments,
  rehearseRows,
  type RowReport,
  writeRows,
  writing,
  type RehearsedRows,
} from './rows/write-rows.js';

export interface Items extends Omit<RowSelection, 'reverse' | 'listed'> {
  paths?: string[];
}

interface ItemsOfSnapshot extends Items {
  /** The folder of the snapshot that followed it, which tells what went with a record. */
  next?: string;
}

/** Takes back what followed the snapshot. */
export interface TakeBack extends Narrowing {
  /** The folder of a later snapshot. Without it, the snapshot is a safety snapshot and its restore is undone. */
  until?: string;
  conflicts?: Resolution;
}

/** What a partial restore is to do with its snapshot. */
export type ItemRequest = (ItemsOfSnapshot | { takeBack: TakeBack }) & {
  /** The token of the preview that was agreed to. */
  previewToken?: string;
};

interface ItemPlan {
  files: RestorePlan;
  /** This is absent if no row was asked for. */
  rows?: RowSelection;
  reliedOn: string[];
  /** The live paths that go, with all that lies in them. */
  removed: string[];
  /** These describe what the plan replaces. While they stay the same, a later safety snapshot has all of it. */
  stamps: { files: string; rows?: string };
  /** The live paths that it replaces, which the safety snapshot must read. */
  replaced: string[];
  report: ItemReport;
  changesNothing: boolean;
}

/** Gives `use` a copy of the snapshot's database. */
type WithSaved = <T>(use: (saved: string) => Promise<T>) => Promise<T>;

function rowsOf(items: Items, furtherDocuments: string[]): RowSelection | undefined {
  const { rows = [], tables = [], records = [] } = items;
  if (records.length > 0) {
    return {
      records: [...records, ...furtherDocuments.map((id) => ({ kind: 'document' as const, id }))],
    };
  }
  const documents = [...new Set([...(items.documents ?? []), ...furtherDocuments])];
  return documents.length + rows.length + tables.length > 0
    ? { documents, rows, tables }
    : undefined;
}

async function deletedUploadsAt(
  cell: CellLayout,
  snapshot: StoredSnapshot,
  paths: string[],
): Promise<string[]> {
  const uploads = new Set(paths.filter((path) => [path, parentOf(path)].includes('uploads')));
  if (uploads.size === 0) return [];
  const live = withDatabase(cell.database, (db) => hasDocuments(db) && documentsByPath(db));
  if (!live || [...uploads].every((path) => live.has(path))) return [];
  const { documents } = await documentsIfReadable(cell, snapshot);
  const chosen = [...documents.values()]
    .flatMap((document) => possiblePaths(document).slice(0, 1))
    .filter((path) => uploads.has(path) || uploads.has(parentOf(path)));
  return deletedDocumentsAt(chosen, documents, live);
}

/** Reports what a restore would do. It needs no lock but the snapshot's lease. */
export async function previewItems(
  cell: CellLayout,
  folder: string,
  request: ItemRequest,
): Promise<ItemReport> {
  const snapshot = await openSnapshot(folder);
  return (await plan(cell, snapshot, request, (use) => withDatabaseCopy(snapshot, cell, use)))
    .report;
}

/** Makes every check that can refuse the items, and stages the saved database if rows need it. */
export async function planItems(
  cell: CellLayout,
  folder: string,
  request: ItemRequest,
  current: SaveRules,
): Promise<ItemPlan & { rules: SaveRules }> {
  const snapshot = await openSnapshot(folder);
  await removeWorkDirectories(cell);
  await makeDirectory(join(cell.root, DATABASE_WORK), 0o700);
  const saved = join(cell.root, STAGED_DATABASE);
  const planned = await plan(cell, snapshot, request, async (use) => {
    await extractDatabase(snapshot, saved);
    return use(saved);
  });
  assertAgreed(cell, request.previewToken, planned.report);
  const touched = [
    ...planned.files.changes.map(({ entry }) => entry),
    ...planned.files.directories.values(),
    // A pattern may match only files, or only folders.
    ...planned.removed.flatMap((path) => ENTRY_TYPES.map((type) => ({ path, type }))),
  ];
  return { ...planned, rules: safetyRules(current, snapshot.rules, touched) };
}

/** What a request comes to, once its rows have been tried out. */
interface Choice {
  rows?: RowSelection;
  written?: RehearsedRows;
  paths: string[];
  removed: ReversedFiles['removed'];
  conflicts: ChangeConflict[];
  /** Throws if a file has changed since it was chosen. */
  assertUnchanged?: () => void;
}

async function chooseItems(
  cell: CellLayout,
  snapshot: StoredSnapshot,
  items: ItemsOfSnapshot,
  withSaved: WithSaved,
): Promise<Choice> {
  const paths = savedPaths(snapshot, items.paths ?? []);
  const asked = rowsOf(items, await deletedUploadsAt(cell, snapshot, paths));
  const { rows, written } = asked
    ? await withSaved(async (saved) => {
        const { listed, warning } = await listDeletion(cell, snapshot, saved, {
          ...asked,
          next: items.next,
        });
        const rows = { ...asked, listed };
        const written = await rehearseRows(cell, saved, rows);
        if (warning) written.report.warnings.push(warning);
        return { rows, written };
      })
    : {};
  return { rows, written, paths, removed: new Map(), conflicts: written?.conflicts ?? [] };
}

async function chooseDifferences(
  cell: CellLayout,
  snapshot: StoredSnapshot,
  { until, conflicts: resolution, ...narrowing }: TakeBack,
  withSaved: WithSaved,
): Promise<Choice> {
  const isUndo = until === undefined;
  const overwrite = resolution === 'overwrite';
  const later = await (isUndo
    ? writtenAfter(cell, snapshot)
    : laterSnapshot(cell, snapshot, until, narrowing));
  const { rows, written } = later.hasRows
    ? await withSaved(async (saved) => {
        const rows = { reverse: { overwrite, isUndo }, listed: await later.listRows(saved) };
        return { rows, written: await rehearseRows(cell, saved, rows) };
      })
    : {};
  // A revert of paths alone keeps every row, so each document keeps its file.
  const needed =
    written || isUndo
      ? byPath(written?.laterDocuments ?? [])
      : withDatabase(cell.database, documentsByPath);
  const stamp = (path: string) => stampFiles(cell.root, { incoming: [], outgoing: [] }, [], [path]);
  const before = new Map(later.files.map(({ path }) => [path, stamp(path)]));
  const files = reverseFiles(cell.root, later.files, {
    overwrite,
    areNamed: (narrowing.paths?.length ?? 0) > 0,
    isNeeded: (path) => needed.has(path),
  });
  const conflicts = [...(written?.conflicts ?? []), ...files.conflicts];
  if (!resolution) refuseLaterChanges(conflicts);
  const assertUnchanged = () => {
    const chosen = [...files.restored, ...files.removed.keys()];
    if (chosen.some((path) => stamp(path) !== before.get(path))) throw itemsChanged();
  };
  return {
    rows,
    written,
    paths: files.restored,
    removed: files.removed,
    conflicts,
    assertUnchanged,
  };
}

async function plan(
  cell: CellLayout,
  snapshot: StoredSnapshot,
  request: ItemRequest,
  withSaved: WithSaved,
): Promise<ItemPlan> {
  const choice = await ('takeBack' in request
    ? chooseDifferences(cell, snapshot, request.takeBack, withSaved)
    : chooseItems(cell, snapshot, request, withSaved));
  const { rows, written, paths } = choice;
  const named = new Set(namedDocuments(rows ?? {}));
  const documents = (written?.documents ?? []).map((document) => ({
    ...document,
    named: named.has(document.id),
  }));
  const removed = [...choice.removed.keys()];
  const filePlan = await planFiles(cell.root, snapshot, {
    paths,
    documents,
    removed: new Set(removed),
  });
  const { plan: files, reliedOn } = filePlan;
  const standing = files.incoming.filter((path) => pathExists(join(cell.root, path)));
  const replaced = [...new Set([...files.outgoing, ...standing])];
  const stamps = { files: stampFiles(cell.root, files, reliedOn, removed), rows: written?.stamp };
  choice.assertUnchanged?.();
  const report = await describeItems(cell, snapshot, filePlan, new Set(replaced), choice);
  const changesNothing =
    leavesFilesAlone(files) && removed.length === 0 && (written?.isEmpty ?? true);
  return { files, rows, reliedOn, removed, replaced, stamps, report, changesNothing };
}

const MAX_NAMED = 20;
const NO_ROWS: RowReport = { tables: [], rows: [], broughtAlong: [], named: [], warnings: [] };

export interface ItemReport extends RowReport {
  files: {
    added: string[];
    changed: string[];
    removed: string[];
    unchanged: number;
    bytes: number;
  };
  originalNames: Record<string, string>;
  /** A restore that carries it removes and overwrites no more than this shows. */
  previewToken: string;
  /** The first hundred. Each was settled as the request said, or for a record in favour of the live state. */
  conflicts: ChangeConflict[];
}

async function describeItems(
  cell: CellLayout,
  snapshot: StoredSnapshot,
  { plan, unchanged, withoutFile }: FilePlan,
  replaced: Set<string>,
  { written, removed, conflicts }: Choice,
): Promise<ItemReport> {
  const { report = NO_ROWS, documents = [], overwritten = new Overwritten() } = written ?? {};
  const paths = plan.changes.map(({ entry }) => entry.path).sort();
  const gone = [...removed]
    .flatMap(([path, { type }]) => (type === 'directory' ? [] : path))
    .sort();

  // A database is read only for an upload that nothing at hand names.
  const sources = [byPath(documents)];
  const nameless = () =>
    paths.filter(
      (path) => path.startsWith('uploads/') && !sources.some((known) => known.has(path)),
    );
  if (nameless().length + gone.length > 0)
    sources.push(withDatabase(cell.database, documentsByPath));
  const rowless = nameless();
  if (rowless.length > 0) sources.push((await documentsIfReadable(cell, snapshot)).documents);
  const withoutRow = rowless.flatMap((path) => sources.at(-1)?.get(path) ?? []);

  const changed = paths.filter((path) => replaced.has(path));
  return {
    files: {
      added: paths.filter((path) => !replaced.has(path)),
      changed,
      removed: gone,
      unchanged,
      bytes: contentBytesOf(plan.changes.map(({ entry }) => entry)),
    },
    originalNames: originalNames([...paths, ...gone], ...sources),
    previewToken: overwritten.addFiles(changed).addFiles(gone).issueToken(cell),
    conflicts: conflicts.slice(0, MAX_CONFLICTS),
    ...report,
    warnings: [
      ...report.warnings,
      ...warnOf(withoutFile, 'has no file in the snapshot'),
      ...warnOf(
        withoutRow,
        'stays deleted, so the clean-up will remove its file again. Restore it as a document',
      ),
    ],
  };
}

function warnOf(documents: DocumentFile[], problem: string): string[] {
  return [
    ...documents
      .slice(0, MAX_NAMED)
      .map(({ id, originalName }) => `The document ${id} (${originalName}) ${problem}.`),
    ...(documents.length > MAX_NAMED
      ? [`The same goes for ${documents.length - MAX_NAMED} more.`]
      : []),
  ];
}

interface ItemRestore {
  /** The restore's own id. */
  id: string;
  cell: CellLayout;
  plan: Pick<ItemPlan, 'files' | 'rows' | 'reliedOn' | 'removed' | 'stamps'>;
}

/** Writes may go on meanwhile. The safety snapshot was taken after the plan was made. */
export async function stageItems(
  { id, cell, plan: { files } }: ItemRestore,
  folder: string,
  safety: Safety,
  progress: ProgressHandle,
): Promise<void> {
  const journal = draftJournal(id, cell.root, files);
  await stage(
    cell,
    await openSnapshot(folder),
    { plan: files, journal },
    safety,
    new Progress(progress),
  );
}

/**
 * The caller has stopped all writes. If something that is to be replaced has changed since the
 * plan, the safety snapshot may lack it, so this throws `ITEMS_CHANGED` and changes nothing.
 */
export async function swapItems({ id, cell, plan }: ItemRestore, safety: Safety): Promise<void> {
  const { files, rows, reliedOn, removed, stamps } = plan;
  if (stampFiles(cell.root, files, reliedOn, removed) !== stamps.files) throw itemsChanged();
  await swapAndCommit(cell, draftJournal(id, cell.root, files), async (swap) => {
    await swap();
    writing(cell.database, rows && join(cell.root, STAGED_DATABASE), (db) => {
      const record = (tables: TablePlan[]) =>
        recordWritten(safety.folder, db, tables, files, removed);
      if (!rows) record([]);
      else if (writeRows(db, rows, record).stamp !== stamps.rows) throw itemsChanged();
      writeMarker(db, id);
      db.exec('COMMIT');
    });
  });
}
