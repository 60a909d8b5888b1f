import { randomUUID } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { snapshotLease } from '../base/cell-locks.js';
import { CodedError, describeError } from '../base/errors.js';
import { makeDirectory } from '../base/io/durable.js';
import type { Progress } from '../base/progress.js';
import type { TaskRunner } from '../base/workers/worker-pool.js';
import { basesFor, type Purpose } from '../policy/copies.js';
import { BACKUP_JOB } from '../policy/verdict.js';
import type { SnapshotRequest } from './capture/create.js';
import { type Entry, toCopy } from './catalogue/entry.js';
import { LAST_SEQUENCE } from './catalogue/seed.js';
import type { Uses } from './context.js';
import { readRules } from './coverage.js';
import { idInFolderName, removeSnapshotFolder, snapshotFolderName } from './format/folders.js';
import type { Provenance } from './format/manifest.js';
import type * as SnapshotTasks from './tasks.js';

/** The state keeps the Cell's earlier paths, since rows from before a rename still name them. */
const SEEN_ROOTS = 'seen-roots';
const MAX_ROOTS = 20;

export interface SnapshotOrder extends Pick<
  SnapshotRequest,
  'label' | 'type' | 'safety' | 'rules' | 'repack'
> {
  id?: string;
  /** By default `safety` for the safety snapshot of a restore, and otherwise `backup`. */
  purpose?: Purpose;
  /** It is for an off-site copy that was asked for. */
  requested?: boolean;
  /** The folder of the only snapshot to share files with. The caller keeps it there. */
  base?: string;
}

/** A new snapshot shares files only with snapshots that this program wrote and can still open. */
const canBeShared = ({ name, contents, seen }: Entry) =>
  idInFolderName(name) && contents && !seen?.filesMissing && !seen?.unreadable;

/** Takes one snapshot, and keeps its entry in step. Its caller holds the snapshot lock. */
export class SnapshotMaker {
  private readonly run: TaskRunner<typeof SnapshotTasks>;

  constructor(
    private readonly context: Uses<
      | 'cell'
      | 'cellId'
      | 'workers'
      | 'settings'
      | 'state'
      | 'outcomes'
      | 'catalogue'
      | 'clock'
      | 'log'
      | 'assertDatabaseInPlace'
    >,
  ) {
    this.run = context.workers.tasks('engine/snapshots/tasks.js');
  }

  /** Every snapshot is an outcome of the backup, whoever asked for it. */
  take(order: SnapshotOrder, progress: Progress) {
    return this.context.outcomes.record(BACKUP_JOB, () => this.capture(order, progress));
  }

  private async capture(
    { id = randomUUID(), purpose: given, requested, base, ...order }: SnapshotOrder,
    progress: Progress,
  ) {
    const { cell, cellId, catalogue, assertDatabaseInPlace } = this.context;
    const earlier = await this.closeAbandoned();
    await makeDirectory(cell.snapshots, 0o700);

    const time = new Date(this.context.clock.now());
    const provenance = this.provenance(given ?? (order.safety ? 'safety' : 'backup'));
    if (requested) provenance.requested = true;
    const entry: Entry = {
      id,
      name: snapshotFolderName(time, id),
      sequence: provenance.sequence,
      createdAt: time.getTime(),
      label: order.label,
      type: order.type,
      purpose: provenance.purpose,
      requested: provenance.requested,
      status: 'in_progress',
    };
    const folder = join(cell.snapshots, entry.name);
    await catalogue.table.put(entry);
    // The numbers go on even if the folders go away, since those may come back.
    await Promise.all([
      this.context.state.set(LAST_SEQUENCE, entry.sequence),
      this.context.state.set(SEEN_ROOTS, provenance.roots),
    ]).catch((error: unknown) =>
      this.context.log.warn(`The sequence was not saved: ${describeError(error)}`),
    );
    try {
      assertDatabaseInPlace?.();
      // The folder is the truth: once it has its name the catalogue lists it, whatever becomes of the row.
      const { unsaved } = await this.withBases(earlier, (bases) =>
        this.run(
          'createSnapshot',
          {
            rules: readRules(this.context.settings),
            ...order,
            cell,
            cellId,
            id,
            time,
            provenance,
            bases: base ? [base] : bases,
          },
          progress.handle,
        ),
      );
      // This process would have read the new files through the old index of the log.
      assertDatabaseInPlace?.();
      return { id, folder, unsaved };
    } catch (error) {
      await removeSnapshotFolder(folder).catch(() => undefined);
      await catalogue.table.put({ ...entry, status: 'failed', error: describeError(error) });
      throw error;
    }
  }

  /** Says where the next snapshot stands in the Cell's history. */
  provenance(purpose: Purpose): Provenance {
    const { cell, settings, state } = this.context;
    const seen = state.get(SEEN_ROOTS, z.array(z.string())) ?? [];
    const roots = [...new Set([cell.root, realpathSync(cell.root), ...seen])].slice(0, MAX_ROOTS);
    return {
      sequence: this.nextSequence(),
      lineage: settings.lineage(),
      purpose,
      settings: settings.all(),
      roots,
    };
  }

  nextSequence(): number {
    const { catalogue, state } = this.context;
    const listed = catalogue.table.all()[0]?.sequence ?? 0;
    return Math.max(listed, state.get(LAST_SEQUENCE, z.int()) ?? 0) + 1;
  }

  /** Under the lock no snapshot is truly in progress. Resolves with all entries. */
  async closeAbandoned(): Promise<Entry[]> {
    const { catalogue, outcomes } = this.context;
    const entries = await catalogue.entries('newest');
    for (const entry of entries.filter(({ status }) => status === 'in_progress')) {
      const error = 'The process ended before the snapshot was complete.';
      await outcomes.recordFailure(
        BACKUP_JOB,
        new CodedError('failed', 'SNAPSHOT_ABANDONED', error),
      );
      await catalogue.table.put({ ...entry, status: 'failed', error });
    }
    return entries;
  }

  /** A base that is being deleted is done without. */
  private async withBases<T>(
    entries: Entry[],
    work: (folders: string[]) => Promise<T>,
  ): Promise<T> {
    const { cell, catalogue } = this.context;
    const leased = basesFor(entries.filter(canBeShared).map(toCopy)).flatMap(({ id, entry }) => {
      const release = snapshotLease(cell, id).tryAcquire('shared');
      return release ? [{ folder: catalogue.folderOf(entry), release }] : [];
    });
    try {
      return await work(leased.map(({ folder }) => folder));
    } finally {
      for (const { release } of leased) release();
    }
  }
}
