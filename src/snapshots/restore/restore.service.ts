import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { CodedError } from '../../engine/errors.js';
import type { Progress } from '../../engine/progress.js';
import { hasJournal } from '../../engine/restore/journal.js';
import { CellEvents } from '../../platform/cell-events.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { MIGRATION_NAMES } from '../../platform/database/data-source.js';
import { Task } from '../../platform/database/entities/task.entity.js';
import type * as Migration from '../../platform/database/migrate.js';
import { WriteGate } from '../../platform/database/write-gate.js';
import { EngineWorkers } from '../../platform/engine-workers.js';
import { OperationsService } from '../../platform/operations/operations.service.js';
import { Catalogue } from '../catalogue/catalogue.js';
import { SnapshotEngine } from '../snapshot-engine.js';
import { SnapshotRecorder } from '../snapshot-recorder.js';
import { VerificationService } from '../verification/verification.service.js';
import type { RestoreResultDto } from './restore.dto.js';
import { type RunningTask, tasksRunning, undoWarnings } from './running-tasks.js';

type Restored = Pick<RestoreResultDto, 'preRestoreSnapshotId' | 'warnings'>;

interface Source {
  id: string;
  folder: string;
}

@Injectable()
export class RestoreService {
  constructor(
    private readonly config: AppConfig,
    private readonly catalogue: Catalogue,
    private readonly engine: SnapshotEngine,
    private readonly recorder: SnapshotRecorder,
    private readonly verification: VerificationService,
    private readonly gate: WriteGate,
    private readonly events: CellEvents,
    private readonly operations: OperationsService,
    private readonly workers: EngineWorkers,
    @InjectRepository(Task) private readonly tasks: Repository<Task>,
  ) {}

  restore(id: string): Promise<Restored> {
    return this.engine.exclusively(async () => {
      await this.assertNoTaskRuns();
      return this.catalogue.using(id, (folder) =>
        this.operations.track('restore', id, (progress) => this.carryOut({ id, folder }, progress)),
      );
    });
  }

  private async carryOut(source: Source, progress: Progress): Promise<Restored> {
    const { cell } = this.config;
    try {
      const verifiedFiles = await this.prepare(source, progress);
      return await this.gate.closeFor('a restore is in progress', () =>
        this.replace(source, verifiedFiles, progress),
      );
    } catch (error) {
      // What cannot be removed now, the next restore or start removes.
      if (!hasJournal(cell))
        await this.engine.run('removeWorkDirectories', cell).catch(() => undefined);
      throw error;
    }
  }

  /** Everything that can refuse the snapshot happens here, while the Cell is still open and untouched. */
  private async prepare({ id, folder }: Source, progress: Progress): Promise<string[]> {
    const { problems, verifiedFiles, databaseToMigrate } = await this.engine.run(
      'prepareRestore',
      this.config.cell,
      folder,
      MIGRATION_NAMES,
      progress.handle,
    );
    if (problems[0]) {
      await this.verification.record(id, problems);
      throw new CodedError('invalid', problems[0].code, problems[0].message);
    }
    if (databaseToMigrate) {
      await this.workers.tasks<typeof Migration>('platform/database/migrate.js')(
        'migrateFile',
        databaseToMigrate,
      );
    }
    return verifiedFiles;
  }

  /** Runs behind the closed gate, so the safety snapshot holds every acknowledged write. */
  private async replace(
    { id, folder }: Source,
    verifiedFiles: string[],
    progress: Progress,
  ): Promise<Restored> {
    const { cell, snapshots } = this.config;
    await this.assertNoTaskRuns();
    const label = snapshots.rescue
      ? 'Before restore (files only; the database was damaged)'
      : 'Before restore';
    const safety = await this.recorder.take(
      { label, type: 'auto', safety: { restoring: id, verifiedFiles } },
      progress,
    );
    try {
      await this.engine.run(
        'applyRestore',
        { cell, folder, safety, keepSettings: !snapshots.rescue },
        progress.handle,
      );
    } catch (error) {
      // Half-swapped files must take no write, which settling them later could undo.
      if (hasJournal(cell))
        void this.gate.seal('a restore was interrupted; restart the server to settle it');
      throw error;
    }
    await this.events.announceReplaced('restore');
    // The restore is done, and must not be called a failure for want of a warning.
    const warnings = undoWarnings(await this.runningTasks().catch(() => []));
    return { preRestoreSnapshotId: safety.id, ...(warnings.length > 0 && { warnings }) };
  }

  private async assertNoTaskRuns(): Promise<void> {
    const running = await this.runningTasks();
    if (running.length > 0) throw tasksRunning(running);
  }

  private runningTasks(): Promise<RunningTask[]> {
    return this.tasks.find({ where: { status: 'running' }, select: { id: true, title: true } });
  }
}
