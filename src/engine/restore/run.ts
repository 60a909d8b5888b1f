import type { CellLayout } from '../base/cell-layout.js';
import type { Clock } from '../base/clock.js';
import { hasCode } from '../base/errors.js';
import type { Log } from '../base/log.js';
import type { Progress } from '../base/progress.js';
import { type TaskRunner, WorkerPool } from '../base/workers/worker-pool.js';
import type { SnapshotRequest } from '../snapshots/capture/create.js';
import { Catalogue } from '../snapshots/catalogue/catalogue.js';
import type { SaveRules } from '../snapshots/format/rules.js';
import { openSnapshot } from '../snapshots/format/stored-snapshot.js';
import { runningTasks, undoWarnings } from '../snapshots/inspect/running-tasks.js';
import type { SnapshotOrder } from '../snapshots/maker.js';
import { Snapshots } from '../snapshots/snapshots.js';
import { Operations } from '../store/operations.js';
import { Settings } from '../store/settings.js';
import { StateStore } from '../store/state-store.js';
import type { RestoreHistory } from './history.js';
import { hasJournal } from './journal.js';
import type { Safety } from './staging.js';
import type * as RestoreTasks from './tasks.js';

type Extent = 'whole' | 'items';

/** What a restore needs of the program that has the Cell open. */
export interface Host {
  /** Refuses new writes, waits for those admitted, and runs `work` as the only writer. */
  pauseWrites<T>(reason: string, work: () => Promise<T>): Promise<T>;
  refuseWrites(reason: string): void;
  announceRestore(extent: Extent): Promise<void>;
  migrationNames: string[];
  migrate(database: string): Promise<void>;
  /** The Cell's database is an empty stand-in, because its own is damaged. */
  rescue: boolean;
}

/** What restores use of the open Cell. */
export interface RestoreContext {
  cell: CellLayout;
  workers: WorkerPool;
  operations: Operations;
  settings: Settings;
  state: StateStore;
  catalogue: Catalogue;
  snapshots: Snapshots;
  clock: Clock;
  log: Log;
}

/** What the safety snapshot must read afresh, and what it may trust. */
export type SafetyChecks = Omit<NonNullable<SnapshotRequest['safety']>, 'restoring' | 'covering'> &
  Pick<SnapshotOrder, 'base'>;

/** One restore under way, with the steps that are the same whether it is whole or in part. */
export class RestoreRun {
  readonly task: TaskRunner<typeof RestoreTasks>;

  constructor(
    readonly context: RestoreContext,
    readonly host: Host,
    private readonly history: RestoreHistory,
    readonly id: string,
    readonly source: { id: string; folder: string },
    readonly progress: Progress,
  ) {
    this.task = context.workers.tasks('engine/restore/tasks.js');
  }

  pausingWrites<T>(work: () => Promise<T>): Promise<T> {
    return this.host.pauseWrites('a restore is in progress', work);
  }

  /** Takes the snapshot that undoes this restore, and keeps it while `work` runs. */
  async withSafety(
    rules: SaveRules,
    { base, ...checks }: SafetyChecks,
    work: (safety: Safety & { id: string }) => Promise<void>,
  ): Promise<string> {
    const { snapshots } = this.context;
    const { rescue } = this.host;
    const label = rescue
      ? 'Before restore (files only; the database was damaged)'
      : 'Before restore';
    const { coveredDirs, coveredFiles } = await openSnapshot(this.source.folder);
    const covering = { coveredDirs, coveredFiles };
    const safety = await snapshots.maker.take(
      {
        label,
        type: 'auto',
        rules,
        base,
        safety: { restoring: this.source.id, covering, ...checks },
      },
      this.progress,
    );
    // The safety snapshot of a rescue holds an empty database, so it cannot serve as an undo.
    if (!rescue) await this.history.update(this.id, { preRestoreSnapshotId: safety.id });
    await snapshots.using(safety.id, () => work(safety));
    return safety.id;
  }

  /** For a restore that is refused, and whose safety snapshot is deleted. */
  forgetSafety(): Promise<void> {
    return this.history.update(this.id, { preRestoreSnapshotId: null });
  }

  /** Ends a restore that has found nothing to change, and leaves the earlier undo in force. */
  withdraw(): Promise<void> {
    return this.history.withdraw(this.id);
  }

  /** Runs the task that changes the Cell. Writes must be paused. */
  async swap(extent: Extent, task: () => Promise<void>): Promise<void> {
    try {
      await task();
    } catch (error) {
      const hasCommitted = hasCode(error, 'WORKER_STOPPED') && (await this.settle());
      // Half-swapped files must take no write, which settling them later could undo.
      if (hasJournal(this.context.cell))
        this.host.refuseWrites('a restore was interrupted; restart the server to settle it');
      if (!hasCommitted) throw error;
    }
    await this.host.announceRestore(extent);
  }

  /** A new worker ends what a dead one began, as a start after a crash would. It resolves with whether that had committed. */
  private async settle(): Promise<boolean> {
    const { task, context, id } = this;
    try {
      await task('settleRestore', context.cell);
    } catch {
      return false;
    }
    const hasCommitted = await task('hasCommitted', context.cell, id);
    if (hasCommitted) await task('removeWorkDirectories', context.cell).catch(() => undefined);
    return hasCommitted;
  }

  /** The restore is durable without the checkpoint, so neither the pause nor the answer waits for it. */
  checkpointLater(): void {
    this.context.operations.finishUnseen(this.task('checkpoint', this.context.cell));
  }

  undoWarnings(): string[] {
    try {
      return undoWarnings(runningTasks(this.context.cell));
    } catch {
      // The restore is done, and must not be called a failure for want of a warning.
      return [];
    }
  }
}
