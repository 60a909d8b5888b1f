import { z } from 'zod';
import type { Interval } from './interval.js';

/** What is remembered of a job across restarts. Times are epoch milliseconds. */
export const jobHistorySchema = z.object({
  enabledAt: z.number().optional(),
  succeededAt: z.number().optional(),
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
export function isOverdue(interval: Interval, history: JobHistory, now: number): boolean {
  const due = Math.max(dueAt(interval, history), history.enabledAt ?? 0);
  const grace = (interval.after(due) - due) / 2;
  return now > due + Math.min(Math.max(grace, SHORTEST_GRACE_MS), LONGEST_GRACE_MS);
}

/** The history as it should stand now: after a change of the switch, or a clock that was set back. */
export function settle(history: JobHistory, enabled: boolean, now: number): JobHistory {
  const { enabledAt = now, succeededAt, failure } = history;
  return {
    ...(enabled && { enabledAt: Math.min(enabledAt, now) }),
    ...(succeededAt !== undefined && { succeededAt: Math.min(succeededAt, now) }),
    ...(enabled && failure && { failure: { ...failure, at: Math.min(failure.at, now) } }),
  };
}
