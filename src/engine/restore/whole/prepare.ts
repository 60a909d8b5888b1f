import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import type { Database } from 'better-sqlite3';
import { type Entry, parentOf } from '../../base/archive/entry.js';
import { AUTH_DATABASE_FILE, type CellLayout, DATABASE_FILE } from '../../base/cell-layout.js';
import { allFinished } from '../../base/concurrency.js';
import { CodedError, codeOf } from '../../base/errors.js';
import { makeDirectory, syncPath } from '../../base/io/durable.js';
import { Progress, type ProgressHandle } from '../../base/progress.js';
import { withDatabase } from '../../base/sqlite/database-file.js';
import { checkIntegrity } from '../../base/sqlite/integrity.js';
import { isSchemaFault, pendingMigrations, RELAYS_BACKUP_KEYS } from '../../base/sqlite/schema.js';
import { withSavedAttached } from '../../base/sqlite/table-pair.js';
import {
  assertIntact,
  extractAuthDatabase,
  extractDatabase,
} from '../../snapshots/format/extract-database.js';
import { holdersOf, readIndex } from '../../snapshots/format/file-index.js';
import { readState } from '../../snapshots/format/folders.js';
import { selectEntries } from '../../snapshots/format/select-entries.js';
import {
  databaseFiles,
  databaseIdentity,
  indexFiles,
  openSnapshot,
  type StoredSnapshot,
} from '../../snapshots/format/stored-snapshot.js';
import { adoptLivePaths } from '../../snapshots/inspect/root-paths.js';
import { hasSameRows } from '../../snapshots/inspect/row-diff.js';
import { runningTasks } from '../../snapshots/inspect/running-tasks.js';
import { identityOf, verifyEntries, verifyHashes } from '../../snapshots/inspect/verify.js';
import {
  DATABASE_WORK,
  removeWorkDirectories,
  STAGED_AUTH_DATABASE,
  STAGED_DATABASE,
  writeMarker,
} from '../journal.js';
import {
  assertNothingInTheWay,
  holdsUncovered,
  leavesFilesAlone,
  planRestore,
  type RestorePlan,
} from '../plan.js';
import { authDatabaseMoves, draftJournal, type Safety, stage, tidy } from '../staging.js';

// These tasks do all of a whole restore that can be done while the Cell takes writes.

/**
 * Stages the snapshot's databases, and makes every check that can refuse it without a look at the
 * live files. Of the content of its files, nothing is read before it is known to be needed.
 */
export async function prepareRestore(
  cell: CellLayout,
  folder: string,
  knownMigrations: string[],
  progressHandle: ProgressHandle,
) {
  const snapshot = await openSnapshot(folder);
  await removeWorkDirectories(cell);
  await makeDirectory(join(cell.root, DATABASE_WORK), 0o700);

  const { problems } = await verifyHashes(
    folder,
    indexFiles(snapshot),
    new Progress(progressHandle),
  );
  if (problems[0]) throw new CodedError('invalid', problems[0].code, problems[0].message);
  const verifiedFiles = databaseFiles(snapshot).flatMap((file) => identityOf(folder, file) ?? []);
  await allFinished([stageDatabases(cell, snapshot), verifyEntries(snapshot)]);

  const database = join(cell.root, STAGED_DATABASE);
  const pending = withDatabase(database, (db) => pendingMigrations(db, knownMigrations));
  const hasNewPaths = await adoptLivePaths(cell, snapshot, database);
  return {
    verifiedFiles,
    databaseToMigrate: pending.length > 0 ? database : undefined,
    isRewritten: pending.length > 0 || hasNewPaths,
  };
}

async function stageDatabases({ root }: CellLayout, snapshot: StoredSnapshot): Promise<void> {
  await extractDatabase(snapshot, join(root, STAGED_DATABASE));
  const { verification } = await readState(snapshot.folder);
  // The full check takes several times as long, so it is kept for what a verification has faulted.
  const depth = verification?.problems.length ? 'integrity' : 'quick';
  // Where a verification has passed it, the hashes show that these are the same bytes.
  const hasPassed = verification?.problems.length === 0 && snapshot.manifest.version > 1;
  if (!hasPassed) assertIntact(join(root, STAGED_DATABASE), DATABASE_FILE, depth);
  if (!snapshot.auth) return;
  const stagedAuth = join(root, STAGED_AUTH_DATABASE);
  await extractAuthDatabase(snapshot, stagedAuth);
  assertIntact(stagedAuth, AUTH_DATABASE_FILE, depth);
  await syncPath(stagedAuth);
}

export interface WholeRequest {
  /** The restore's own id. */
  id: string;
  cell: CellLayout;
  folder: string;
  /** It covers all that the restored snapshot does. */
  safety: Safety;
  /** This is false where the live database is a stand-in that has no settings worth keeping. */
  keepSettings: boolean;
  /** The staged database has been migrated or given other paths, and is no longer the saved one. */
  isRewritten: boolean;
}

/** What staging has worked out, for the commit. */
interface Staged {
  plan: RestorePlan;
  /** The safety snapshot's entries for what is to be moved aside. */
  saved: Map<string, Entry>;
  /** The live database has the very pages of the saved one, and need not be written. */
  keepsDatabase: boolean;
}

/** It may list every file, so it passes through the event loop as bytes. */
export const unpackStaged = (bytes: Uint8Array) => deserialize(bytes) as Staged;

export const SAFETY_DAMAGED = 'SNAPSHOT_DAMAGED';

/**
 * Plans the way from the safety snapshot to the prepared one, and stages what that brings in. Run
 * again with a later safety snapshot, it stages only what is missing.
 */
export async function stageRestore(
  { id, cell, folder, safety, keepSettings, isRewritten }: WholeRequest,
  progressHandle: ProgressHandle,
): Promise<{ staged: Uint8Array; changesNothing: boolean }> {
  const progress = new Progress(progressHandle);
  const [snapshot, live] = [await openSnapshot(folder), await openSnapshot(safety.folder)];
  // What the safety snapshot could not read has no other copy, so it stays, and its folder with it.
  const holdingUnsaved = new Set(safety.unsaved.map(parentOf));
  const plan = await planRestore(readIndex(snapshot), readIndex(live), {
    covers: ({ path, type }) => snapshot.covers(path, type),
    mustStay: (path) => holdingUnsaved.has(path) || holdsUncovered(cell.root, snapshot, path),
  });
  assertNothingInTheWay(cell.root, snapshot, plan);
  const journal = draftJournal(id, cell.root, plan, authDatabaseMoves(cell.root, snapshot));
  const saved = await verifySaved(live, plan.outgoing, progress);

  try {
    await stage(cell, snapshot, { plan, journal }, safety, progress);
    finishStagedDatabase(cell, id, keepSettings);
    const keepsDatabase =
      !isRewritten && haveSameDatabase(snapshot, live) && runningTasks(cell).length === 0;
    return {
      staged: serialize({ plan, saved, keepsDatabase } satisfies Staged),
      changesNothing: keepSettings && changesNothing(cell, snapshot, plan, keepsDatabase),
    };
  } catch (error) {
    await tidy(cell, plan, false);
    throw error;
  }
}

/** Clears up after a staged restore that did not commit. */
export function abandonRestore(cell: CellLayout, staged: Uint8Array): Promise<void> {
  return tidy(cell, unpackStaged(staged).plan, false);
}

/**
 * Gives the safety snapshot's entries at and under `paths`. It is about to be their only copy, so
 * the stored files that hold them are read. One that fails is marked, and never shared again.
 */
async function verifySaved(
  safety: StoredSnapshot,
  paths: string[],
  progress: Progress,
): Promise<Map<string, Entry>> {
  const parts = await selectEntries(readIndex(safety), paths);
  const { problems } = await verifyHashes(safety.folder, holdersOf(safety, parts), progress);
  if (problems[0]) {
    const message = `Nothing was restored: its safety snapshot is damaged. ${problems[0].message}`;
    throw new CodedError('failed', SAFETY_DAMAGED, message);
  }
  return new Map(parts.flatMap(({ entries }) => entries.map((entry) => [entry.path, entry])));
}

function haveSameDatabase(snapshot: StoredSnapshot, live: StoredSnapshot): boolean {
  const identity = (of: StoredSnapshot) => databaseIdentity({ ...of, auth: null });
  return identity(snapshot) === identity(live);
}

const CATALOGUE_COLUMNS =
  'id, label, type, status, file_path, size_bytes, db_size_bytes, files_size_bytes, file_count, error, created_at';

/** Gives the staged database its marker, and what a restore must not roll back. */
function finishStagedDatabase(cell: CellLayout, restoreId: string, keepSettings: boolean): void {
  withDatabase(join(cell.root, STAGED_DATABASE), (db) => {
    // It is only ever read by this restore, so it need not survive a crash.
    db.exec('PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF; PRAGMA journal_mode = MEMORY');
    db.prepare('ATTACH ? AS live').run(cell.database);
    carryOver(
      db,
      `DELETE FROM main.snapshots;
       INSERT INTO main.snapshots (${CATALOGUE_COLUMNS}) SELECT ${CATALOGUE_COLUMNS} FROM live.snapshots`,
    );
    // A restore gets this far beside running tasks only if it was told to cancel them.
    carryOver(
      db,
      `UPDATE main.tasks SET status = 'cancelled', updated_at = unixepoch()
       WHERE id IN (SELECT t.id FROM live.tasks AS t WHERE t.status = 'running') AND status = 'running'`,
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
    if (error instanceof CodedError || codeOf(error)?.startsWith('SQLITE_')) return false;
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
