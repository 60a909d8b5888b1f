import { Injectable } from '@nestjs/common';
import { withSnapshotLock } from '../engine/cell-locks.js';
import { hasJournal } from '../engine/restore/journal.js';
import type * as SnapshotTasks from '../engine/snapshot-tasks.js';
import type { TaskRunner } from '../engine/workers/worker-pool.js';
import { AppConfig } from '../platform/config/app-config.js';
import { EngineWorkers } from '../platform/engine-workers.js';

/** This module's way to the engine. */
@Injectable()
export class SnapshotEngine {
  readonly run: TaskRunner<typeof SnapshotTasks>;

  constructor(
    private readonly config: AppConfig,
    workers: EngineWorkers,
  ) {
    this.run = workers.tasks('engine/snapshot-tasks.js');
  }

  /** Runs `work` as the only snapshot operation of any process, on a Cell that is in one piece. */
  exclusively<T>(work: () => Promise<T>): Promise<T> {
    const { cell } = this.config;
    return withSnapshotLock(cell, async () => {
      if (hasJournal(cell)) await this.run('settleRestore', cell);
      return work();
    });
  }
}
