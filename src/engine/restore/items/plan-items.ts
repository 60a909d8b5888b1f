import { join } from 'node:path';
import type { SaveRules } from '../../capture/rules.js';
import type { CellLayout } from '../../cell-layout.js';
import { byPath, type DocumentFile, documentsByPath, originalNames } from '../../document-files.js';
import { extractDatabase, withDatabaseCopy } from '../../format/extract-database.js';
import { openSnapshot, type StoredSnapshot } from '../../format/stored-snapshot.js';
import { documentsIfReadable } from '../../inspect/saved-documents.js';
import { makeDirectory } from '../../io/durable.js';
import { pathExists } from '../../io/path-exists.js';
import { withDatabase } from '../../sqlite/database-file.js';
import type { RestorePlan } from '../plan.js';
import type { RowSelection } from '../rows/select-rows.js';
import { rehearseRows } from '../rows/transaction.js';
import type { RowReport, WrittenRows } from '../rows/write-rows.js';
import { safetyRules } from '../safety-rules.js';
import { savedPaths } from '../select-entries.js';
import { DATABASE_WORK, removeWorkDirectories, STAGED_DATABASE } from '../staging.js';
import { planFiles, stampFiles } from './plan-files.js';

const MAX_NAMED = 20;

export interface Items extends RowSelection {
  paths?: string[];
}

export interface ItemReport extends RowReport {
  files: { added: string[]; changed: string[]; unchanged: number; bytes: number };
  originalNames: Record<string, string>;
}

export interface ItemPlan {
  files: RestorePlan;
  /** Absent if no row was asked for. */
  rows?: RowSelection;
  /** Of what the plan replaces. While they hold, a safety snapshot taken since has all of that. */
  stamps: { files: string; rows?: string };
  /** The live paths that it replaces, which the safety snapshot must read. */
  replaced: string[];
  report: ItemReport;
}

const NO_ROWS: RowReport = { tables: [], rows: [], broughtAlong: [], warnings: [] };

const rowsOf = ({ documents = [], rows = [], tables = [] }: Items): RowSelection | undefined =>
  documents.length + rows.length + tables.length > 0 ? { documents, rows, tables } : undefined;

/** A dry run. It needs no lock but the snapshot's lease. */
export async function previewItems(
  cell: CellLayout,
  folder: string,
  items: Items,
): Promise<ItemReport> {
  const snapshot = await openSnapshot(folder);
  const paths = savedPaths(snapshot, items.paths ?? []);
  const rows = rowsOf(items);
  const written =
    rows &&
    (await withDatabaseCopy(snapshot, cell.state, (saved) => rehearseRows(cell, saved, rows)));
  return (await plan(cell, snapshot, { ...items, paths }, written)).report;
}

/** Meets all that can refuse the items, and stages the saved database if rows need it. */
export async function planItems(
  cell: CellLayout,
  folder: string,
  items: Items,
  current: SaveRules,
): Promise<ItemPlan & { rules: SaveRules }> {
  const snapshot = await openSnapshot(folder);
  const paths = savedPaths(snapshot, items.paths ?? []);
  await removeWorkDirectories(cell);
  await makeDirectory(join(cell.root, DATABASE_WORK), 0o700);
  const rows = rowsOf(items);
  const saved = join(cell.root, STAGED_DATABASE);
  if (rows) await extractDatabase(snapshot, saved);
  const planned = await plan(
    cell,
    snapshot,
    { ...items, paths },
    rows && (await rehearseRows(cell, saved, rows)),
  );
  const touched = [
    ...planned.files.changes.map(({ entry }) => entry),
    ...planned.files.directories.values(),
  ];
  return { ...planned, rules: safetyRules(current, snapshot.rules, touched) };
}

async function plan(
  cell: CellLayout,
  snapshot: StoredSnapshot,
  items: Items & { paths: string[] },
  written?: WrittenRows,
): Promise<ItemPlan> {
  const named = new Set(items.documents);
  const documents = (written?.documents ?? []).map((document) => ({
    ...document,
    named: named.has(document.id),
  }));
  const {
    plan: files,
    unchanged,
    withoutFile,
  } = await planFiles(cell.root, snapshot, { paths: items.paths, documents });

  const paths = files.changes.map(({ entry }) => entry.path).sort();
  const replaced = new Set([
    ...files.outgoing,
    ...files.incoming.filter((path) => pathExists(join(cell.root, path))),
  ]);
  const rowReport = written?.report ?? NO_ROWS;
  const warnings = withoutFile
    .slice(0, MAX_NAMED)
    .map(
      ({ id, originalName }) =>
        `The snapshot has no file for the document ${id} (${originalName}).`,
    );
  if (withoutFile.length > MAX_NAMED)
    warnings.push(`${withoutFile.length} documents have no file.`);
  return {
    files,
    rows: rowsOf(items),
    replaced: [...replaced],
    stamps: { files: stampFiles(cell.root, files), rows: written?.stamp },
    report: {
      files: {
        added: paths.filter((path) => !replaced.has(path)),
        changed: paths.filter((path) => replaced.has(path)),
        unchanged,
        bytes: files.changes.reduce((sum, { entry }) => sum + entry.size, 0),
      },
      originalNames: await nameUploads(cell, snapshot, paths, documents),
      ...rowReport,
      warnings: [...rowReport.warnings, ...warnings],
    },
  };
}

/** The saved database is opened only for an upload that nothing at hand names. */
async function nameUploads(
  cell: CellLayout,
  snapshot: StoredSnapshot,
  paths: string[],
  documents: DocumentFile[],
): Promise<Record<string, string>> {
  const sources = [byPath(documents)];
  const isNameless = (path: string) =>
    path.startsWith('uploads/') && !sources.some((known) => known.has(path));
  if (paths.some(isNameless)) sources.push(withDatabase(cell.database, documentsByPath));
  if (paths.some(isNameless)) sources.push((await documentsIfReadable(cell, snapshot)).documents);
  return originalNames(paths, ...sources);
}
