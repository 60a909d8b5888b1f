import { CodedError } from '../errors.js';
import type { Progress } from '../progress.js';
import { hasJournal } from '../restore/journal.js';
import type * as SnapshotTasks from '../snapshot-tasks.js';
import type { TaskRunner } from '../workers/worker-pool.js';
import type { Core } from './core.js';
import { runningTasks, tasksRunning, undoWarnings } from './running-tasks.js';

/** What a restore needs of the program that has the Cell open. */
export interface Host {
  /** Refuses new writes, waits for those admitted, and runs `work` as the only writer. */
  pauseWrites<T>(reason: string, work: () => Promise<T>): Promise<T>;
  refuseWrites(reason: string): void;
  announceRestore(): Promise<void>;
  migrationNames: string[];
  migrate(database: string): Promise<void>;
  /** The Cell's database is an empty stand-in, because its own is damaged. */
  rescue: boolean;
}

export const RESTORE_MESSAGE =
  'Restore complete. Please restart the server to load the restored database.';

export interface RestoreResult {
  success: true;
  requiresRestart: boolean;
  applied: boolean;
  preRestoreSnapshotId: string;
  message: string;
  warnings?: string[];
}

interface Source {
  id: string;
  folder: string;
}

/** Makes a snapshot the live state. */
export class Restores {
  private readonly run: TaskRunner<typeof SnapshotTasks>;

  constructor(
    private readonly core: Core,
    private readonly host: Host,
  ) {
    this.run = core.workers.tasks('engine/snapshot-tasks.js');
  }

  restore(id: string): Promise<RestoreResult> {
    const { snapshots, operations } = this.core;
    return snapshots.exclusively(async () => {
      this.assertNoTaskRuns();
      return snapshots.using(id, (folder) =>
        operations.track('restore', id, (progress) => this.carryOut({ id, folder }, progress)),
      );
    });
  }

  private async carryOut(source: Source, progress: Progress): Promise<RestoreResult> {
    const { cell } = this.core;
    try {
      const verifiedFiles = await this.prepare(source, progress);
      return await this.host.pauseWrites('a restore is in progress', () =>
        this.replace(source, verifiedFiles, progress),
      );
    } catch (error) {
      // What cannot be removed now, the next restore or start removes.
      if (!hasJournal(cell)) await this.run('removeWorkDirectories', cell).catch(() => undefined);
      throw error;
    }
  }

  /** Everything that can refuse the snapshot happens here, while the Cell is still open and untouched. */
  private async prepare({ id, folder }: Source, progress: Progress): Promise<string[]> {
    const { problems, verifiedFiles, databaseToMigrate } = await this.run(
      'prepareRestore',
      this.core.cell,
      folder,
      this.host.migrationNames,
      progress.handle,
    );
    if (problems[0]) {
      await this.core.snapshots.checks.record(id, problems);
      throw new CodedError('invalid', problems[0].code, problems[0].message);
    }
    if (databaseToMigrate) await this.host.migrate(databaseToMigrate);
    return verifiedFiles;
  }

  /** Runs while writes are paused, so the safety snapshot holds every acknowledged write. */
  private async replace(
    { id, folder }: Source,
    verifiedFiles: string[],
    progress: Progress,
  ): Promise<RestoreResult> {
    const { cell, snapshots } = this.core;
    const { rescue } = this.host;
    this.assertNoTaskRuns();
    const label = rescue
      ? 'Before restore (files only; the database was damaged)'
      : 'Before restore';
    const safety = await snapshots.maker.take(
      { label, type: 'auto', safety: { restoring: id, verifiedFiles } },
      progress,
    );
    try {
      await snapshots.using(safety.id, () =>
        this.run('applyRestore', { cell, folder, safety, keepSettings: !rescue }, progress.handle),
      );
    } catch (error) {
      // Half-swapped files must take no write, which settling them later could undo.
      if (hasJournal(cell))
        this.host.refuseWrites('a restore was interrupted; restart the server to settle it');
      throw error;
    }
    await this.host.announceRestore();
    const warnings = this.warningsAfter();
    return {
      success: true,
      requiresRestart: true,
      applied: true,
      preRestoreSnapshotId: safety.id,
      message: RESTORE_MESSAGE,
      ...(warnings.length > 0 && { warnings }),
    };
  }

  private warningsAfter(): string[] {
    try {
      return undoWarnings(runningTasks(this.core.cell));
    } catch {
      // The restore is done, and must not be called a failure for want of a warning.
      return [];
    }
  }

  private assertNoTaskRuns(): void {
    const running = runningTasks(this.core.cell);
    if (running.length > 0) throw tasksRunning(running);
  }
}
