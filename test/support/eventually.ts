import { setTimeout as sleep } from 'node:timers/promises';

/** Repeats `check` until it stops throwing. The limit only ends a hang; it measures nothing. */
export async function eventually<T>(check: () => T | Promise<T>, limitMs = 60_000): Promise<T> {
  for (const deadline = performance.now() + limitMs; ; await sleep(25)) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
  }
}
