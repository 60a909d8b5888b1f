import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { deserialize, serialize } from 'node:v8';
import type { Database } from 'better-sqlite3';
import { parentOf, TreeCheck } from '../../base/archive/entry.js';
import { AUTH_DATABASE_FILE, type CellLayout, DATABASE_FILE } from '../../base/cell-layout.js';
import { allFinished } from '../../base/concurrency.js';
import { CodedError } from '../../base/errors.js';
import { makeDirectory, syncPath } from '../../base/io/durable.js';
import { pathExists } from '../../base/io/paths.js';
import { Progress, type ProgressHandle } from '../../base/progress.js';
import { isSqliteError, withDatabase } from '../../base/sqlite/database-file.js';
import { checkIntegrity, type Depth } from '../../base/sqlite/integrity.js';
import { isSchemaFault, pendingMigrations, RELAYS_BACKUP_KEYS } from '../../base/sqlite/schema.js';
import { withSavedAttached } from '../../base/sqlite/table-pair.js';
import {
  assertIntact,
  extractAuthDatabase,
  extractDatabase,
} from '../../snapshots/format/extract-database.js';
import { holdersOf, readIndex } from '../../snapshots/format/file-index.js';
import { readState } from '../../snapshots/format/folders.js';
import {
  databaseIdentity,
  indexFiles,
  openSnapshot,
  type StoredSnapshot,
} from '../../snapshots/format/stored-snapshot.js';
import { adoptLivePaths } from '../../snapshots/inspect/root-paths.js';
import { hasSameRows } from '../../snapshots/inspect/row-diff.js';
import { runningTasks } from '../../snapshots/inspect/running-tasks.js';
import { verifyHashes } from '../../snapshots/inspect/verify.js';
import { DATABASE_WORK, STAGED_AUTH_DATABASE, STAGED_DATABASE, writeMarker } from '../journal.js';
import {
  assertNothingInTheWay,
  holdsUncovered,
  leavesFilesAlone,
  planRestore,
  type RestorePlan,
} from '../plan.js';
import { authDatabaseMoves, draftJournal, type Safety, stage, tidy } from '../staging.js';

// These tasks do all of a whole restore that can be done while the Cell takes writes.

export interface WholeRequest {
  /** The restore's own id. */
  id: string;
  cell: CellLayout;
  folder: string;
  /** It covers all that the restored snapshot does. */
  safety: Safety;
}

/** What staging has worked out, for the tasks that follow. */
interface Staged {
  plan: RestorePlan;
  /** The live database has the very pages of the saved one, so that is neither unpacked nor written. */
  keepsDatabase: boolean;
}

/** It may list every file, so it passes through the event loop as bytes. */
export const unpackStaged = (bytes: Uint8Array) => deserialize(bytes) as Staged;

/**
 * Plans the way from the safety snapshot to the one that is restored, and stages the files and
 * databases that it brings in. Nothing else of that snapshot's content is read. Run again with a
 * later safety snapshot, it stages only what is missing.
 */
export async function stageRestore(
  request: WholeRequest,
  knownMigrations: string[],
  progressHandle: ProgressHandle,
): Promise<{ staged: Uint8Array; databaseToMigrate?: string }> {
  const { cell, folder, safety } = request;
  const progress = new Progress(progressHandle);
  const [snapshot, live] = [await openSnapshot(folder), await openSnapshot(safety.folder)];
  const [problem] = (await verifyHashes(folder, indexFiles(snapshot), progress)).problems;
  if (problem) throw new CodedError('invalid', problem.code, problem.message);
  await makeDirectory(join(cell.root, DATABASE_WORK), 0o700);

  const { verification } = await readState(folder);
  // Where a verification has passed the database, the hashes show that these are the same bytes.
  const hasPassed = verification?.problems.length === 0 && snapshot.manifest.version > 1;
  // The full check takes several times as long, so it is kept for what a verification has faulted.
  const depth = verification?.problems.length ? 'integrity' : 'quick';
  const keepsDatabase =
    hasPassed && haveSameDatabase(snapshot, live) && runningTasks(cell).length === 0;

  // Steps unpack the database while this thread plans.
  const planning = planFiles(request, snapshot, live);
  try {
    const [databaseToMigrate, plan] = await allFinished([
      keepsDatabase
        ? undefined
        : stageDatabase(cell, snapshot, knownMigrations, hasPassed ? undefined : depth),
      planning,
      planning.then((plan) =>
        stage(
          cell,
          snapshot,
          { plan, journal: draftWhole(request, snapshot, plan) },
          safety,
          progress,
        ),
      ),
      stageAuthDatabase(cell, snapshot, depth),
    ]);
    return { staged: serialize({ plan, keepsDatabase } satisfies Staged), databaseToMigrate };
  } catch (error) {
    await planning.then((plan) => tidy(cell, plan, false)).catch(() => undefined);
    throw error;
  }
}

export function draftWhole(
  { id, cell }: WholeRequest,
  snapshot: StoredSnapshot,
  plan: RestorePlan,
) {
  return draftJournal(id, cell.root, plan, authDatabaseMoves(cell.root, snapshot));
}

async function planFiles(
  { cell, safety }: WholeRequest,
  snapshot: StoredSnapshot,
  live: StoredSnapshot,
): Promise<RestorePlan> {
  const tree = new TreeCheck(snapshot.coveredDirs, snapshot.coveredFiles);
  async function* partsOf(source: StoredSnapshot) {
    for await (const part of readIndex(source)) {
      if (source === snapshot) for (const entry of part.entries) tree.add(entry);
      // The steps that unpack the database are started from this thread's event loop.
      yield setImmediate(part);
    }
  }
  // What the safety snapshot could not read has no other copy, so it stays, and its folder with it.
  const holdingUnsaved = new Set(safety.unsaved.map(parentOf));
  const plan = await planRestore(partsOf(snapshot), partsOf(live), {
    covers: ({ path, type }) => snapshot.covers(path, type),
    mustStay: (path) => holdingUnsaved.has(path) || holdsUncovered(cell.root, snapshot, path),
  });
  assertNothingInTheWay(cell.root, snapshot, plan);
  return plan;
}

/** Resolves with the staged database if the caller must migrate it. */
async function stageDatabase(
  cell: CellLayout,
  snapshot: StoredSnapshot,
  knownMigrations: string[],
  check?: Depth,
): Promise<string | undefined> {
  const path = join(cell.root, STAGED_DATABASE);
  if (pathExists(path)) return undefined;
  await extractDatabase(snapshot, path);
  if (check) assertIntact(path, DATABASE_FILE, check);
  const pending = withDatabase(path, (db) => pendingMigrations(db, knownMigrations));
  await adoptLivePaths(cell, snapshot, path);
  return pending.length > 0 ? path : undefined;
}

async function stageAuthDatabase({ root }: CellLayout, snapshot: StoredSnapshot, check: Depth) {
  const path = join(root, STAGED_AUTH_DATABASE);
  if (!snapshot.auth || pathExists(path)) return;
  await extractAuthDatabase(snapshot, path);
  assertIntact(path, AUTH_DATABASE_FILE, check);
  await syncPath(path);
}

export const SAFETY_DAMAGED = 'SNAPSHOT_DAMAGED';

/**
 * Makes a staged and migrated restore ready for its commit, and resolves with whether the Cell
 * is already as that would leave it.
 * @param keepSettings False where the live database is a stand-in that has no settings worth keeping.
 */
export async function finishStaging(
  { id, cell, folder, safety }: WholeRequest,
  staged: Uint8Array,
  keepSettings: boolean,
  progressHandle: ProgressHandle,
): Promise<boolean> {
  const { plan, keepsDatabase } = unpackStaged(staged);
  // The safety snapshot is about to be the only copy of what is replaced, so that much of it is read.
  const parts = plan.replaced.map(({ part, entry }) => ({ file: part, entries: [entry] }));
  const holders = holdersOf(await openSnapshot(safety.folder), parts);
  const { problems } = await verifyHashes(safety.folder, holders, new Progress(progressHandle));
  if (problems[0]) {
    const message = `Nothing was restored: its safety snapshot is damaged. ${problems[0].message}`;
    throw new CodedError('failed', SAFETY_DAMAGED, message);
  }
  if (!keepsDatabase) finishStagedDatabase(cell, id, keepSettings);
  return keepSettings && changesNothing(cell, await openSnapshot(folder), plan, keepsDatabase);
}

/** Clears up after a staged restore that did not commit. */
export function abandonRestore(cell: CellLayout, staged: Uint8Array): Promise<void> {
  return tidy(cell, unpackStaged(staged).plan, false);
}

function haveSameDatabase(snapshot: StoredSnapshot, live: StoredSnapshot): boolean {
  const identity = (of: StoredSnapshot) => databaseIdentity({ ...of, auth: null });
  return identity(snapshot) === identity(live);
}

const CATALOGUE_COLUMNS =
  'id, label, type, status, file_path, size_bytes, db_size_bytes, files_size_bytes, file_count, error, created_at';

/** `edit` sees the live database as `live`. */
function editStagedDatabase(cell: CellLayout, edit: (db: Database) => void): void {
  withDatabase(join(cell.root, STAGED_DATABASE), (db) => {
    // It is only ever read by this restore, so it need not survive a crash.
    db.exec('PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF; PRAGMA journal_mode = MEMORY');
    db.prepare('ATTACH ? AS live').run(cell.database);
    edit(db);
  });
}

/** Gives the staged database its marker, and what a restore must not roll back. */
function finishStagedDatabase(cell: CellLayout, restoreId: string, keepSettings: boolean): void {
  editStagedDatabase(cell, (db) => {
    carryOver(
      db,
      `DELETE FROM main.snapshots;
       INSERT INTO main.snapshots (${CATALOGUE_COLUMNS}) SELECT ${CATALOGUE_COLUMNS} FROM live.snapshots`,
    );
    writeMarker(db, restoreId);
    if (keepSettings) {
      carryOver(
        db,
        `DELETE FROM main.settings WHERE ${RELAYS_BACKUP_KEYS};
         INSERT INTO main.settings (key, value, updated_at) SELECT key, value, updated_at FROM live.settings WHERE ${RELAYS_BACKUP_KEYS}`,
      );
    }
    matchPageSize(db);
  });
}

/**
 * A restore gets as far as its commit beside running tasks only if it was told to cancel them. This
 * waits for the write lock, since a task may begin or end until then. It returns whether any runs.
 */
export function cancelRunningTasks(cell: CellLayout): boolean {
  if (runningTasks(cell).length === 0) return false;
  editStagedDatabase(cell, (db) => {
    carryOver(
      db,
      `UPDATE main.tasks SET status = 'cancelled', updated_at = unixepoch()
       WHERE id IN (SELECT t.id FROM live.tasks AS t WHERE t.status = 'running') AND status = 'running'`,
    );
  });
  return true;
}

/** A restore is the way back from a failed migration, so where the schemas do not fit, the saved rows stay. */
function carryOver(db: Database, sql: string): void {
  try {
    db.transaction(() => db.exec(sql))();
  } catch (error) {
    if (!isSchemaFault(error)) throw error;
  }
}

/** A database in WAL mode cannot take pages of another size. */
function matchPageSize(db: Database): void {
  const pageSize = (schema: string) => db.pragma(`${schema}.page_size`, { simple: true }) as number;
  if (pageSize('main') !== pageSize('live'))
    db.exec(`PRAGMA main.page_size = ${pageSize('live')}; VACUUM main`);
}

/** Each restore has the plugins loaded again, which is written there, so it differs after every one. */
const PLUGIN_LOG = 'logs/plugins.log';

/**
 * Whether the Cell is already as the staged restore would leave it. The cheap tests come first, and
 * in any doubt the answer is no: a restore also repairs what no comparison of rows shows.
 */
function changesNothing(
  cell: CellLayout,
  snapshot: StoredSnapshot,
  plan: RestorePlan,
  keepsDatabase: boolean,
): boolean {
  const isSame = (live: string, staged: string) => isSameDatabase(live, join(cell.root, staged));
  return (
    leavesFilesAlone(plan, PLUGIN_LOG) &&
    runningTasks(cell).length === 0 &&
    (keepsDatabase || isSame(cell.database, STAGED_DATABASE)) &&
    (snapshot.auth
      ? isSame(cell.authDatabase, STAGED_AUTH_DATABASE)
      : authDatabaseMoves(cell.root, snapshot).length === 0)
  );
}

function isSameDatabase(live: string, staged: string): boolean {
  try {
    const compare = (db: Database) =>
      schemaOf(db, 'main') === schemaOf(db, 'saved') && hasSameRows(db);
    if (!withSavedAttached(live, staged, compare)) return false;
    const { problems, warnings } = checkIntegrity(live, 'integrity');
    return problems.length + warnings.length === 0;
  } catch (error) {
    if (error instanceof CodedError || isSqliteError(error)) return false;
    throw error;
  }
}

function schemaOf(db: Database, schema: 'main' | 'saved'): string {
  const statements = db
    .prepare(
      `SELECT sql FROM ${schema}.sqlite_schema WHERE tbl_name <> 'relay_ops_restore' ORDER BY name`,
    )
    .pluck()
    .all();
  return JSON.stringify([db.pragma(`${schema}.user_version`), statements]);
}
