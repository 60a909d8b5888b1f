/** In epoch milliseconds. */
export interface Span {
  from: number;
  to: number;
}

export const toSpan = ({ from, to }: { from: string; to: string }): Span => ({
  from: Date.parse(from),
  to: Date.parse(to),
});

export const clamp = (time: number, { from, to }: Span) => Math.min(Math.max(time, from), to);

/** The parts of `shown` that no range covers. */
export function gapsIn(shown: Span, ranges: Span[]): Span[] {
  const starts = [shown.from, ...ranges.map(({ to }) => to)];
  return starts
    .map((from, index) => ({
      from: clamp(from, shown),
      to: clamp(ranges[index]?.from ?? shown.to, shown),
    }))
    .filter(({ from, to }) => to > from);
}

/** The time that can be restored and is closest to `time`. */
export function nearestIn(ranges: Span[], time: number): number {
  const distance = (other: number) => Math.abs(other - time);
  return (
    ranges.map((range) => clamp(time, range)).sort((a, b) => distance(a) - distance(b))[0] ?? time
  );
}
