import { setTimeout as sleep } from 'node:timers/promises';

const HANG_MS = 60_000;

/** Waits for `look` to find something. The limit only ends a hang. */
export async function until<T>(
  what: string,
  look: () => T | false | undefined | Promise<T | false | undefined>,
): Promise<T> {
  for (const deadline = Date.now() + HANG_MS; Date.now() < deadline;) {
    const found = await look();
    if (found) return found;
    await sleep(50);
  }
  throw new Error(`Waited in vain for ${what}.`);
}
