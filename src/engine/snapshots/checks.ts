import { CodedError, describeError, ignoring } from '../base/errors.js';
import { Progress } from '../base/progress.js';
import type { TaskRunner } from '../base/workers/worker-pool.js';
import { type Copy, newestGood } from '../policy/copies.js';
import { type Entry, isDamaged, toCopy } from './catalogue/entry.js';
import type { Uses } from './context.js';
import type { Problem } from './inspect/verify.js';
import type { Leases } from './leases.js';
import type * as SnapshotTasks from './tasks.js';

export interface Verification {
  ok: boolean;
  problems: string[];
  warnings?: string[];
}

/** No file is trusted for longer, however many snapshots share it. */
const TRUSTED_MS = 24 * 3600_000;

/** Verifies snapshots, and records what it finds with every snapshot that it concerns. */
export class SnapshotChecks {
  private readonly run: TaskRunner<typeof SnapshotTasks>;
  private readonly inBackground = new Map<string, { done: Promise<unknown>; progress: Progress }>();
  private stopped = false;
  private hasUnrecordedDamage = false;
  /** A check that fails is retried by its job's back-off, and not at once. */
  private triedLast?: string;

  constructor(
    private readonly context: Uses<'cell' | 'workers' | 'operations' | 'catalogue' | 'clock'>,
    private readonly leases: Leases,
  ) {
    this.run = context.workers.tasks('engine/snapshots/tasks.js');
  }

  /** @param trustForMs Files that were found good this recently are not read again. */
  verify(id: string, trustForMs = 0): Promise<Verification> {
    return this.leases.using(id, (folder) =>
      this.context.operations.track('snapshot-verify', id, (progress) =>
        this.check(id, folder, trustForMs, progress),
      ),
    );
  }

  /** A check that nobody asked for. It gives way to a deletion, and is shared by all who wait for it. */
  async checkInBackground(id: string): Promise<void> {
    if (!this.inBackground.has(id) && !this.stopped) {
      const progress = new Progress();
      const done = this.leases
        .using(id, (folder) => this.check(id, folder, TRUSTED_MS, progress))
        .catch(ignoring('SNAPSHOT_NOT_FOUND', 'CANCELLED'))
        .finally(() => this.inBackground.delete(id));
      this.inBackground.set(id, { done, progress });
    }
    await this.inBackground.get(id)?.done;
  }

  /**
   * The newest snapshot that still needs its first check: a database that has gone bad is copied
   * faithfully. The backlog of an earlier release is left to the turns.
   */
  private nextNew(): string | undefined {
    const copies = this.context.catalogue.table.all().map(toCopy);
    const newest = newestGood(copies);
    const isNew = (copy: Copy) =>
      copy === newest || this.context.clock.now() - copy.createdAt < TRUSTED_MS;
    // The check would slow the restore down, which may yet replace its safety snapshot.
    const isRestoring = this.context.operations
      .list()
      .some(({ kind, status }) => kind === 'restore' && status === 'running');
    const isDue = (copy: Copy) => isNew(copy) && !(isRestoring && copy.purpose === 'safety');
    return copies.find((copy) => copy.condition === 'unchecked' && isDue(copy))?.id;
  }

  hasNew(): boolean {
    return ![undefined, this.triedLast].includes(this.nextNew());
  }

  async checkNew(): Promise<void> {
    this.triedLast = undefined;
    for (let id; (id = this.nextNew()) && id !== this.triedLast;) {
      this.triedLast = id;
      await this.checkInBackground(id);
    }
  }

  hasAnyToCheck(): boolean {
    return this.context.catalogue.table.all().some(({ status }) => status === 'completed');
  }

  /**
   * Verifies the snapshot that has waited longest, and the newest good one if it has waited `trustForMs`.
   * Fails for as long as a damaged one is listed.
   */
  async verifyInTurn(trustForMs: number): Promise<void> {
    const { catalogue } = this.context;
    this.hasUnrecordedDamage = false;
    const now = this.context.clock.now();
    const entries = await catalogue.entries();
    const newest = newestGood(entries.map(toCopy))?.entry;
    // An unreadable one can take no note of its turn, so it would have every turn.
    const [longest] = entries
      .filter(({ seen }) => seen && !seen.unreadable)
      .sort((a, b) => waitingSince(a, now) - waitingSince(b, now));
    const trusted = Math.min(trustForMs, TRUSTED_MS);
    const isDue = newest && now - waitingSince(newest, now) > trusted;
    for (const next of new Set([isDue ? newest : undefined, longest]))
      if (next) await this.verify(next.id, trusted).catch(ignoring('SNAPSHOT_NOT_FOUND'));

    const damaged = await this.firstDamaged();
    if (damaged) {
      const problems = damaged.seen?.problems.join(' ') ?? '';
      throw new CodedError(
        'failed',
        'SNAPSHOT_DAMAGED',
        `Snapshot ${damaged.id} is damaged: ${problems}`,
      );
    }
  }

  /** Whether the damage that failed the last turn has since been deleted, or has passed a check. */
  isDamageGone(): boolean {
    return !this.hasUnrecordedDamage && !this.context.catalogue.table.all().some(isDamaged);
  }

  /** Notes the result with the snapshot, and a damaged file with every snapshot that shares it. */
  async record(id: string, problems: Problem[]): Promise<void> {
    const { catalogue } = this.context;
    // This time is compared with those of files, so it comes from the system's clock.
    const at = new Date().toISOString();
    const note = (holder: string, messages: string[]) =>
      this.leases
        .updateState(holder, { verification: { at, problems: messages } })
        .catch(ignoring('ENOENT', 'SNAPSHOT_NOT_FOUND'));
    const damagedFiles = problems.flatMap(({ identity }) => identity ?? []);
    await catalogue.table.markChecked(damagedFiles, null);
    await note(
      id,
      problems.map(({ message }) => message),
    );
    if (damagedFiles.length === 0) return;
    for (const holder of await catalogue.holdersOf(damagedFiles)) {
      // One that is known to be damaged keeps its own, more telling cause.
      if (holder.id === id || holder.seen?.state.verification?.problems.length) continue;
      await note(holder.id, [`It shares a damaged file with snapshot ${id}.`]).catch(
        (error: unknown) => {
          if (!holder.seen?.unreadable) throw error;
        },
      );
    }
  }

  /** Resolves once no background check holds the snapshot. */
  async giveWay(id: string): Promise<void> {
    const check = this.inBackground.get(id);
    check?.progress.cancel();
    await check?.done.catch(() => undefined);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all([...this.inBackground.keys()].map((id) => this.giveWay(id)));
  }

  private async check(
    id: string,
    folder: string,
    trustForMs: number,
    progress: Progress,
  ): Promise<Verification> {
    const { cell, catalogue } = this.context;
    const now = this.context.clock.now();
    const skip = catalogue.table.filesCheckedSince(id, now - trustForMs, now);
    const { problems, verifiedFiles, warnings } = await this.run(
      'verifySnapshot',
      cell,
      folder,
      { skip },
      progress.handle,
    );
    await catalogue.table.markChecked(verifiedFiles, now);
    await this.record(id, problems).catch((error: unknown) => {
      // Damage must not pass for a mere full disk, on which retention goes ahead unchecked.
      if (!problems[0]) throw error;
      this.hasUnrecordedDamage = true;
      throw new CodedError('failed', 'SNAPSHOT_DAMAGED', problems[0].message, {
        detail: `That could not be recorded. ${describeError(error)}`,
        cause: error,
      });
    });

    return {
      ok: problems.length === 0,
      problems: problems.map(({ message }) => message),
      ...(warnings && { warnings }),
    };
  }

  private async firstDamaged(): Promise<Entry | undefined> {
    return (await this.context.catalogue.entries()).find(({ seen }) => seen?.problems.length);
  }
}

/** A time in the future, left by a clock that was set back, must not put off its turn. */
function waitingSince({ seen, createdAt }: Entry, now: number): number {
  const verifiedAt = seen?.state.verification?.at;
  const since = verifiedAt ? Date.parse(verifiedAt) : createdAt;
  return since > now ? 0 : since;
}
