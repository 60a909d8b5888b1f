import { hasCode } from '../../base/errors.js';
import { readRules } from '../../snapshots/coverage.js';
import type { RestoreRun } from '../run.js';
import { ITEMS_CHANGED } from './conflicts.js';
import type { ItemReport, ItemRequest } from './items.js';

export interface ItemsResult extends ItemReport {
  success: true;
  dryRun: boolean;
  preRestoreSnapshotId: string | null;
  /** All was as the snapshot has it already, so nothing was done. */
  unchanged?: boolean;
}

type Pause = (work: () => Promise<void>) => Promise<void>;

/**
 * Writes pause only for the swap. If one has changed what is to be replaced, the safety snapshot
 * may lack it, and all is done again with writes paused throughout.
 */
export function restoreItems(run: RestoreRun, request: ItemRequest): Promise<ItemsResult> {
  return attempt(run, request, (swap) => run.pausingWrites(swap)).catch((error: unknown) => {
    if (!hasCode(error, ITEMS_CHANGED)) throw error;
    return run.pausingWrites(() => attempt(run, request, (swap) => swap()));
  });
}

async function attempt(run: RestoreRun, request: ItemRequest, pause: Pause): Promise<ItemsResult> {
  const { id, task, context, source, progress } = run;
  const { cell } = context;
  const { report, rules, replaced, changesNothing, ...plan } = await task(
    'planItems',
    cell,
    source.folder,
    request,
    readRules(context.settings),
  );
  if (changesNothing) {
    await task('removeWorkDirectories', cell);
    await run.withdraw();
    return { success: true, dryRun: false, preRestoreSnapshotId: null, unchanged: true, ...report };
  }
  const checks = { paths: replaced, database: plan.rows !== undefined };
  const preRestoreSnapshotId = await run.withSafety(rules, checks, async (safety) => {
    let committed = false;
    try {
      await task('stageItems', { id, cell, plan }, source.folder, safety, progress.handle);
      progress.begin('swapping');
      await pause(() => run.swap('items', () => task('swapItems', { id, cell, plan }, safety)));
      committed = true;
      run.checkpointLater();
    } finally {
      await task('tidy', cell, plan.files, committed).catch(() => undefined);
    }
  });
  const restoredTasks = report.tables.some(({ name }) => name === 'tasks');
  const warnings = [...report.warnings, ...(restoredTasks ? run.undoWarnings() : [])];
  return { success: true, dryRun: false, preRestoreSnapshotId, ...report, warnings };
}
