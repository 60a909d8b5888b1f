import { CronTime } from 'cron';

/** How often a job runs: a span after its last success, or at the times of a cron expression. */
export interface Interval {
  /** Tells one interval from another: the normalised text, or the milliseconds given to `every`. */
  text?: string;
  /** The first due time after `time`, both in epoch milliseconds. */
  after(time: number): number;
  /** A duration is due at once when there is no earlier run; a cron expression waits for its time. */
  startsAtOnce: boolean;
}

const SECOND = 1000;
const DAY = 86_400 * SECOND;
const [SHORTEST, LONGEST] = [10 * SECOND, 3660 * DAY];

const UNITS: [name: RegExp, milliseconds: number][] = [
  [/^(s|secs?|seconds?)$/, SECOND],
  [/^(m|mins?|minutes?)$/, 60 * SECOND],
  [/^(h|hrs?|hours?)$/, 3600 * SECOND],
  [/^(d|days?)$/, DAY],
  [/^(w|wks?|weeks?)$/, 7 * DAY],
];

export const INTERVAL_RULE =
  'a duration from 10 seconds to 10 years (90s, 30m, 24h, 1d, 2 weeks) or a 5-field cron expression';

export function every(milliseconds: number): Interval {
  return { text: String(milliseconds), after: (time) => time + milliseconds, startsAtOnce: true };
}

/** Undefined if `text` does not keep to `INTERVAL_RULE`. */
export function parseInterval(text: string): Interval | undefined {
  const normalized = text.trim().toLowerCase().replace(/\s+/g, ' ');
  return parseDuration(normalized) ?? parseCron(normalized);
}

function parseDuration(text: string): Interval | undefined {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)\s*([a-z]+)$/.exec(text) ?? [];
  const span = Number(amount) * (UNITS.find(([name]) => name.test(unit))?.[1] ?? NaN);
  return span >= SHORTEST && span <= LONGEST ? { ...every(span), text } : undefined;
}

function parseCron(text: string): Interval | undefined {
  if (text.split(/\s+/).length !== 5) return undefined;
  try {
    const cron = new CronTime(text);
    const after = (time: number) => cron.getNextDateFrom(new Date(time)).toMillis();
    // Throws for a date that never comes, such as 30 February.
    after(Date.now());
    return { text, after, startsAtOnce: false };
  } catch {
    return undefined;
  }
}
