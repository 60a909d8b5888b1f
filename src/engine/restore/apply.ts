import { randomUUID } from 'node:crypto';
import { rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { parentOf } from '../archive/entry.js';
import type { CellLayout } from '../cell-layout.js';
import { CodedError, ignoring } from '../errors.js';
import { makeDirectory } from '../io/durable.js';
import { Progress, type ProgressHandle } from '../progress.js';
import { readIndex } from '../format/file-index.js';
import { openSnapshot } from '../format/stored-snapshot.js';
import { checkpoint, commitDatabase, finishStagedDatabase, hasCommitted } from './commit.js';
import { draftJournal } from './draft-journal.js';
import { applyAttributes, hasJournal, type Journal, settleRestore, swapFiles } from './journal.js';
import { planRestore, type RestorePlan } from './plan.js';
import { stageFiles } from './stage-files.js';
import { removeWorkDirectories } from './staging.js';

export interface RestoreRequest {
  cell: CellLayout;
  folder: string;
  /** The safety snapshot, taken since the last write, and what it could not read. */
  safety: { folder: string; unsaved: string[] };
  /** False where the live database is a stand-in that has no settings worth keeping. */
  keepSettings: boolean;
}

/**
 * Makes a prepared snapshot the live state. The caller holds the snapshot lock and has stopped all
 * writes. If this throws, the Cell is as it was, unless the code is `RESTORE_UNFINISHED`.
 */
export async function applyRestore(
  { cell, folder, safety, keepSettings }: RestoreRequest,
  progressHandle: ProgressHandle,
): Promise<void> {
  const progress = new Progress(progressHandle);
  const snapshot = await openSnapshot(folder);
  const plan = await planRestore(
    readIndex(snapshot),
    readIndex(await openSnapshot(safety.folder)),
    snapshot.coveredDirs,
  );
  const journal = draftJournal(randomUUID(), cell.root, snapshot, plan);
  assertNothingUnsavedIsLost(journal, safety.unsaved);

  let committed = false;
  try {
    for (const path of [...journal.workDirectories, ...topDirectories(plan.directories)])
      await makeDirectory(join(cell.root, path));
    await stageFiles(cell.root, snapshot, plan, progress);
    finishStagedDatabase(cell, journal.id, keepSettings);
    progress.begin('swapping');
    await swapAndCommit(cell, journal);
    committed = true;
  } finally {
    // The outcome is settled. What tidying leaves undone, the next restore or start does.
    await tidy(cell, plan, committed).catch(() => undefined);
  }
}

function assertNothingUnsavedIsLost({ moves }: Journal, unsaved: string[]): void {
  const leaving = new Set(moves.map(([from]) => from));
  const leaves = (path: string): boolean =>
    path !== '' && (leaving.has(path) || leaves(parentOf(path)));
  const atRisk = unsaved.find(leaves);
  if (atRisk) {
    throw new CodedError(
      'failed',
      'RESTORE_WOULD_LOSE_DATA',
      `The restore would remove ${atRisk}, which the safety snapshot could not read. Fix its name or permissions, or move it away.`,
    );
  }
}

/** Whatever fails, the database's marker decides the outcome, exactly as it does after a crash. */
async function swapAndCommit(cell: CellLayout, journal: Journal): Promise<void> {
  const attempt = swapFiles(cell, journal).then(() => commitDatabase(cell));
  await Promise.allSettled([attempt]);
  // A second try gets past a passing fault, which would otherwise cost a restart.
  await settleRestore(cell).catch(() => settleRestore(cell));
  await attempt.catch(async (error: unknown) => {
    if (!(await hasCommitted(cell, journal.id))) throw error;
  });
}

async function tidy(cell: CellLayout, plan: RestorePlan, committed: boolean): Promise<void> {
  if (hasJournal(cell)) return;
  await removeWorkDirectories(cell);
  if (committed) checkpoint(cell);

  const present = committed ? plan.directories : plan.liveDirectories;
  const tops = new Set([plan.directories, plan.liveDirectories].flatMap(topDirectories));
  for (const top of tops) {
    const entry = present.get(top);
    if (entry) applyAttributes(cell, [entry]);
    // A link or a mount point stays, emptied.
    else
      await rmdir(join(cell.root, top)).catch(ignoring('ENOENT', 'ENOTDIR', 'EBUSY', 'ENOTEMPTY'));
  }
}

function topDirectories(directories: RestorePlan['directories']): string[] {
  return [...directories.keys()].filter((path) => parentOf(path) === '');
}
