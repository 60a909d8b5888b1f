import { cellLayout, liesInCell } from '../base/cell-layout.js';
import { CodedError, ignoring } from '../base/errors.js';
import type { ProgressHandle } from '../base/progress.js';
import type { TaskRunner } from '../base/workers/worker-pool.js';
import type { SnapshotDiff } from '../snapshots/inspect/diff.js';
import type * as InspectTasks from '../snapshots/inspect/tasks.js';
import { checkedRootAs } from '../snapshots/inspect/root-paths.js';
import { momentNamed, type Moments } from '../snapshots/reader.js';
import type { ItemRequest, Items, TakeBack } from './changes/items.js';
import { type ItemsResult, restoreItems } from './changes/restore.js';
import { type RestoreList, type RestoreOutcome, RestoreHistory } from './history.js';
import { hasJournal } from './journal.js';
import type { Cloned } from './new-cell/clone.js';
import type { Extracted, ExtractRequest } from './new-cell/extract.js';
import { assertVacant } from './new-cell/fill-target.js';
import { type Host, type RestoreContext, RestoreRun } from './run.js';
import type * as RestoreTasks from './tasks.js';
import {
  type RestoreResult,
  WholeRestore,
  tasksToCancel,
  type WholeOptions,
} from './whole/restore.js';

/** A snapshot or a moment that is restored from. A moment's id is its time. */
interface Source {
  id: string;
  label: string;
  time: Date;
  folder: string;
}

interface DryRun {
  dryRun?: boolean;
  /** The token of the dry run that was agreed to. */
  previewToken?: string;
}

interface Revert extends Omit<TakeBack, 'until'>, DryRun {
  /** Each is a snapshot's id, or a time that the timeline covers. */
  from: string;
  to: string;
}

type Undo = Pick<TakeBack, 'conflicts'> & DryRun;

const invalid = (message: string) => new CodedError('invalid', 'VALIDATION_FAILED', message);

/**
 * Makes a snapshot the live state (`whole/`), brings back some of its files and rows (`changes/`),
 * or writes it into a new folder (`new-cell/`). The first two have these steps in common:
 *
 * - Check the snapshot, and take a safety snapshot, which is the undo (`run.ts`).
 * - Work out the least that has to change (`plan.ts`).
 * - Write the new files beside the live ones (`staging.ts`).
 * - With writes paused, swap the files and commit the rows as one step (`journal.ts`).
 */
export class Restores {
  private readonly task: TaskRunner<typeof RestoreTasks>;
  private readonly history: RestoreHistory;

  constructor(
    private readonly context: RestoreContext,
    private readonly host: Host,
    private readonly moments: Moments,
  ) {
    this.task = context.workers.tasks('engine/restore/tasks.js');
    this.history = new RestoreHistory(context);
  }

  restore(id: string, options: WholeOptions = {}): Promise<RestoreResult> {
    return this.context.snapshots.exclusively(async () => {
      tasksToCancel(this.context.cell, options.cancelTasks ?? false);
      const result = await this.usingSnapshot(id, (source) =>
        this.carryOut(source, 'whole', (run) => new WholeRestore(run, options).carryOut()),
      );
      await this.context.snapshots.losses.noteRestore(id);
      return result.unchanged ? this.asRepeated(id, result) : result;
    });
  }

  /** @param state A snapshot's id, or a time that the timeline covers. */
  async restoreItems(state: string, { dryRun, ...items }: Items & DryRun): Promise<ItemsResult> {
    const { paths, documents, rows, tables, records } = items;
    const hasRows = [documents, rows, tables].some((list) => list?.length);
    if (!hasRows && !paths?.length && !records?.length)
      throw invalid('Name at least one item in paths, documents, rows, tables or records.');
    if (hasRows && records?.length)
      throw invalid('Records cannot be restored together with documents, rows or tables.');
    return this.usingState(state, async (source) => {
      // A moment needs none: it lies just before the deletion, so Relay's rules tell what went.
      const next = records?.length ? await this.context.snapshots.following(source.id) : undefined;
      return this.change(source, { ...items, next: next?.filePath }, dryRun);
    });
  }

  /** Takes back what happened between two states, and keeps what happened since. */
  async revert({
    from,
    to,
    dryRun,
    previewToken,
    conflicts,
    tables,
    paths,
  }: Revert): Promise<ItemsResult> {
    if ((tables ?? paths) && !tables?.length && !paths?.length)
      throw invalid('Name at least one table or path, or leave both out.');
    if (from === to) throw invalid('from and to are the same, so nothing lies between them.');
    return this.usingState(from, (earlier) =>
      this.usingState(to, (later) => {
        if (earlier.time > later.time) throw invalid('from must not be later than to.');
        const takeBack = { until: later.folder, conflicts, tables, paths };
        return this.change(earlier, { takeBack, previewToken }, dryRun);
      }),
    );
  }

  /** A whole restore is undone by a whole restore of its safety snapshot. */
  async undo(
    id: string,
    { dryRun, conflicts, ...whole }: Undo & WholeOptions,
  ): Promise<ItemsResult | RestoreResult | (SnapshotDiff & { dryRun: true })> {
    const { scope, safetyId } = await this.undoable(id);
    if (scope === 'items') return this.undoInPart(id, { dryRun, conflicts, ...whole });
    if (!dryRun) return this.restore(safetyId, whole);
    const { cell, workers } = this.context;
    const inspect = workers.tasks<typeof InspectTasks>('engine/snapshots/inspect/tasks.js');
    const diff = await this.usingSnapshot(safetyId, ({ folder }) =>
      inspect('diffSnapshot', { cell, folder }),
    );
    return { dryRun, ...diff };
  }

  /** Takes back what a partial restore wrote, and nothing else. */
  async undoInPart(id: string, { dryRun, conflicts, previewToken }: Undo): Promise<ItemsResult> {
    const { safetyId } = await this.undoable(id);
    return this.usingSnapshot(safetyId, (safety) =>
      this.change(safety, { takeBack: { conflicts }, previewToken }, dryRun),
    );
  }

  /** Leaves the live Cell alone. Without `paths` the new folder is a whole Cell. */
  async extract(
    id: string,
    target: string,
    options: Pick<ExtractRequest, 'paths' | 'rootAs'> = {},
  ): Promise<Extracted> {
    await this.assertOutside(target);
    return this.writingOut(id, (folder, handle) =>
      this.task('extractSnapshot', { folder, target, ...options }, handle),
    );
  }

  /** Writes a Cell for staging, which has no secret and does nothing by itself. */
  async clone(id: string, target: string, rootAs?: string): Promise<Cloned> {
    await this.assertOutside(target);
    return this.writingOut(id, (folder, handle) =>
      this.task('cloneSnapshot', { folder, target, rootAs }, handle),
    );
  }

  /** Refuses what `clone` would, before a snapshot is made for it. */
  async assertUsableTarget(target: string, rootAs?: string): Promise<void> {
    if (rootAs !== undefined) checkedRootAs(rootAs);
    await this.assertOutside(target);
    await assertVacant(cellLayout(target));
  }

  list(): Promise<RestoreList> {
    return this.history.list();
  }

  /**
   * The API promises a safety snapshot even of a restore that changes nothing. One that only repeats
   * the last restore, as a second click or a retry does, answers with that one's.
   */
  private async asRepeated(id: string, result: RestoreResult): Promise<RestoreResult> {
    const { snapshots, catalogue } = this.context;
    const { snapshotId, scope, preRestoreSnapshotId } = this.history.lastSuccess() ?? {};
    if (snapshotId !== id || scope !== 'whole' || !preRestoreSnapshotId) return result;
    if (!(await catalogue.entry(preRestoreSnapshotId))) return result;
    await snapshots.delete(result.preRestoreSnapshotId).catch(ignoring('SNAPSHOT_IN_USE'));
    return { ...result, preRestoreSnapshotId };
  }

  private async assertOutside(target: string): Promise<void> {
    if (await liesInCell(target, this.context.cell))
      throw new CodedError(
        'invalid',
        'TARGET_INSIDE_CELL',
        'The target must lie outside the Cell.',
      );
  }

  private writingOut<T>(
    id: string,
    write: (folder: string, handle: ProgressHandle) => Promise<T>,
  ): Promise<T> {
    const { snapshots, operations } = this.context;
    return snapshots.using(id, (folder) =>
      operations.track('restore', id, ({ handle }) => write(folder, handle)),
    );
  }

  private async undoable(id: string) {
    const outcome = (await this.history.list()).restores.find((restore) => restore.id === id);
    if (!outcome) throw new CodedError('not_found', 'RESTORE_NOT_FOUND', 'Restore not found');
    const { status, scope, preRestoreSnapshotId: safetyId } = outcome;
    const refuse = (reason: string) =>
      new CodedError('conflict', 'UNDO_UNAVAILABLE', `That restore cannot be undone: ${reason}.`);
    if (status !== 'succeeded')
      throw refuse(status === 'failed' ? 'it failed, and changed nothing' : 'it is still running');
    if (!safetyId || !(await this.context.catalogue.entry(safetyId)))
      throw refuse('its safety snapshot is gone');
    return { scope, safetyId };
  }

  /** A moment becomes a snapshot only for as long as `work` runs, and is never listed. */
  private async usingState<T>(state: string, work: (source: Source) => Promise<T>): Promise<T> {
    const time = momentNamed(state);
    if (!time) return this.usingSnapshot(state, work);
    const id = time.toISOString();
    return this.moments.usingMoment(time, (folder) =>
      work({ id, label: `Timeline at ${id}`, time, folder }),
    );
  }

  private async usingSnapshot<T>(id: string, work: (source: Source) => Promise<T>): Promise<T> {
    const { snapshots } = this.context;
    const { label, momentAt, createdAt } = await snapshots.get(id);
    return snapshots.using(id, (folder) =>
      work({ id, label, time: momentAt ?? createdAt, folder }),
    );
  }

  private async change(source: Source, request: ItemRequest, dryRun = false): Promise<ItemsResult> {
    const { cell, snapshots } = this.context;
    if (dryRun) {
      const report = await this.task('previewItems', cell, source.folder, request);
      return { success: true, dryRun, preRestoreSnapshotId: null, ...report };
    }
    return snapshots.exclusively(async () => {
      const result = await this.carryOut(source, 'items', (run) => restoreItems(run, request));
      await snapshots.losses.noteRestore(source.id, result);
      return result;
    });
  }

  private carryOut<T>(
    source: Source,
    scope: RestoreOutcome['scope'],
    work: (run: RestoreRun) => Promise<T>,
  ): Promise<T> {
    const { context, host, history } = this;
    return context.operations.track('restore', source.id, (progress) =>
      history.record({ snapshotId: source.id, snapshotLabel: source.label, scope }, async (id) => {
        try {
          return await work(new RestoreRun(context, host, history, id, source, progress));
        } catch (error) {
          // What cannot be removed now, the next restore or start removes.
          if (!hasJournal(context.cell))
            await this.task('removeWorkDirectories', context.cell).catch(() => undefined);
          throw error;
        }
      }),
    );
  }
}
