import type { FaultReport } from './shim.js';

/** Runs `trial` at the steps `first`, `first + stride` and so on, until the operation has no such step. */
export async function* sweep<Result extends FaultReport>(
  first: number,
  stride: number,
  trial: (nth: number) => Promise<Result>,
): AsyncGenerator<Result> {
  for (let nth = first; ; nth += stride) {
    const result = await trial(nth);
    yield result;
    if (!result.struck) return;
  }
}
