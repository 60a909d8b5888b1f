import type { OperationName } from './rig/all-operations.js';
import type { Random } from './rig/random.js';

export interface Run {
  /** The form for CI: the same checks on fewer trials. */
  short: boolean;
  /** How many kills, power cuts, damaged copies or checks, and how long a soak, where that was given. */
  trials?: number;
  /** In place of the usual turns. */
  operations?: OperationName[];
  minutes?: number;
  /** The `main.js` of a build to try in place of this one. */
  program?: string;
  random: Random;
  /** Where rigs go. */
  directory: string;
  /** Prints a line of the summary. */
  note: (line: string) => void;
  /** Fails the run if there are any `violations`. */
  judge: (trial: string, violations: string[]) => void;
}

export type Harness = (run: Run) => Promise<void>;

/** Counts outcomes for the summary. */
export class Tally {
  private readonly counts = new Map<string, number>();

  add(outcome: string): void {
    this.counts.set(outcome, (this.counts.get(outcome) ?? 0) + 1);
  }

  toString(): string {
    return [...this.counts]
      .sort(([, a], [, b]) => b - a)
      .map(([outcome, count]) => `${count} ${outcome}`)
      .join(', ');
  }
}
