import { randomUUID } from 'node:crypto';
import type { Readable } from 'node:stream';
import { historyIndexFile } from '../base/cell-layout.js';
import { retentionLock, snapshotLease, withSnapshotLock } from '../base/cell-locks.js';
import { CodedError, codeOf, describeError, hasCode, ignoring } from '../base/errors.js';
import { pathExists } from '../base/io/paths.js';
import { goodBackups, newestGood } from '../policy/copies.js';
import { type Arrival, type Fill, SnapshotArrivals } from './arrivals.js';
import { type Entry, toCopy } from './catalogue/entry.js';
import { SnapshotChecks, type Verification } from './checks.js';
import type { SnapshotContext } from './context.js';
import { assertLabelFits, failedCheck, snapshotInUse } from './errors.js';
import { readManifestJson } from './format/stored-snapshot.js';
import type * as InspectTasks from './inspect/tasks.js';
import { Leases } from './leases.js';
import { LossWatch, type TimelineStates } from './loss/loss-watch.js';
import { SnapshotMaker, type SnapshotOrder } from './maker.js';
import { type SnapshotList, type SnapshotView, toView } from './snapshot-view.js';
import { receiveArchive } from './transfer/import-archive.js';

export const DEFAULT_LABEL = 'Manual snapshot';

/** This is enough for a listing, or for the end of a download, which a user would not call a use. */
const READERS_WAIT_MS = 5000;

interface Deletion {
  /** It is asked once nothing else can touch the snapshot, and true keeps the snapshot after all. */
  stillWanted?: (entry: Entry) => boolean;
  /** How long its readers get to finish, before it is refused as in use. */
  waitMs?: number;
}

/** What the snapshots need of the features that are built on them. */
export interface SnapshotHooks {
  /** Finishes or undoes a restore that was interrupted, if there is one. */
  settleRestore(): Promise<void>;
  timelineStates(maker: SnapshotMaker, arrivals: SnapshotArrivals): TimelineStates;
}

/** Takes, lists, checks and deletes snapshots. */
export class Snapshots {
  readonly leases: Leases;
  readonly checks: SnapshotChecks;
  readonly maker: SnapshotMaker;
  readonly losses: LossWatch;
  private readonly arrivals: SnapshotArrivals;

  constructor(
    private readonly context: SnapshotContext,
    private readonly hooks: SnapshotHooks,
  ) {
    this.leases = new Leases(context);
    this.checks = new SnapshotChecks(context, this.leases);
    this.maker = new SnapshotMaker(context);
    this.arrivals = new SnapshotArrivals(context);
    this.losses = new LossWatch(
      context,
      this.maker,
      hooks.timelineStates(this.maker, this.arrivals),
    );
  }

  async list({ offset = 0, limit = Infinity } = {}): Promise<SnapshotList> {
    const { catalogue } = this.context;
    const entries = await catalogue.entries();
    return {
      snapshots: entries.slice(offset, offset + limit).map((entry) => this.view(entry)),
      total: entries.length,
      latestId: newestGood(entries.map(toCopy))?.id ?? null,
      totalBytes: catalogue.table.totalBytes(),
      snapshotCount: entries.filter(({ status }) => status === 'completed').length,
    };
  }

  /** Lists the folders of the completed snapshots, newest first. */
  async folders(): Promise<string[]> {
    const { snapshots } = await this.list();
    return snapshots.filter(({ status }) => status === 'completed').map(({ filePath }) => filePath);
  }

  /**
   * The completed snapshots, newest first. A moment, or a copy from elsewhere, goes by its date, whenever
   * it was listed.
   */
  async byAgeOfContent(look: 'afresh' | 'as seen' = 'afresh'): Promise<SnapshotView[]> {
    const { catalogue } = this.context;
    const entries = await (look === 'afresh' ? catalogue.entries() : catalogue.entriesAsSeen());
    const views = entries.filter(({ status }) => status === 'completed').map((it) => this.view(it));
    const isDated = ({ purpose }: SnapshotView) => purpose === 'moment' || purpose === 'foreign';
    const timeOf = ({ momentAt, createdAt }: SnapshotView) => momentAt ?? createdAt;
    const ordered = views.filter((view) => !isDated(view));
    for (const dated of views.filter(isDated))
      ordered.splice(ordered.findLastIndex((view) => timeOf(view) > timeOf(dated)) + 1, 0, dated);
    return ordered;
  }

  /** The next state of this Cell that a snapshot without known damage holds. */
  async following(id: string): Promise<SnapshotView | undefined> {
    const ordered = await this.byAgeOfContent('as seen');
    const newer = ordered.slice(
      0,
      Math.max(
        ordered.findIndex((view) => view.id === id),
        0,
      ),
    );
    return newer.findLast(({ purpose, damaged }) => purpose !== 'foreign' && !damaged);
  }

  async get(id: string): Promise<SnapshotView> {
    return this.view(await this.leases.entry(id));
  }

  /** The manifest is null if it is missing or corrupt. */
  async detail(id: string): Promise<SnapshotView & { manifest: object | null }> {
    const snapshot = await this.get(id);
    const stored = await readManifestJson(snapshot.filePath).catch(() => undefined);
    if (typeof stored !== 'object' || stored === null) return { ...snapshot, manifest: null };
    // Its settings may hold an address with a secret in it.
    const { provenance, ...manifest } = stored as Record<string, unknown>;
    return { ...snapshot, manifest };
  }

  async latest(): Promise<SnapshotView | undefined> {
    const newest = newestGood((await this.context.catalogue.entries('newest')).map(toCopy));
    return newest && this.view(newest.entry);
  }

  /** Throws `SNAPSHOT_BUSY` while another snapshot operation runs, in any process. */
  async create(order: Omit<SnapshotOrder, 'id' | 'safety'>): Promise<SnapshotView> {
    assertLabelFits(order.label);
    const { operations } = this.context;
    const id = randomUUID();
    const label = order.label.trim() ? order.label : DEFAULT_LABEL;
    return this.exclusively(async () => {
      await operations.track('snapshot', id, (progress) =>
        this.maker.take({ ...order, id, label }, progress),
      );

      return this.get(id);
    });
  }

  /** Lists a snapshot that `fill` makes of something other than the live Cell. */
  async add(fill: Fill, arrival: Arrival): Promise<SnapshotView> {
    return this.get(await this.arrivals.add(fill, arrival));
  }

  /** @param supply Passes an exported snapshot to `receive`, and resolves when all of it has been read. */
  import(
    supply: (receive: (archive: Readable) => Promise<void>) => Promise<void>,
    totalBytes?: number,
  ) {
    const fill: Fill = (folder, progress) =>
      supply((archive) =>
        receiveArchive(archive.iterator({ destroyOnReturn: false }), folder, progress, totalBytes),
      );
    return this.add(fill, { kind: 'snapshot-import', imported: true });
  }

  /** Takes the snapshot behind an off-site copy, and keeps it while `send` runs. */
  async sendOffsite<T>(
    order: { purpose: 'bundle' | 'vault'; label: string; requested: boolean },
    send: (snapshot: SnapshotView, folder: string) => Promise<T>,
  ): Promise<T> {
    const before = await this.latest();
    const snapshot = await this.create({ ...order, type: 'auto' });
    try {
      return await this.using(snapshot.id, (folder) => send(snapshot, folder));
    } catch (error) {
      await this.settleUnsent(snapshot, error, before).catch((further: unknown) =>
        this.context.log.warn(
          `Snapshot ${snapshot.id} was left as it is: ${describeError(further)}`,
        ),
      );
      throw error;
    }
  }

  async update(id: string, { label, pinned }: { label?: string; pinned?: boolean }) {
    assertLabelFits(label ?? '');
    const changes = {
      ...(label !== undefined && { label }),
      ...(pinned !== undefined && { pinned }),
    };
    const entry = await this.leases.updateState(id, changes).catch(ignoring('ENOENT'));
    if (entry) return this.view(entry);
    throw new CodedError('invalid', 'SNAPSHOT_DAMAGED', 'Snapshot is damaged', {
      detail: 'Its folder is gone, so it can only be deleted.',
    });
  }

  async delete(
    id: string,
    { stillWanted, waitMs = READERS_WAIT_MS }: Deletion = {},
  ): Promise<void> {
    if ((await this.leases.entry(id)).status === 'in_progress') throw snapshotInUse();
    await this.checks.giveWay(id);
    const lease = snapshotLease(this.context.cell, id);
    const remove = async () => {
      const entry = await this.leases.entry(id);
      if (stillWanted?.(entry)) return;
      await this.context.catalogue.remove(entry);
      lease.discard();
    };
    await lease.hold('exclusive', snapshotInUse, remove, waitMs);
    await this.forgetInHistory();
  }

  /** The snapshot is gone by now, so a failure is only logged. The next search makes up for it. */
  private async forgetInHistory(): Promise<void> {
    const { cell, workers, log } = this.context;
    if (!pathExists(historyIndexFile(cell))) return;
    const inspect = workers.tasks<typeof InspectTasks>('engine/snapshots/inspect/tasks.js');
    await inspect('forgetDeletedSnapshots', cell).catch((error: unknown) =>
      log.warn(`The history index still names a deleted snapshot: ${describeError(error)}`),
    );
  }

  verify(id: string): Promise<Verification> {
    return this.checks.verify(id);
  }

  /** Waits for the check that every new snapshot gets: a database that has gone bad is copied faithfully. */
  async assertGood(id: string): Promise<void> {
    await this.checks.checkInBackground(id);
    const { verifiedAt, problems } = await this.get(id);
    if (problems[0]) throw failedCheck(problems[0]);
    if (!verifiedAt)
      throw new CodedError('unavailable', 'CANCELLED', 'The snapshot’s check was stopped.', {
        isTransient: true,
      });
  }

  /** Runs `work` on a completed snapshot's folder, which no process can delete meanwhile. */
  using<T>(id: string, work: (folder: string) => Promise<T>): Promise<T> {
    return this.leases.using(id, work);
  }

  /** Runs `work` as the only snapshot operation of any process, on a Cell that is in one piece. */
  exclusively<T>(work: () => Promise<T>): Promise<T> {
    return withSnapshotLock(this.context.cell, async () => {
      await this.hooks.settleRestore();
      return work();
    });
  }

  private async settleUnsent(
    { id, purpose }: SnapshotView,
    failure: unknown,
    before?: SnapshotView,
  ): Promise<void> {
    const { cell, catalogue } = this.context;
    // Verifying marks all that share the damage. This one then stays, to warn the next snapshot.
    const damage = ['SNAPSHOT_ARTIFACT_MISSING', 'SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH'];
    if (hasCode(failure, ...damage) && !(await this.verify(id)).ok) return;
    if (codeOf(failure)?.endsWith('DATABASE_CORRUPT')) {
      await this.verify(id);
      return;
    }
    // The next push goes on from the parts of this one, while the next bundle starts afresh.
    if (purpose === 'vault') return;
    const release = await retentionLock(cell).acquire();
    try {
      const backups = goodBackups((await catalogue.entries()).map(toCopy));
      // Retention may meanwhile have let the one before go, counting on this one.
      if (backups.some((other) => other.id === before?.id)) await this.delete(id);
    } finally {
      release();
    }
  }

  private view(entry: Entry): SnapshotView {
    return toView(entry, this.context.catalogue.folderOf(entry));
  }
}
