import type { CellLayout } from '../../base/cell-layout.js';
import { CodedError, describeError, hasCode, ignoring, messageOf } from '../../base/errors.js';
import { MIGRATION_FAILED } from '../../base/sqlite/schema.js';
import { readRules } from '../../snapshots/coverage.js';
import { openSnapshot } from '../../snapshots/format/stored-snapshot.js';
import { PREVIEW_OUTDATED } from '../../snapshots/inspect/preview-token.js';
import {
  type RunningTask,
  runningTasks,
  tasksRunning,
} from '../../snapshots/inspect/running-tasks.js';
import { safetyRules } from '../plan.js';
import type { RestoreRun, SafetyChecks } from '../run.js';
import type { Safety } from '../staging.js';
import {
  CELL_CHANGED,
  cellChanged,
  holdingWriteLock,
  type LockHandover,
  watchingCommits,
} from './other-writers.js';
import { SAFETY_DAMAGED, type WholeRequest } from './prepare.js';

export const RESTORE_MESSAGE =
  'Restore complete. Please restart the server to load the restored database.';

export interface RestoreResult {
  success: true;
  requiresRestart: boolean;
  applied: boolean;
  /** The Cell was as the snapshot has it already. */
  unchanged?: boolean;
  preRestoreSnapshotId: string;
  message: string;
  cancelledTasks?: RunningTask[];
  warnings?: string[];
}

export interface WholeOptions {
  cancelTasks?: boolean;
  /** The token of the preview that was agreed to. */
  previewToken?: string;
}

/** The tasks that a restore would cancel. Throws if there are any, and it may not. */
export function tasksToCancel(cell: CellLayout, mayCancel: boolean): RunningTask[] {
  const running = runningTasks(cell);
  if (running.length > 0 && !mayCancel) throw tasksRunning(running);
  return running;
}

/**
 * Nearly all of a whole restore happens while the Cell takes writes: it takes a safety snapshot that
 * hashes every live file, and stages what differs from that. Then writes pause. If there were none
 * since that snapshot began, only the swap and the commit are left. Otherwise it first catches up: a
 * second safety snapshot takes the place of the first, and only what has changed is read and staged.
 */
export class WholeRestore {
  private readonly warnings: string[] = [];
  private readonly safeties: string[] = [];
  /** The first staging knows the Cell as it was before any work directory was made. */
  private firstStaged?: Uint8Array;
  private committed = false;
  private cancelledTasks: RunningTask[] = [];

  constructor(
    private readonly run: RestoreRun,
    private readonly options: WholeOptions,
  ) {}

  async carryOut(): Promise<RestoreResult> {
    const { run, warnings } = this;
    try {
      await run.task('removeWorkDirectories', run.context.cell);
      await watchingCommits(run.context.cell.database, (sawCommit) =>
        this.withSafety({ hashesAll: true }, (early) => this.replace(early, sawCommit)),
      );
    } catch (error) {
      await this.clearUp(error);
      throw error;
    }
    await this.clearUp();
    if (!this.committed) await run.withdraw();
    warnings.push(...run.undoWarnings());
    return {
      success: true,
      requiresRestart: true,
      applied: true,
      ...(!this.committed && { unchanged: true }),
      preRestoreSnapshotId: this.safeties.at(-1) ?? '',
      message: RESTORE_MESSAGE,
      ...(this.options.cancelTasks && { cancelledTasks: this.cancelledTasks }),
      ...(warnings.length > 0 && { warnings }),
    };
  }

  private async replace(early: TimedSafety, sawCommit: () => boolean): Promise<void> {
    const plan = await this.stage(early).catch(ignoring(SAFETY_DAMAGED));
    if (plan?.changesNothing) return;
    const applyEarly = async (handover: LockHandover) => {
      if (!plan || sawCommit()) throw cellChanged('the database');
      await this.apply(early, plan.staged, handover, true);
    };
    // No program commits from here, so this safety snapshot holds every acknowledged write.
    const catchUp = (handover: LockHandover) =>
      this.withSafety({ database: false, base: early.folder }, async (late) => {
        const { staged, changesNothing } = await this.stage(late);
        if (!changesNothing) await this.apply(late, staged, handover, false);
      });
    const orCatchUp = (error: unknown) => {
      if (!hasCode(error, CELL_CHANGED, SAFETY_DAMAGED)) throw error;
      return this.asOnlyWriter(catchUp);
    };
    // One write by another program during the catch-up may be chance, so it costs only another.
    await this.run.pausingWrites(() =>
      this.asOnlyWriter(applyEarly).catch(orCatchUp).catch(orCatchUp),
    );
  }

  private asOnlyWriter(work: (handover: LockHandover) => Promise<void>): Promise<void> {
    const { cell } = this.run.context;
    return holdingWriteLock(cell.database, (handover) => {
      this.cancelledTasks = tasksToCancel(cell, this.options.cancelTasks ?? false);
      return work(handover);
    });
  }

  /** No path is named as at stake, since only the plan tells which are. Staging reads their stored copies. */
  private async withSafety(
    checks: SafetyChecks,
    work: (safety: TimedSafety) => Promise<void>,
  ): Promise<void> {
    const { context, source } = this.run;
    const rules = safetyRules(
      readRules(context.settings),
      (await openSnapshot(source.folder)).rules,
    );
    const sinceMs = Date.now();
    await this.run.withSafety(rules, { ...checks, paths: [] }, (safety) => {
      this.safeties.push(safety.id);
      return work({ ...safety, sinceMs });
    });
  }

  private async stage(safety: Safety) {
    const { task, context, host, source, progress } = this.run;
    const { previewToken } = this.options;
    if (previewToken !== undefined)
      await task('assertPreviewHolds', { cell: context.cell, folder: source.folder }, previewToken);
    const request = this.request(safety);
    const { staged, databaseToMigrate } = await task(
      'stageRestore',
      request,
      host.migrationNames,
      progress.handle,
    );
    this.firstStaged ??= staged;
    try {
      if (databaseToMigrate) await host.migrate(databaseToMigrate);
    } catch (error) {
      // It may be the safety snapshot of a failed migration, and an undo must work too.
      if (!hasCode(error, MIGRATION_FAILED)) throw error;
      this.warnings.push(`${messageOf(error)} It is restored as it was saved.`);
    }
    const changesNothing = await task(
      'finishStaging',
      request,
      staged,
      !host.rescue,
      progress.handle,
    );
    return { staged, changesNothing };
  }

  private async apply(
    safety: TimedSafety,
    staged: Uint8Array,
    handover: LockHandover,
    isEarly: boolean,
  ) {
    const { run } = this;
    const commit = { ...this.request(safety), sinceMs: safety.sinceMs, staged, handover, isEarly };
    run.progress.begin('swapping');
    await run.swap('whole', async () => {
      this.warnings.push(...(await run.task('applyRestore', commit)));
    });
    this.committed = true;
    this.warnings.unshift(...safety.unsaved.slice(0, MAX_NAMED).map(staysUnsaved));
    run.checkpointLater();
  }

  private request(safety: Safety): WholeRequest {
    const { id, context, source } = this.run;
    return { id, cell: context.cell, folder: source.folder, safety };
  }

  /** The outcome is settled, so nothing that fails here changes it. */
  private async clearUp(failure?: unknown): Promise<void> {
    const { task, context, source } = this.run;
    const { cell, snapshots, log } = context;
    const warn = (error: unknown) => log.warn(`After a restore: ${describeError(error)}`);
    if (!this.committed && this.firstStaged)
      await task('abandonRestore', cell, this.firstStaged).catch(warn);
    // A refusal leaves no safety snapshot behind, which might share the damage.
    const isInvalid = failure instanceof CodedError && failure.kind === 'invalid';
    const isRefused = isInvalid || hasCode(failure, PREVIEW_OUTDATED);
    if (isRefused) await this.run.forgetSafety().catch(warn);
    for (const id of this.safeties.slice(0, isRefused ? undefined : -1))
      await snapshots.delete(id).catch(warn);
    // A verification names the damaged files, and tells every snapshot that shares them.
    if (isInvalid && !failure.code.endsWith('_UNSUPPORTED'))
      await snapshots.verify(source.id).catch(warn);
  }
}

interface TimedSafety extends Safety {
  /** When it was begun. */
  sinceMs: number;
}

const MAX_NAMED = 20;

const staysUnsaved = (path: string) =>
  `${path} stays as it is, since the safety snapshot could not save it.`;
