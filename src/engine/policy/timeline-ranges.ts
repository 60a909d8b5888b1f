/** Both ends belong to it. In epoch milliseconds. */
export interface Span {
  from: number;
  to: number;
}

interface Followed {
  spans: Span[];
}

/** The times that can be restored, oldest first. Spans that touch become one. */
export function rangesOf(chains: Followed[]): Span[] {
  const ranges: Span[] = [];
  for (const { from, to } of chains.flatMap(({ spans }) => spans).sort((a, b) => a.from - b.from)) {
    const last = ranges.at(-1);
    if (last && from <= last.to + 1) last.to = Math.max(last.to, to);
    else ranges.push({ from, to });
  }
  return ranges;
}

/**
 * Where a clock that was set back has made a time happen twice, the later one is meant.
 * @param chains Oldest first.
 */
export function chainAt<Chain extends Followed>(chains: Chain[], at: number): Chain | undefined {
  return chains.findLast(({ spans }) => spans.some(({ from, to }) => from <= at && at <= to));
}

/** Of two that are as near, the earlier: it cannot hold what happened at `at`. */
export function nearestTime(ranges: Span[], at: number): number | undefined {
  return ranges
    .map(({ from, to }) => Math.min(Math.max(at, from), to))
    .sort((a, b) => Math.abs(a - at) - Math.abs(b - at) || a - b)[0];
}

/** The last time at which the chain is known to have held the Cell's state. */
export function endOf({ spans }: Followed): number {
  return spans.at(-1)?.to ?? -Infinity;
}
