import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { CellLayout } from '../cell-layout.js';
import { makeDirectory, syncPath } from '../io/durable.js';
import { Progress, type ProgressHandle } from '../progress.js';
import { assertSound, extractDatabase } from '../snapshot/extract-database.js';
import { asDamage, openSnapshot, type StoredSnapshot } from '../snapshot/stored-snapshot.js';
import { type Verdict, verifyEntries, verifyHashes } from '../snapshot/verify.js';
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
  progress: ProgressHandle,
): Promise<PreparedRestore> {
  const snapshot = await openSnapshot(folder);
  await removeWorkDirectories(cell);
  await makeDirectory(join(cell.root, DATABASE_WORK), 0o700);

  // Staging runs while the lanes hash, but its failure counts only if the hashes do not explain it.
  const hashing = verifyHashes(snapshot, new Progress(progress));
  const staging = stageDatabases(cell, snapshot).then(() => verifyEntries(snapshot));
  await Promise.allSettled([hashing, staging]);
  const verdict = await hashing;
  if (verdict.problems.length > 0) return verdict;
  const damage = await staging.catch(asDamage);
  if (damage) return { ...verdict, problems: [{ code: damage.code, message: damage.message }] };

  const staged = join(cell.root, STAGED_DATABASE);
  const pending = withDatabase(staged, (db) => pendingMigrations(db, knownMigrations));
  return { ...verdict, databaseToMigrate: pending.length > 0 ? staged : undefined };
}

async function stageDatabases({ root }: CellLayout, snapshot: StoredSnapshot): Promise<void> {
  const { folder, database, auth } = snapshot;
  await extractDatabase(snapshot, join(root, STAGED_DATABASE));
  assertSound(join(root, STAGED_DATABASE), database.file, 'quick');
  if (!auth) return;
  const stagedAuth = join(root, STAGED_AUTH_DATABASE);
  await copyFile(join(folder, auth.file), stagedAuth);
  assertSound(stagedAuth, auth.file, 'quick');
  await syncPath(stagedAuth);
}
