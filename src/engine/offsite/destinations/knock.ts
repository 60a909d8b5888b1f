import { statfs } from 'node:fs/promises';
import { Deadline } from './deadline.js';

const SILENCE_MS = 20_000;

const knocks = new Map<string, Promise<unknown>>();

/**
 * A call into a hung mount keeps one of the few threads that all file access shares. So the calls
 * that open an operation wait for one knock, and the mount is not asked again until that returns.
 */
export function knock(root: string): Promise<unknown> {
  const answer =
    knocks.get(root) ??
    statfs(root)
      .catch(() => undefined)
      .finally(() => knocks.delete(root));
  knocks.set(root, answer);
  return answer;
}

/** For a look at a folder that does not go through its destination. Throws if the mount hangs. */
export async function assertAnswers(root: string): Promise<void> {
  await new Deadline(SILENCE_MS).watch(() => knock(root));
}
