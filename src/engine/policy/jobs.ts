import { z } from 'zod';
import type { Interval } from './interval.js';
import type { Reason } from './reasons.js';

/** Recurring work, as data. `engine/jobs.ts` lists the jobs, and the scheduler runs them. */
export interface Job {
  /** It keys the job's history and outcome, and names it in alerts and metrics, so it never changes. */
  name: string;
  /** It is asked at each tick, so a change of settings is followed at once. Undefined while the job is off. */
  interval(): Interval | undefined;
  /** Whether to run before the interval or the back-off is over. */
  hasWork?(failure?: Failure): boolean;
  run(): Promise<unknown>;
  /** The Cell's safety depends on it, so its trouble turns the verdict and alerts. */
  watched: boolean;
  /** It is overdue when it has not succeeded within its interval and a grace. */
  canBeLate: boolean;
  /** It makes copies, so the Cell is exposed while it waits. A check can wait for the next `run`. */
  makesCopies?: boolean;
  /** Its success sends the heartbeat. */
  heartbeat: boolean;
  /**
   * What the verdict says while its last run has failed, also if that was by hand and the schedule is
   * off. Without it, a failure is `JOB_FAILED` for as long as the job is on.
   */
  failureReason?(message: string): Reason | undefined;
}

/** Makes or checks copies on a schedule. */
export const SCHEDULED = { watched: true, canBeLate: true, heartbeat: true };
/** Follows events, and has its interval only as a last resort. */
export const ON_DEMAND = { watched: true, canBeLate: false, heartbeat: false };
/** Tidies up, and protects nothing. */
export const HOUSEKEEPING = { watched: false, canBeLate: false, heartbeat: false };

/** What can keep the schedules: the server, `run --follow`, or `run` from a timer. */
export const KEEPERS = ['server', 'follow', 'run'] as const;
export type KeeperKind = (typeof KEEPERS)[number];

/** The keeper, as far as it bears on lateness. */
export interface Attendance {
  kind: KeeperKind;
  startedAt: number;
  wokeAt?: number;
}

/** What is remembered of a job's schedule across restarts. Times are epoch milliseconds. */
export const jobHistorySchema = z.object({
  /** Since when it has been on with this interval. */
  enabledAt: z.number().optional(),
  interval: z.string().optional(),
  /** When its last scheduled run that succeeded began and ended. Work by hand does not move the schedule. */
  startedAt: z.number().optional(),
  succeededAt: z.number().optional(),
});
export type JobHistory = z.infer<typeof jobHistorySchema>;

/** The last of `count` failures in a row. */
export const failureSchema = z.object({
  at: z.number(),
  count: z.number(),
  code: z.string(),
  message: z.string(),
});
export type Failure = z.infer<typeof failureSchema>;

const [FIRST_RETRY_MS, LONGEST_RETRY_MS] = [5_000, 15 * 60_000];
const [SHORTEST_GRACE_MS, LONGEST_GRACE_MS] = [60_000, 6 * 3600_000];
const MOST_EARLY_MS = 2 * 60_000;

/** It counts from the last success, so that any number of missed runs is made up by one. */
function dueAt(interval: Interval, { enabledAt = 0, succeededAt }: JobHistory): number {
  if (succeededAt !== undefined) return interval.after(succeededAt);
  return interval.startsAtOnce ? enabledAt : interval.after(enabledAt);
}

/** A failure that is dated in the future was recorded under a wrong clock, and is retried at once. */
export function nextRunAt(
  interval: Interval,
  history: JobHistory,
  failure: Failure | undefined,
  now: number,
): number {
  if (!failure) return dueAt(interval, history);
  if (failure.at > now) return now;
  const backOff = Math.min(FIRST_RETRY_MS * 2 ** (failure.count - 1), LONGEST_RETRY_MS);
  return Math.min(failure.at + backOff, interval.after(failure.at));
}

/**
 * A timer that starts `run` once per interval comes a little before the job is due, and would leave
 * every other turn out. So a span counts from the start of the last run, and may end a little early.
 */
export function isDueInRun(interval: Interval, history: JobHistory, now: number): boolean {
  const { startedAt } = history;
  if (now >= dueAt(interval, history)) return true;
  const isSpan = interval.after(now + 1) === interval.after(now) + 1;
  if (!isSpan || startedAt === undefined) return false;
  const due = interval.after(startedAt);
  return now >= due - Math.min((due - startedAt) / 10, MOST_EARLY_MS);
}

/** Nothing changes while the machine sleeps, so lateness counts from when it woke. */
function isLate(job: Job, interval: Interval, history: JobHistory, now: number, by?: Attendance) {
  const enabledAt = Math.max(history.enabledAt ?? 0, Math.min(by?.wokeAt ?? 0, now));
  const asOf = by?.kind === 'run' && !job.makesCopies ? Math.min(by.startedAt, now) : now;
  return job.canBeLate && isOverdue(interval, { ...history, enabledAt }, asOf);
}

/** A job is overdue when it is late by half a period, within bounds that leave a run time to finish. */
function isOverdue(interval: Interval, history: JobHistory, now: number): boolean {
  const due = Math.max(dueAt(interval, history), history.enabledAt ?? 0);
  const grace = (interval.after(due) - due) / 2;
  return now > due + Math.min(Math.max(grace, SHORTEST_GRACE_MS), LONGEST_GRACE_MS);
}

/**
 * The history as it should stand now: after a change of the switch or the interval, or a clock that
 * was set back. A job cannot be late for an interval that it did not have yet.
 */
export function settle(
  history: JobHistory,
  schedule: { text?: string } | undefined,
  now: number,
): JobHistory {
  const { succeededAt, startedAt } = history;
  const interval = schedule?.text ?? history.interval;
  const changed = interval !== (history.interval ?? interval);
  const enabledAt = changed ? now : Math.min(history.enabledAt ?? now, now);
  return {
    ...(schedule && { enabledAt, ...(interval !== undefined && { interval }) }),
    ...(succeededAt !== undefined && { succeededAt: Math.min(succeededAt, now) }),
    ...(startedAt !== undefined && { startedAt: Math.min(startedAt, now) }),
  };
}

/**
 * A job can be on time while what it made has gone, or has turned out damaged.
 * @param madeAt The date of the newest copy that is left.
 */
export function isStale(
  interval: Interval,
  history: JobHistory,
  madeAt: number,
  now: number,
): boolean {
  if (madeAt >= (history.startedAt ?? 0)) return false;
  return isOverdue(interval, { ...history, succeededAt: madeAt }, now);
}

export interface JobStatus {
  name: string;
  watched: boolean;
  enabled: boolean;
  lastSuccessAt: Date | null;
  nextRunAt: Date | null;
  overdue: boolean;
  /** The failure that no success has followed. */
  failure?: Failure;
  /** What the verdict says of that failure, if the job has words of its own. */
  reason?: Reason;
}

export function jobStatus(
  job: Job,
  interval: Interval | undefined,
  history: JobHistory,
  failure: Failure | undefined,
  now: number,
  keeper?: Attendance,
): JobStatus {
  const { enabledAt, succeededAt } = history;
  return {
    name: job.name,
    watched: job.watched,
    enabled: enabledAt !== undefined,
    lastSuccessAt: succeededAt === undefined ? null : new Date(succeededAt),
    nextRunAt: interval ? new Date(nextRunAt(interval, history, failure, now)) : null,
    overdue: interval !== undefined && isLate(job, interval, history, now, keeper),
    failure,
    reason: failure && job.failureReason?.(failure.message),
  };
}

/** A job that is switched off is in no trouble, whatever its last run did. */
export function isTroubled({ enabled, failure, overdue }: JobStatus): boolean {
  return enabled && (failure !== undefined || overdue);
}

/** A job's failure as the API shows it. */
export function lastErrorOf(job: JobStatus | undefined): { at: Date; message: string } | null {
  return job?.failure ? { at: new Date(job.failure.at), message: job.failure.message } : null;
}
