import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CodedError, describeError, hasCode } from '../base/errors.js';
import { removeTree, scratchPath } from '../base/io/durable.js';
import { pathExists } from '../base/io/paths.js';
import { Progress } from '../base/progress.js';
import { statDatabase } from '../base/sqlite/side-files.js';
import type { TaskRunner } from '../base/workers/task-call.js';
import type { Assessment } from '../policy/reasons.js';
import { TIMELINE_SETTINGS, type TimelineSettings } from '../policy/settings.js';
import { chainAt, endOf, nearestTime, rangesOf } from '../policy/timeline-ranges.js';
import { assessTimeline } from '../policy/timeline-verdict.js';
import type { DatabaseWatch } from '../snapshots/database-watch.js';
import { assertLabelFits } from '../snapshots/errors.js';
import type { DeletedRecord } from '../snapshots/inspect/deleted-records.js';
import type { FoundFile } from '../snapshots/inspect/history.js';
import type { Witnessed } from '../snapshots/reader.js';
import type { SnapshotView } from '../snapshots/snapshot-view.js';
import { ChainChecks } from './chain-checks.js';
import { ChainStore, type TimelineRetention } from './chain-store.js';
import { type ChainWork, LocalChainWork } from './chain-work.js';
import { type Chain, CHAIN_GONE, listChains, usingChain } from './chains.js';
import { type TimelineContext, timelineTasks } from './context.js';
import type { MomentList, MomentQuery } from './moments.js';
import type * as Deletions from './replay/deletions.js';
import {
  type Activity,
  type ActivityQuery,
  readActivity,
  readStatus,
  type TimelineStatus,
} from './status.js';
import { type FollowerState, Supervisor } from './supervisor.js';

const SWITCH_WAIT_MS = 10_000;
/** How long a request for the present waits for the follower to vouch for it. */
const CATCH_UP_MS = 5000;
const POLL_MS = 50;

export interface TimelineVerification {
  ok: boolean;
  chains: number;
  moments: number;
  problems: string[];
}

/**
 * Keeps the moments between snapshots, and turns any of them into a snapshot.
 *
 * The timeline is a series of chains. A chain is a hidden snapshot, its base, and a segment file of
 * what changed afterwards (`segment/`). A moment is a point in that file at which the database and
 * the files agree. A child process, the follower, appends to the newest chain (`follow/`), and the
 * `Supervisor` starts a new chain when that one is old, large or broken. Only whole chains are
 * removed. To get a moment back, a worker replays its chain onto the base (`replay/`).
 */
export class Timeline {
  readonly checks: ChainChecks;
  readonly work: ChainWork;
  private readonly store: ChainStore;
  private readonly listeners = new Set<() => void>();
  private supervisor?: Supervisor;

  constructor(
    private readonly context: TimelineContext,
    database: DatabaseWatch,
  ) {
    this.store = new ChainStore(context);
    this.work = new LocalChainWork(context, this.store);
    this.checks = new ChainChecks(context, database);
  }

  /** The Cell's server calls this once. From then on it follows whenever the settings say so. */
  start(): void {
    this.supervisor ??= new Supervisor(this.context, this.work, () => this.noteMoment());
  }

  /** A follower has made a moment durable. */
  noteMoment(): void {
    for (const listener of this.listeners) listener();
  }

  async stop(): Promise<void> {
    await this.supervisor?.stop();
    this.supervisor = undefined;
  }

  /** Calls `listener` after each durable moment, until the returned function is called. */
  onMoment(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  settings(): TimelineSettings {
    return this.context.settings.read(TIMELINE_SETTINGS);
  }

  /** In the server, this waits a while for the follower to start or stop. */
  async configure(changes: Partial<TimelineSettings>): Promise<TimelineSettings> {
    const { enabled } = changes;
    await this.context.settings.write(TIMELINE_SETTINGS, changes);
    const { supervisor } = this;
    supervisor?.reconsider();
    if (supervisor && enabled !== undefined)
      await waitFor(
        SWITCH_WAIT_MS,
        () => supervisor.state.isFollowing === enabled || !!supervisor.state.failure,
      );
    return this.settings();
  }

  /** Tries out settings, and removes nothing. */
  retention(changes: Partial<TimelineSettings>): Promise<TimelineRetention> {
    return this.store.preview(changes);
  }

  async status(): Promise<TimelineStatus> {
    if (!this.supervisor) await this.store.repairHeads();
    const now = this.context.clock.now();
    return (await readStatus(this.context, this.store, this.follower(), now)).status;
  }

  async assess(now: number): Promise<Assessment> {
    const { facts } = await readStatus(this.context, this.store, this.follower(), now);
    return assessTimeline(facts, now);
  }

  activity(query: ActivityQuery = {}): Promise<Activity> {
    return readActivity(this.context, query);
  }

  /** Lists what each moment did, with the largest losses first. */
  async moments(query: MomentQuery): Promise<MomentList> {
    if (query.from && query.to && query.from > query.to)
      throw new CodedError('invalid', 'INVALID_REQUEST', 'from must not be after to');
    if (!this.supervisor) await this.store.repairHeads();
    return timelineTasks(this.context.workers)('listMoments', this.context.cell, query);
  }

  /**
   * An ordinary snapshot of the last moment at or before `time`. It never opens the live database.
   * @param temporary It is for a preview, so retention removes it unless it is restored.
   */
  async snapshotAt(time: Date, label?: string, temporary = false): Promise<SnapshotView> {
    assertLabelFits(label ?? '');
    return this.replaying(time, (chain) =>
      this.context.snapshots.add(this.momentWriter(chain, time, { label, temporary }), {
        kind: 'timeline-snapshot',
        imported: false,
      }),
    );
  }

  /** Gives `work` the same as a throwaway snapshot, which is never listed. */
  async usingMoment<T>(time: Date, work: (folder: string) => Promise<T>): Promise<T> {
    const folder = scratchPath(this.context.cell.snapshots, 'moment');
    try {
      await this.replaying(time, async (chain) => {
        await removeTree(folder);
        await this.momentWriter(chain, time, { isThrowaway: true })(folder, new Progress());
      });
      return await work(folder);
    } finally {
      await removeTree(folder);
    }
  }

  /** The records whose deletion the timeline saw. */
  deletions(): Promise<Witnessed<DeletedRecord>> {
    return this.searching((run, chain) => run('findDeletions', this.context.cell, chain));
  }

  /** The files that came and went within the timeline, newest first. */
  async removedFiles(): Promise<Witnessed<FoundFile>> {
    const { items, unsearched } = await this.searching((run, chain) =>
      run('findRemovedFiles', chain),
    );
    // An upload's file is named after its document's id.
    const hasUploads = items.some(({ path }) => path.startsWith('uploads/'));
    const records = hasUploads ? (await this.deletions()).items : [];
    const documents = new Map(
      records.filter(({ kind }) => kind === 'document').map((it) => [`uploads/${it.id}`, it]),
    );
    const last = [...new Map(items.map((file) => [file.path, file])).values()];
    const found = last.map((file) => {
      const document = documents.get(file.path.replace(/\.[^./]*$/, ''));
      return {
        ...file,
        snapshotId: document?.snapshotId ?? file.createdAt.toISOString(),
        snapshotDamaged: false,
        originalName: document?.name ?? null,
        documentId: document?.id ?? null,
        deleted: document !== undefined || !pathExists(join(this.context.cell.root, file.path)),
      };
    });
    return {
      items: found.sort((a, b) => b.createdAt.getTime() - a.createdAt.getTime()),
      unsearched,
    };
  }

  /** Searches each chain, oldest first, once the follower has the database's last write. */
  private async searching<T>(
    search: (run: TaskRunner<typeof Deletions>, chain: Chain) => Promise<T[]>,
  ): Promise<Witnessed<T>> {
    const { cell, workers, log } = this.context;
    const run = workers.tasks<typeof Deletions>('engine/timeline/replay/deletions.js');
    await this.store.repairHeads();
    const lastWrite = statDatabase(cell.database).log?.mtimeMs ?? 0;
    const [found, unsearched]: [T[][], string[]] = [[], []];
    for (const chain of await this.chainsUpTo(Math.floor(lastWrite))) {
      if (chain.durableBytes === 0) continue;
      try {
        found.push(await usingChain(cell, chain, () => search(run, chain)));
      } catch (error) {
        if (hasCode(error, CHAIN_GONE)) continue;
        log.warn(`Timeline chain ${chain.name} was not searched: ${describeError(error)}`);
        unsearched.push(`timeline-${chain.sequence}`);
      }
    }
    return { items: found.flat(), unsearched };
  }

  /** Runs `work` on the chain that covers `time`. */
  private async replaying<T>(time: Date, work: (chain: Chain) => Promise<T>): Promise<T> {
    const at = time.getTime();
    await this.store.repairHeads();
    for (;;) {
      const chains = await this.chainsUpTo(at);
      const chain = chainAt(chains, at);
      if (!chain) throw outOfRange(time, nearestTime(rangesOf(chains), at));
      try {
        return await usingChain(this.context.cell, chain, () => work(chain));
      } catch (error) {
        // Once the range has been cut short, the answer is another chain or the nearest time.
        if (!hasCode(error, CHAIN_GONE) && !(await this.findsDamage(chain, error))) throw error;
      }
    }
  }

  /** Reads and checks every chain. */
  async verify(): Promise<TimelineVerification> {
    const { cell, operations } = this.context;
    await this.store.repairHeads();
    const problems: string[] = [];
    await operations.track('timeline-verify', null, async (progress) => {
      const read = new Set<string>();
      for (const chain of await listChains(cell)) {
        const { databaseProblem } = await this.checks.check(chain, progress, read);
        if (databaseProblem) problems.push(databaseProblem);
      }
    });
    const chains = await listChains(cell);
    problems.push(...chains.flatMap(({ damage }) => damage?.problem ?? []));
    const moments = chains.reduce((sum, chain) => sum + chain.moments, 0);
    return { ok: problems.length === 0, chains: chains.length, moments, problems };
  }

  private follower(): FollowerState | undefined {
    return this.supervisor?.state ?? this.context.keeper.current()?.timeline;
  }

  private momentWriter(
    chain: Chain,
    time: Date,
    {
      label,
      temporary,
      isThrowaway,
    }: { label?: string; temporary?: boolean; isThrowaway?: boolean },
  ) {
    const { snapshots, workers } = this.context;
    const { baseFolder, segmentFile, durableBytes } = chain;
    const provenance = snapshots.maker.provenance('moment');
    const request = {
      baseFolder,
      segmentFile,
      durableBytes,
      at: time.getTime(),
      id: randomUUID(),
      label,
      isThrowaway,
      provenance: { ...provenance, ...(temporary && { requested: true }) },
      listedAs: temporary
        ? ({ type: 'auto', time: new Date(this.context.clock.now()) } as const)
        : undefined,
    };
    return (folder: string, progress: Progress) =>
      timelineTasks(workers)('snapshotOfMoment', { ...request, folder }, progress.handle);
  }

  private async findsDamage(chain: Chain, error: unknown): Promise<boolean> {
    if (!(error instanceof CodedError) || error.kind !== 'invalid') return false;
    const { damage } = await this.context.operations.track('timeline-verify', null, (progress) =>
      this.checks.check(chain, progress),
    );
    return damage !== undefined;
  }

  /** A time that has only just passed is in no range until the follower has looked again. */
  private async chainsUpTo(at: number): Promise<Chain[]> {
    let chains: Chain[] = [];
    await waitFor(CATCH_UP_MS, async () => {
      chains = await listChains(this.context.cell);
      // The follower dates its moments by the system's clock, so this reads the same one.
      const [now, end] = [Date.now(), Math.max(...chains.slice(-1).map(endOf))];
      return at <= end || at > now || now - end > 2 * CATCH_UP_MS || !this.settings().enabled;
    });
    return chains;
  }
}

async function waitFor(limitMs: number, done: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = performance.now() + limitMs;
  while (!(await done()) && performance.now() < deadline) await sleep(POLL_MS);
}

function outOfRange(time: Date, nearestMs: number | undefined): CodedError {
  const nearest = nearestMs === undefined ? null : new Date(nearestMs).toISOString();
  const advice = nearest
    ? `The nearest time that can be restored is ${nearest}.`
    : 'It has recorded nothing that can be restored.';
  return new CodedError(
    'conflict',
    'TIMELINE_OUT_OF_RANGE',
    `The timeline does not cover ${time.toISOString()}. ${advice}`,
    { fields: { nearest } },
  );
}
