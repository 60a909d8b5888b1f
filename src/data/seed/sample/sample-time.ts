const MINUTE = 60_000;

export const minutesBefore = (time: Date, minutes: number): Date =>
  new Date(time.getTime() - minutes * MINUTE);

export const daysBefore = (time: Date, days: number): Date => minutesBefore(time, days * 24 * 60);

/**
 * A moment `share` of the way through a local calendar day. Today counts only up to `now`, so that
 * it has its events at whatever hour the seed runs, and none lies ahead.
 */
export function duringDay(now: Date, daysAgo: number, share: number): Date {
  const midnight = (days: number) =>
    new Date(now.getFullYear(), now.getMonth(), now.getDate() - days).getTime();
  const [start, end] = [midnight(daysAgo), Math.min(midnight(daysAgo - 1), now.getTime())];
  return new Date(start + share * (end - start));
}
