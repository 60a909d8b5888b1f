import { statfs } from 'node:fs/promises';
import { Deadline } from './deadline.js';
import { MountCalls } from './mount-calls.js';

const SILENCE_MS = 20_000;

const knocks = new Map<string, Promise<unknown>>();

/**
 * The calls that open an operation wait for one knock, so that none of them piles up behind a hung
 * mount, to be carried out long after it was given up.
 */
export function knock(root: string): Promise<unknown> {
  const answer =
    knocks.get(root) ??
    MountCalls.of(root)
      .inTurn(() => statfs(root))
      .catch(() => undefined)
      .finally(() => knocks.delete(root));
  knocks.set(root, answer);
  return answer;
}

/** For a look at a folder that does not go through its destination. Throws if the mount hangs. */
export function lookAt<T>(root: string, look: (root: string) => Promise<T>): Promise<T> {
  return new Deadline(SILENCE_MS).watch(async () => {
    await knock(root);
    return MountCalls.of(root).inTurn(() => look(root));
  });
}
