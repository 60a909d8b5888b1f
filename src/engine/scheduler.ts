import type { Clock } from './base/clock.js';
import { describeError, toCodedError } from './base/errors.js';
import type { Log } from './base/log.js';
import type { Interval } from './policy/interval.js';
import {
  type Failure,
  isDueInRun,
  type Job,
  type JobHistory,
  jobStatus,
  type JobStatus,
  nextRunAt,
  settle,
} from './policy/jobs.js';
import { JobHistories } from './store/job-histories.js';
import type { Keeper } from './store/keeper.js';
import { Outcomes } from './store/outcomes.js';

/** How long a job waits after a transient error, such as a lock that is held. */
const PAUSE_MS = 5_000;

/** Work that leads to more work, as a backup does to its check, is followed so far in one `run`. */
const MAX_ROUNDS = 10;

/** How a job ended. One that was put off met other work, and has no outcome. */
export interface JobRun {
  job: string;
  result: 'done' | 'failed' | 'put_off';
  error: string | null;
}

interface Schedule {
  /** As it was last read. */
  interval?: Interval;
  /** Why it cannot be read now. */
  fault?: Failure;
}

/**
 * Runs the jobs that are due, by comparing the clock with their history at each tick. There is no
 * long timer that could overflow, or be missed while the machine sleeps.
 */
export class Scheduler {
  private readonly added: Job[] = [];
  private readonly running = new Map<string, Promise<void>>();
  private readonly schedules = new Map<string, Schedule>();
  private readonly pausedUntil = new Map<string, number>();
  private readonly listeners: ((job: Job) => void)[] = [];
  private state: 'idle' | 'started' | 'stopped' = 'idle';

  /** @param listJobs Is asked at each tick, since a command may add a vault while the server runs. */
  constructor(
    private readonly listJobs: () => Job[],
    private readonly histories: JobHistories,
    private readonly outcomes: Outcomes,
    private readonly clock: Clock,
    private readonly log: Log,
    private readonly keeper?: Keeper,
  ) {}

  get isBusy(): boolean {
    return this.running.size > 0;
  }

  /** For work outside the engine, such as a family's housekeeping. */
  add(job: Job): void {
    this.added.push(job);
  }

  onSuccess(listener: (job: Job) => void): void {
    this.listeners.push(listener);
  }

  start(): void {
    if (this.state === 'idle') this.state = 'started';
  }

  /** Starts each job that is due and not running. It resolves when all running jobs have ended, and never rejects. */
  async tick(): Promise<void> {
    if (this.state !== 'started') return;
    for (const job of this.jobs().filter(({ name }) => !this.running.has(name))) {
      const run = this.runIfDue(job)
        .catch((error: unknown) =>
          this.log.warn(`Job ${job.name} was not run: ${describeError(error)}`),
        )
        .finally(() => this.running.delete(job.name));
      this.running.set(job.name, run);
    }
    await Promise.all(this.running.values());
  }

  /**
   * Runs what is due, one job after another, until nothing is left. A job that has failed before is
   * tried whatever its back-off, since the next chance may be far off, but only once.
   */
  async runDue(): Promise<JobRun[]> {
    const runs = new Map<string, JobRun>();
    for (let round = 0, hasRun = true; hasRun && round < MAX_ROUNDS; round++) {
      hasRun = false;
      for (const job of this.jobs()) {
        const last = runs.get(job.name)?.result;
        const { interval, history } = await this.settled(job);
        if (!interval || (last && last !== 'done') || this.state === 'stopped') continue;
        const [failure, now] = [this.outcomes.failure(job.name), this.clock.now()];
        const isDue = !last && (failure !== undefined || isDueInRun(interval, history, now));
        if (!isDue && !this.isWanted(job, failure, now)) continue;
        runs.set(job.name, await this.run(job, history));
        hasRun = true;
      }
    }
    return [...runs.values()];
  }

  /** When a keeper that sleeps must be back. A job that follows events can wait, unless it is failing. */
  nextDueAt(): number {
    const now = this.clock.now();
    const times = this.jobs().map((job) => {
      const { interval, history } = this.scheduleOf(job);
      const failure = this.outcomes.failure(job.name);
      const isTimed = interval && (job.canBeLate || failure);
      return isTimed ? nextRunAt(interval, history, failure, now) : Infinity;
    });
    return Math.min(...times);
  }

  statuses(): JobStatus[] {
    const keeper = this.keeper?.current();
    return this.jobs().map((job) => {
      const { interval, fault, history } = this.scheduleOf(job);
      const failure = this.outcomes.failure(job.name) ?? fault;
      return jobStatus(job, interval, history, failure, this.clock.now(), keeper);
    });
  }

  async stop(): Promise<void> {
    this.state = 'stopped';
    await Promise.all(this.running.values());
  }

  private jobs(): Job[] {
    return [...this.listJobs(), ...this.added];
  }

  private async runIfDue(job: Job): Promise<void> {
    const { name } = job;
    const { interval, history } = await this.settled(job);
    if (!interval || this.clock.elapsed() < (this.pausedUntil.get(name) ?? 0)) return;

    const [failure, now] = [this.outcomes.failure(name), this.clock.now()];
    if (now >= nextRunAt(interval, history, failure, now) || this.isWanted(job, failure, now))
      await this.run(job, history);
  }

  private isWanted(job: Job, failure: Failure | undefined, now: number): boolean {
    return (
      job.hasWork?.(failure) === true || (!failure && this.histories.isHastened(job.name, now))
    );
  }

  private async run(job: Job, history: JobHistory): Promise<JobRun> {
    const [{ name }, startedAt] = [job, this.clock.now()];
    try {
      await this.outcomes.record(name, () => job.run());
    } catch (thrown) {
      const error = describeError(thrown);
      if (toCodedError(thrown).isTransient) {
        this.pausedUntil.set(name, this.clock.elapsed() + PAUSE_MS);
        return { job: name, result: 'put_off', error };
      }
      const attempt = this.outcomes.failure(name)?.count;
      this.log.warn({ msg: `Scheduled job ${name} failed: ${error}`, attempt });
      return { job: name, result: 'failed', error };
    }
    await this.histories.set(name, { ...history, startedAt, succeededAt: this.clock.now() });
    for (const listener of this.listeners) listener(job);
    return { job: name, result: 'done', error: null };
  }

  private async settled(job: Job): Promise<Schedule & { history: JobHistory }> {
    const schedule = this.scheduleOf(job);
    await this.histories.set(job.name, schedule.history);
    return schedule;
  }

  private scheduleOf(job: Job): Schedule & { history: JobHistory } {
    const { interval, fault } = this.readSchedule(job);
    const stored = this.histories.get(job.name);
    // If the schedule has been unreadable since the start, only the history knows that it is on.
    const schedule = interval ?? (fault && stored.enabledAt !== undefined ? {} : undefined);
    return {
      interval,
      fault: schedule && fault,
      history: settle(stored, schedule, this.clock.now()),
    };
  }

  /** Schedules live in a database. When that breaks, jobs must go on and alerts must go out. */
  private readSchedule(job: Job): Schedule {
    let schedule: Schedule;
    try {
      schedule = { interval: job.interval() };
    } catch (error) {
      const { interval, fault } = this.schedules.get(job.name) ?? {};
      const message = `Its schedule cannot be read: ${describeError(error)}`;
      if (!fault) this.log.warn(`Scheduled job ${job.name} failed: ${message}`);
      const at = fault?.at ?? this.clock.now();
      schedule = { interval, fault: { at, count: 1, code: toCodedError(error).code, message } };
    }
    this.schedules.set(job.name, schedule);
    return schedule;
  }
}
