const SECOND = 1000;
const DAY = 86_400 * SECOND;
const [SHORTEST, LONGEST] = [10 * SECOND, 3660 * DAY];

/** Longest first. A bare `m`, in either case, is a minute. */
const UNITS = [
  { name: 'year', spelling: /^(y|yrs?|years?)$/, span: 365 * DAY },
  { name: 'month', spelling: /^(mos?|months?)$/, span: 30 * DAY },
  { name: 'week', spelling: /^(w|wks?|weeks?)$/, span: 7 * DAY },
  { name: 'day', spelling: /^(d|days?)$/, span: DAY },
  { name: 'hour', spelling: /^(h|hrs?|hours?)$/, span: 3600 * SECOND },
  { name: 'minute', spelling: /^(m|mins?|minutes?)$/, span: 60 * SECOND },
  { name: 'second', spelling: /^(s|secs?|seconds?)$/, span: SECOND },
];

/** One amount and its unit, with what may part it from the next. */
const TERM = /(\d+(?:\.\d+)?)\s*([a-z]+)(?:,?\s*(?:and\s+)?(?=\d)|$)/gy;

export interface Duration {
  milliseconds: number;
  /** Such as `1 hour 30 minutes`. */
  words: string;
}

/** Reads `90s`, `1h30m` or `2 weeks`. Each unit is shorter than the one before, so `1M 30m` is refused. */
export function parseDuration(typed: string, shortestMs = SHORTEST): Duration | undefined {
  const text = typed.trim().toLowerCase();
  const words: string[] = [];
  let [milliseconds, read, previousSpan] = [0, 0, Infinity];
  for (const [term, digits, spelled = ''] of text.matchAll(TERM)) {
    const unit = UNITS.find(({ spelling }) => spelling.test(spelled));
    if (!unit || unit.span >= previousSpan) return undefined;
    const amount = Number(digits);
    words.push(`${amount} ${unit.name}${amount === 1 ? '' : 's'}`);
    milliseconds += amount * unit.span;
    read += term.length;
    previousSpan = unit.span;
  }
  const valid = read === text.length && milliseconds >= shortestMs && milliseconds <= LONGEST;
  return valid ? { milliseconds, words: words.join(' ') } : undefined;
}
