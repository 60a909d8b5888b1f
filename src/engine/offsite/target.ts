import type { Address } from '../base/address.js';
import type { CellLayout } from '../base/cell-layout.js';
import type { Clock } from '../base/clock.js';
import type { Log } from '../base/log.js';
import { WorkerPool } from '../base/workers/worker-pool.js';
import type { Failure, Job } from '../policy/jobs.js';
import type { Task, Wording } from '../policy/offsite-verdict.js';
import type { Assessment, Reason } from '../policy/reasons.js';
import { Snapshots } from '../snapshots/snapshots.js';
import { JobHistories } from '../store/job-histories.js';
import { Keeper } from '../store/keeper.js';
import { Operations } from '../store/operations.js';
import { Outcomes } from '../store/outcomes.js';
import { Settings } from '../store/settings.js';
import { StateStore } from '../store/state-store.js';
import { Destination } from './destinations/destination.js';
import { Writer } from './writer.js';

/** What the off-site code uses of the Cell. */
export interface OffsiteParts {
  cell: CellLayout;
  cellId: string;
  settings: Settings;
  state: StateStore;
  keeper: Keeper;
  outcomes: Outcomes;
  jobs: JobHistories;
  operations: Operations;
  snapshots: Snapshots;
  writer: Writer;
  workers: WorkerPool;
  clock: Clock;
  log: Log;
  /** It ends the listings and probes at shutdown. Operations are ended by `operations`. */
  stopping: AbortSignal;
}

/** When a task runs by itself, and what it then does. */
export type Schedule = Pick<Job, 'interval' | 'hasWork' | 'run'>;

/** A destination as it is shown to whoever decides on a take-over. */
export interface DestinationView {
  kind: 'vault' | 'bundles';
  /** It is null for bundles, and for a vault that the Cell's settings do not name. */
  name: string | null;
  destination: string;
  keyFingerprint: string | null;
}

/** A destination at which a take-over stores its claim. */
export interface Claimable {
  describe(): Promise<DestinationView>;
  /** Gives `work` the destination and the Cell's copies there. It throws if that is unmounted or emptied. */
  use<T>(
    work: (destination: Destination, copies: { sequence: number }[]) => Promise<T>,
  ): Promise<T>;
}

/**
 * A destination that holds copies of the Cell, in one of two formats: a vault, or a folder of bundles.
 *
 * Two kinds of things are known about a target, and they are kept apart. A *failure* says that a
 * task could not be done. It is the task's outcome, whoever ran it, and the task's job reports it
 * until the same task succeeds. A *fact* is what a listing or a check saw, such as damage or a copy
 * of another server. The format records it, and `assess` judges it. So the status never waits for a
 * store, and a check that finds damage has not failed.
 */
export abstract class Target {
  private probing?: Promise<unknown>;

  abstract readonly schedules: Partial<Record<Task, Schedule>>;
  protected abstract readonly wording: Wording;

  constructor(protected readonly parts: OffsiteParts) {}

  abstract jobName(task: Task): string;

  /** It is undefined while the target is not set up, or not rightly. */
  abstract address(): Address | undefined;

  /** A task that does not apply is not scheduled, and its last failure no longer matters. */
  abstract applies(task: Task): boolean;

  /** Judges the recorded facts, without asking the destination. */
  abstract assess(now: number): Assessment | Promise<Assessment>;

  abstract claimable(): Claimable[];

  /** Lists the destination, reads its claims, and records what it saw as the outcome of `probe`. */
  protected abstract refresh(): Promise<unknown>;

  /** Whether a failure of the task puts the Cell at risk. */
  isWatched(task: Task): boolean {
    return task in this.schedules;
  }

  /** A destination that hangs is not asked twice. */
  probe(): Promise<unknown> {
    return (this.probing ??= this.refresh().finally(() => (this.probing = undefined)));
  }

  /** Runs `work` as the task. An error that `counts` refuses leaves the last outcome as it was. */
  record<T>(task: Task, work: () => Promise<T>, counts?: (error: unknown) => boolean): Promise<T> {
    return this.parts.outcomes.record(this.jobName(task), work, counts);
  }

  failure(task: Task): Failure | undefined {
    return this.parts.outcomes.failure(this.jobName(task));
  }

  failureReason(task: Task, message: string): Reason | undefined {
    try {
      if (!this.applies(task)) return undefined;
    } catch {
      // Alerts must go out while the settings cannot be read.
    }
    return this.wording[task](message);
  }

  async stop(): Promise<void> {
    await this.probing?.catch(() => undefined);
  }
}
