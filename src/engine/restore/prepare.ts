import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { CellLayout } from '../cell-layout.js';
import { makeDirectory, syncPath } from '../io/durable.js';
import { Progress, type ProgressHandle } from '../progress.js';
import { assertSound, extractDatabase } from '../format/extract-database.js';
import { readState } from '../format/snapshot-state.js';
import { asDamage, openSnapshot, type StoredSnapshot } from '../format/stored-snapshot.js';
import { type Verdict, verifyEntries, verifyHashes } from '../inspect/verify.js';
import { withDatabase } from '../sqlite/database-file.js';
import { pendingMigrations } from '../sqlite/schema.js';
import {
  DATABASE_WORK,
  removeWorkDirectories,
  STAGED_AUTH_DATABASE,
  STAGED_DATABASE,
} from './staging.js';

export interface PreparedRestore extends Verdict {
  /** The staged database, if the caller must migrate it before it is applied. */
  databaseToMigrate?: string;
}

/** Verifies the whole snapshot and stages its databases. The Cell's content is not touched. */
export async function prepareRestore(
  cell: CellLayout,
  folder: string,
  knownMigrations: string[],
  progressHandle: ProgressHandle,
): Promise<PreparedRestore> {
  const progress = new Progress(progressHandle);
  const snapshot = await openSnapshot(folder);
  await removeWorkDirectories(cell);
  await makeDirectory(join(cell.root, DATABASE_WORK), 0o700);

  // The database is hashed as it is staged, while the lanes hash the rest.
  const hashing = verifyHashes(
    { ...snapshot, database: { file: snapshot.database.file } },
    progress,
  );
  const staging = stageDatabases(cell, snapshot).then(() => verifyEntries(snapshot));
  const [, { status }] = await Promise.allSettled([hashing, staging]);
  let verdict = await hashing;
  // A hash that fails names the damaged file, which other snapshots may share.
  if (status === 'rejected')
    verdict = await verifyHashes(snapshot, progress, new Set(verdict.verifiedFiles));
  if (verdict.problems.length > 0) return verdict;
  const damage = await staging.catch(asDamage);
  if (damage) return { ...verdict, problems: [{ code: damage.code, message: damage.message }] };

  const staged = join(cell.root, STAGED_DATABASE);
  const pending = withDatabase(staged, (db) => pendingMigrations(db, knownMigrations));
  return { ...verdict, databaseToMigrate: pending.length > 0 ? staged : undefined };
}

async function stageDatabases({ root }: CellLayout, snapshot: StoredSnapshot): Promise<void> {
  const { folder, database, auth } = snapshot;
  // The full check takes several times as long, so it is kept for what a verification has faulted.
  const { verification } = await readState(folder);
  const depth = verification?.problems.length ? 'integrity' : 'quick';
  await extractDatabase(snapshot, join(root, STAGED_DATABASE));
  assertSound(join(root, STAGED_DATABASE), database.file, depth);
  if (!auth) return;
  const stagedAuth = join(root, STAGED_AUTH_DATABASE);
  await copyFile(join(folder, auth.file), stagedAuth);
  assertSound(stagedAuth, auth.file, depth);
  await syncPath(stagedAuth);
}
