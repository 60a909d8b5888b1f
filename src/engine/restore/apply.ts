import type { CellLayout } from '../cell-layout.js';
import { readIndex } from '../format/file-index.js';
import { openSnapshot } from '../format/stored-snapshot.js';
import { Progress, type ProgressHandle } from '../progress.js';
import { checkpoint, commitDatabase, finishStagedDatabase } from './commit.js';
import { authDatabaseMoves, draftJournal } from './draft-journal.js';
import { planRestore } from './plan.js';
import { type Safety, stage, swapAndCommit, tidy } from './swap.js';
import { assertNothingInTheWay, holdsUncovered } from './uncovered.js';

export interface RestoreRequest {
  /** Of this restore. */
  id: string;
  cell: CellLayout;
  folder: string;
  /** Taken since the last write, and covering all that the restored snapshot does. */
  safety: Safety;
  /** False where the live database is a stand-in that has no settings worth keeping. */
  keepSettings: boolean;
}

/**
 * Makes a prepared snapshot the live state. The caller holds the snapshot lock and has stopped all
 * writes. If this throws, the Cell is as it was, unless the code is `RESTORE_UNFINISHED`.
 */
export async function applyRestore(
  { id, cell, folder, safety, keepSettings }: RestoreRequest,
  progressHandle: ProgressHandle,
): Promise<void> {
  const progress = new Progress(progressHandle);
  const snapshot = await openSnapshot(folder);
  const plan = await planRestore(
    readIndex(snapshot),
    readIndex(await openSnapshot(safety.folder)),
    {
      covers: ({ path, type }) => snapshot.covers(path, type),
      mustStay: (path) => holdsUncovered(cell.root, snapshot, path),
    },
  );
  assertNothingInTheWay(cell.root, snapshot, plan);
  const journal = draftJournal(id, cell.root, plan, authDatabaseMoves(cell.root, snapshot));

  let committed = false;
  try {
    await stage(cell, snapshot, { plan, journal }, safety, progress);
    finishStagedDatabase(cell, id, keepSettings);
    progress.begin('swapping');
    await swapAndCommit(cell, journal, () => commitDatabase(cell));
    committed = true;
  } finally {
    await tidy(cell, plan, committed);
  }
  checkpoint(cell, 'TRUNCATE');
}
