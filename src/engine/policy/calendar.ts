const [MINUTE_MS, HOUR_MS, DAY_MS] = [60_000, 3600_000, 86_400_000];

/** How many minutes local time is behind UTC at `time`, as `getTimezoneOffset` gives it. */
export type Zone = (time: number) => number;

export const LOCAL_ZONE: Zone = (time) => new Date(time).getTimezoneOffset();

/** 1 January 1970 was a Thursday, and weeks begin on Monday. */
const DAYS_SINCE_MONDAY = 3;

/** For each rule, its word and the name of the period that a wall-clock time falls in. */
const RULES = {
  // The hour that comes twice when clocks go back is two periods.
  keepHourly: ['hourly', (wall, offset) => `${Math.floor(wall / HOUR_MS)} ${offset}`],
  keepDaily: ['daily', (wall) => Math.floor(wall / DAY_MS)],
  keepWeekly: ['weekly', (wall) => Math.floor((wall / DAY_MS + DAYS_SINCE_MONDAY) / 7)],
  keepMonthly: ['monthly', (wall) => new Date(wall).toISOString().slice(0, 7)],
  keepYearly: ['yearly', (wall) => new Date(wall).getUTCFullYear()],
} satisfies Record<string, [string, (wall: number, offset: number) => string | number]>;

export type CalendarRule = keyof typeof RULES;
export const CALENDAR_RULES = Object.keys(RULES) as CalendarRule[];

/** The newest of `copies`, which come newest first, in each rule's last periods that have one. */
export function* keptByCalendar<T extends { createdAt: number }>(
  copies: readonly T[],
  counts: Record<CalendarRule, number>,
  zone: Zone,
): Generator<[copy: T, reason: string]> {
  for (const rule of CALENDAR_RULES) {
    const [reason, periodOf] = RULES[rule];
    const periods = new Set<string | number>();
    for (const copy of copies) {
      if (periods.size >= counts[rule]) break;
      const offset = zone(copy.createdAt);
      const period = periodOf(copy.createdAt - offset * MINUTE_MS, offset);
      if (!periods.has(period)) yield [copy, reason];
      periods.add(period);
    }
  }
}
