import { Injectable, Logger, type OnModuleInit } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { withSnapshotLock } from '../engine/cell-locks.js';
import { tableNames } from '../engine/sqlite/schema.js';
import { CellEvents } from '../platform/cell-events.js';
import { AppConfig } from '../platform/config/app-config.js';
import { rawConnection } from '../platform/database/migrate.js';
import { WriteGate } from '../platform/database/write-gate.js';
import { EngineWorkers } from '../platform/engine-workers.js';
import { ExtractionService } from '../uploads/extraction/extraction.service.js';
import type { SeededDto } from './data.dto.js';
import type * as SeedTasks from './seed/seed.tasks.js';
import { DISCARDED_TABLE } from './wipe/discarded-files.js';
import type { Counts } from './wipe/empty-tables.js';
import type * as WipeTasks from './wipe/wipe.tasks.js';

@Injectable()
export class DataService implements OnModuleInit {
  private readonly logger = new Logger(DataService.name);
  private readonly wipeTask;
  private readonly seedTask;

  constructor(
    private readonly config: AppConfig,
    private readonly database: DataSource,
    private readonly gate: WriteGate,
    private readonly events: CellEvents,
    private readonly extraction: ExtractionService,
    workers: EngineWorkers,
  ) {
    this.wipeTask = workers.tasks<typeof WipeTasks>('data/wipe/wipe.tasks.js');
    this.seedTask = workers.tasks<typeof SeedTasks>('data/seed/seed.tasks.js');
  }

  /** Finishes a seed or a clear that was killed. Files that remain are no reason not to start. */
  async onModuleInit(): Promise<void> {
    if (this.config.role !== 'server') return;
    await this.removeDiscardedFiles().catch((error: unknown) => this.logger.error(error));
  }

  clear(): Promise<Counts> {
    return this.replaceContent('clear', () => this.wipeTask('clearCell', this.config.cell));
  }

  async seed(): Promise<SeededDto> {
    const seeded = await this.replaceContent('seed', () =>
      this.seedTask('seedCell', this.config.cell),
    );
    await this.extraction.idleOrOverdue();
    return seeded;
  }

  /** With the gate closed, `commit` is free to write from a worker, on a connection of its own. */
  private replaceContent<T>(cause: 'clear' | 'seed', commit: () => Promise<T>): Promise<T> {
    return withSnapshotLock(this.config.cell, () =>
      this.gate.closeFor(`a ${cause} is in progress`, async () => {
        try {
          const outcome = await commit();
          await this.events.announceReplaced(cause);
          return outcome;
        } finally {
          await this.removeDiscardedFiles();
        }
      }),
    );
  }

  private async removeDiscardedFiles(): Promise<void> {
    if (tableNames(rawConnection(this.database)).includes(DISCARDED_TABLE)) {
      await this.wipeTask('removeDiscardedFiles', this.config.cell);
    }
  }
}
