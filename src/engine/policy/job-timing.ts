import { z } from 'zod';
import type { Interval } from './interval.js';

/** What is remembered of a job across restarts. Times are epoch milliseconds. */
export const jobHistorySchema = z.object({
  /** Since when it has been on with this interval. */
  enabledAt: z.number().optional(),
  interval: z.string().optional(),
  succeededAt: z.number().optional(),
  /** Of the last run that succeeded. */
  startedAt: z.number().optional(),
  /** The run of failures since the last success. */
  failure: z.object({ at: z.number(), count: z.number(), message: z.string() }).optional(),
});
export type JobHistory = z.infer<typeof jobHistorySchema>;

const [FIRST_RETRY_MS, LONGEST_RETRY_MS] = [5_000, 15 * 60_000];
const [SHORTEST_GRACE_MS, LONGEST_GRACE_MS] = [60_000, 6 * 3600_000];

/** Counted from the last success, so that any number of missed runs is made up by one. */
function dueAt(interval: Interval, { enabledAt = 0, succeededAt }: JobHistory): number {
  if (succeededAt !== undefined) return interval.after(succeededAt);
  return interval.startsAtOnce ? enabledAt : interval.after(enabledAt);
}

export function nextRunAt(interval: Interval, history: JobHistory): number {
  const { failure } = history;
  if (!failure) return dueAt(interval, history);
  const backOff = Math.min(FIRST_RETRY_MS * 2 ** (failure.count - 1), LONGEST_RETRY_MS);
  return Math.min(failure.at + backOff, interval.after(failure.at));
}

/** Late by half a period, within bounds that leave a run time to finish. */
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
  const { succeededAt, startedAt, failure } = history;
  const interval = schedule?.text ?? history.interval;
  const changed = interval !== (history.interval ?? interval);
  const enabledAt = changed ? now : Math.min(history.enabledAt ?? now, now);
  return {
    ...(schedule && { enabledAt, ...(interval !== undefined && { interval }) }),
    ...(succeededAt !== undefined && { succeededAt: Math.min(succeededAt, now) }),
    ...(startedAt !== undefined && { startedAt: Math.min(startedAt, now) }),
    ...(schedule && failure && { failure: { ...failure, at: Math.min(failure.at, now) } }),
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
  /** Whether the Cell's safety depends on it. */
  watched: boolean;
  enabled: boolean;
  lastSuccessAt: Date | null;
  nextRunAt: Date | null;
  overdue: boolean;
  /** Set until the next success, and while the job's schedule cannot be read. */
  lastError: { at: Date; message: string } | null;
}

export function jobStatus(
  job: Pick<JobStatus, 'name' | 'watched'>,
  interval: Interval | undefined,
  history: JobHistory,
  now: number,
): JobStatus {
  const { enabledAt, succeededAt, failure } = history;
  return {
    name: job.name,
    watched: job.watched,
    enabled: enabledAt !== undefined,
    lastSuccessAt: succeededAt === undefined ? null : new Date(succeededAt),
    nextRunAt: interval ? new Date(nextRunAt(interval, history)) : null,
    overdue: interval !== undefined && isOverdue(interval, history, now),
    lastError: failure ? { at: new Date(failure.at), message: failure.message } : null,
  };
}

export function isTroubled({ lastError, overdue }: JobStatus): boolean {
  return lastError !== null || overdue;
}
