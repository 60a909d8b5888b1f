import { CodedError, describeError, hasCode, toCodedError } from '../../engine/base/errors.js';
import { INTERRUPTED } from '../owner/as-owner.js';
import { isRoot } from '../owner/owner.js';
import { printable } from '../terminal.js';

export interface Failed {
  name: string;
  error: { code: string; message: string };
}

export function requireRoot(): void {
  if (isRoot() && process.platform === 'linux') return;
  throw new CodedError('forbidden', 'ROOT_NEEDED', '--each needs root on Linux', {
    detail: 'only root can act as the owner of each Cell. Run it with sudo.',
  });
}

/** One Cell that fails keeps no other from its turn, and makes the command exit with 1. */
export async function forEachCell<Cell extends { name: string }, Result extends object>(
  cells: Cell[],
  work: (cell: Cell) => Promise<Result>,
): Promise<(({ name: string } & Result) | Failed)[]> {
  const results = [];
  for (const cell of cells) {
    const { name } = cell;
    try {
      results.push({ name, ...(await work(cell)) });
    } catch (error) {
      if (hasCode(error, INTERRUPTED)) throw error;
      results.push({
        name,
        error: { code: toCodedError(error).code, message: describeError(error) },
      });
      process.exitCode = 1;
    }
  }
  return results;
}

export function describeFailures(cells: ({ name: string } | Failed)[]): string[] {
  return cells.flatMap((cell) =>
    'error' in cell ? printable(`! ${cell.name}: ${cell.error.code}: ${cell.error.message}`) : [],
  );
}
