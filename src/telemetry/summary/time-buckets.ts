import { toEpochSeconds } from '../../platform/database/time-column.js';

/** From its first second up to but not including its second, in epoch seconds. */
export type Span = [from: number, until: number];

const HOUR = 3600;

function localMidnight(now: Date, month: number, day: number): number {
  return toEpochSeconds(new Date(now.getFullYear(), month, day));
}

/** By the calendar, since a day on which the clocks change does not have 24 hours. */
export function localDay(now: Date, daysAgo = 0): Span {
  const [month, day] = [now.getMonth(), now.getDate() - daysAgo];
  return [localMidnight(now, month, day), localMidnight(now, month, day + 1)];
}

export function localMonth(now: Date): Span {
  return [localMidnight(now, now.getMonth(), 1), localMidnight(now, now.getMonth() + 1, 1)];
}

/** The current local hour and those before it. In some zones these are not the hours of UTC. */
export function localHour(now: Date, hoursAgo: number): Span {
  const from = toEpochSeconds(now) - now.getMinutes() * 60 - now.getSeconds() - hoursAgo * HOUR;
  return [from, from + HOUR];
}

/** The last `length` spans, oldest first. */
export function lastSpans(length: number, spanAt: (ago: number) => Span): Span[] {
  return Array.from({ length }, (_, index) => spanAt(length - 1 - index));
}
