import { randomUUID } from 'node:crypto';
import { Injectable, Logger, type OnModuleInit } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { within } from '../engine/base/archive/entry.js';
import { CodedError } from '../engine/base/errors.js';
import type { Progress } from '../engine/base/progress.js';
import { tableNames } from '../engine/base/sqlite/schema.js';
import { Coverage, Snapshots } from '../engine/snapshots/index.js';
import { Operations } from '../engine/store/index.js';
import { CellEvents } from '../platform/cell-events.js';
import { AppConfig } from '../platform/config/app-config.js';
import { rawConnection } from '../platform/database/migrate.js';
import { WriteGate } from '../platform/database/write-gate.js';
import { EngineWorkers } from '../platform/engine-workers.js';
import { ExtractionService } from '../uploads/extraction/extraction.service.js';
import {
  type ClearResultDto,
  MAX_NAMED_LEFTOVERS,
  type SeedResultDto,
  type WipeRequestDto,
} from './data.dto.js';
import type * as SeedTasks from './seed/seed.tasks.js';
import { DISCARDED_TABLE, type Leftover, WIPED_DIRS } from './wipe.tasks.js';
import type * as WipeTasks from './wipe.tasks.js';

const ASKED_FOR = { type: 'manual', purpose: 'backup' } as const;
const UNASKED = { type: 'auto', purpose: 'safety' } as const;

/** The snapshot before a clear or a seed must hold all that they remove, even excluded files. */
@Injectable()
export class WipeSnapshot {
  constructor(
    private readonly snapshots: Snapshots,
    private readonly coverage: Coverage,
    private readonly operations: Operations,
  ) {}

  /**
   * The caller holds the snapshot lock and has paused writes. Resolves with the id. One that was not
   * asked for is kept like the safety snapshot of a restore, so that a Cell which is seeded for each
   * test run does not fill its disk.
   */
  async take(label: string, isAskedFor: boolean): Promise<string> {
    const id = randomUUID();
    const { include, exclude } = this.coverage.rules();
    const spared =
      exclude.length > 0 ? WIPED_DIRS.flatMap((name) => [`!/${name}`, `!/${name}/**`]) : [];
    const rules = { include, exclude: [...exclude, ...spared] };
    const safety = { paths: WIPED_DIRS };
    const kind = isAskedFor ? ASKED_FOR : UNASKED;
    const { unsaved } = await this.operations.track('snapshot', id, (progress) =>
      this.snapshots.maker.take({ id, label, ...kind, rules, safety }, progress),
    );
    const atRisk = unsaved.find(within(WIPED_DIRS));
    if (atRisk === undefined) return id;
    throw new CodedError(
      'failed',
      'SNAPSHOT_INCOMPLETE',
      `Nothing was removed: the snapshot could not read ${atRisk}. Fix its name or permissions, stop what keeps rewriting it, move it away, or send snapshotFirst: false.`,
    );
  }
}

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
    private readonly snapshots: Snapshots,
    private readonly wipeSnapshot: WipeSnapshot,
    private readonly operations: Operations,
    workers: EngineWorkers,
  ) {
    this.wipeTask = workers.tasks<typeof WipeTasks>('data/wipe.tasks.js');
    this.seedTask = workers.tasks<typeof SeedTasks>('data/seed/seed.tasks.js');
  }

  /** Finishes a seed or a clear that was killed. Files that remain are no reason not to start. */
  async onModuleInit(): Promise<void> {
    if (this.config.role !== 'server') return;
    await this.removeDiscardedFiles().catch((error: unknown) => this.logger.error(error));
  }

  async clear(request: WipeRequestDto): Promise<Omit<ClearResultDto, 'success'>> {
    const { outcome, ...rest } = await this.replaceContent('clear', request, () =>
      this.wipeTask('clearCell', this.config.cell),
    );
    return { deleted: outcome, ...rest };
  }

  async seed(request: WipeRequestDto): Promise<Omit<SeedResultDto, 'success'>> {
    const { outcome, ...rest } = await this.replaceContent('seed', request, () =>
      this.seedTask('seedCell', this.config.cell),
    );
    await this.extraction.idleOrOverdue();
    return { seeded: outcome, ...rest };
  }

  /** With the gate closed, `commit` is free to write from a worker, on a connection of its own. */
  private replaceContent<T>(
    cause: 'clear' | 'seed',
    { snapshotFirst }: WipeRequestDto,
    commit: () => Promise<T>,
  ): Promise<{ outcome: T; notRemoved?: Leftover[]; snapshotId?: string }> {
    const replace = (progress: Progress) =>
      this.gate.closeFor(`a ${cause} is in progress`, async () => {
        const snapshotId =
          snapshotFirst === false
            ? undefined
            : await this.wipeSnapshot.take(`Before ${cause}`, snapshotFirst === true);
        progress.begin('swapping');
        let outcome: T;
        let left: Leftover[];
        try {
          outcome = await commit();
          await this.snapshots.losses.excuseAll();
          await this.events.announceReplaced(cause);
        } finally {
          left = await this.removeDiscardedFiles();
        }
        return { outcome, notRemoved: left.length > 0 ? left : undefined, snapshotId };
      });
    return this.snapshots.exclusively(() => this.operations.track(cause, null, replace));
  }

  private async removeDiscardedFiles(): Promise<Leftover[]> {
    if (!tableNames(rawConnection(this.database)).includes(DISCARDED_TABLE)) return [];
    const left = await this.wipeTask('removeDiscardedFiles', this.config.cell);
    const named = left.slice(0, MAX_NAMED_LEFTOVERS);
    if (left.length > 0) {
      const causes = named.map(({ error }) => error).join('; ');
      this.logger.warn(`Discarded files that were not removed (${left.length}): ${causes}`);
    }
    return named;
  }
}
