/** One figure of a run, with the target that it is held to, if it has one. */
export interface Figure {
  name: string;
  value: number;
  unit: 's' | 'ms' | 'MB' | 'x' | '';
  atLeast?: number;
  atMost?: number;
}

export interface BenchContext {
  /** 1 is the standard Cell: about 500 MB in 10,000 files. */
  scale: number;
  /** How often each measurement is repeated; the median counts. */
  runs: number;
  /** An empty folder for this suite, removed afterwards. */
  directory: string;
  report: (figure: Figure) => void;
}

/** What each file of `suites/` exports as its default. */
export type Suite = (context: BenchContext) => Promise<void>;
