import type { Facts } from './content.js';
import type { Rig } from './rig.js';
import { keyed, type Write } from './traffic.js';

/** Of the writes that were answered, those just before the crash are the ones at risk. */
const LAST_ANSWERED = 6;

/**
 * Asks without changing anything whether a key is in use: a body that is not JSON is a 422 under
 * such a key, and a 400 under a free one.
 */
async function isInUse({ http }: Rig, key: string): Promise<boolean> {
  const { status, bytes } = await http.post('/api/logs', '{', keyed(key));
  if (status !== 400 && status !== 422) throw new Error(`A key’s probe got ${bytes.toString()}`);
  return status === 422;
}

/** After any crash, a key must be in use exactly if its request has taken effect. */
export async function examineKey(rig: Rig, key: string, hasEffect: boolean): Promise<string[]> {
  if ((await isInUse(rig, key)) === hasEffect) return [];
  return [`a retry with the key ${key} would ${hasEffect ? 'run a second time' : 'never run'}`];
}

export async function examineWriteKeys(rig: Rig, writes: Write[], live: Facts): Promise<string[]> {
  const withKey = writes.filter(({ key }) => key !== undefined);
  const atRisk = [
    ...withKey.filter(({ outcome }) => outcome === 'unanswered').slice(0, 4 * LAST_ANSWERED),
    ...withKey.filter(({ outcome }) => outcome !== 'unanswered').slice(-LAST_ANSWERED),
  ];
  const problems: string[] = [];
  // A write's first fact is a row, and a write that is meant to fail has none.
  for (const {
    key = '',
    facts: [row = ''],
  } of atRisk)
    problems.push(...(await examineKey(rig, key, live.has(row))));
  return problems;
}
