import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../support/eventually.js';
import type { Http } from '../support/http.js';
import type { ServerProcess } from '../support/process.js';
import { readTree } from '../support/tree.js';

// Free of jest, so that the benchmark and the torture run share it.

/** Waits until the timeline holds all that has been written. Resolves with a time at which it did. */
export async function settled(http: Http): Promise<string> {
  const now = new Date().toISOString();
  return eventually(async () => {
    const { ranges, lastMomentAt } = (await http.get('/api/timeline')).body;
    const end: string = ranges.at(-1)?.to ?? '';
    assert.ok(end > now && end > lastMomentAt, `The timeline ends at ${end}, before ${now}`);
    return end;
  });
}

/** Makes a snapshot of `at`, and unpacks it into the new folder `root` with its own script. */
export async function unpackMoment(http: Http, at: string, root: string) {
  const { status, body } = await http.post('/api/timeline/snapshots', { at });
  assert.equal(status, 201, JSON.stringify(body));
  execFileSync('sh', [join(body.filePath, 'restore.sh'), root], { stdio: 'pipe' });
  return body as { id: string; momentAt: string };
}

/** The ids of a server's follower processes, as Linux lists them. */
export function followersOf({ command }: ServerProcess): number[] {
  const { pid } = command.child;
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ');
  return children.filter(Boolean).map(Number).filter(isFollower);
}

export function isFollower(pid: number): boolean {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('timeline/follow/main.js');
  } catch {
    return false;
  }
}

/** With times in whole seconds, which is what `tar` brings back. */
export const treeOf = (root: string) => readTree(root, { timeUnitNs: 1_000_000_000n });
