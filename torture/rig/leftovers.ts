import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SCRATCH_PREFIX } from '../../src/engine/base/cell-layout.js';
import { unless } from '../../src/engine/base/errors.js';
import { FileLock } from '../../src/engine/base/io/file-lock.js';
import { walk } from './content.js';
import type { Rig } from './rig.js';

const PATIENCE_MS = 15_000;
const HELD_WHILE_SERVED = ['server', 'worker', 'keeper'];

/** Staging folders, plaintext, journals and locks. Those of background work get time to go. */
export async function leftovers(rig: Rig): Promise<string[]> {
  const deadline = Date.now() + PATIENCE_MS;
  let found = look(rig);
  while (found.length > 0 && Date.now() < deadline) {
    await sleep(50);
    found = look(rig);
  }
  return found;
}

function look(rig: Rig): string[] {
  // A file can go between being listed and being looked at.
  const paths = unless(['ENOENT'], () => [...walk(rig.disk)].map(([path]) => path));
  if (!paths) return look(rig);
  const locks = readdirSync(join(rig.cell.state, 'locks')).filter(
    (name) => !HELD_WHILE_SERVED.includes(name),
  );
  const isHeld = (name: string) => {
    const release = new FileLock(rig.cell, name).tryAcquire();
    release?.();
    return !release;
  };
  return [
    ...paths.filter(isLitter).map((path) => `${path} is left`),
    ...locks.filter(isHeld).map((name) => `the lock ${name} is held`),
  ];
}

function isLitter(path: string): boolean {
  // What a cut push leaves there gets a day's grace.
  if (path.startsWith('vault/')) return false;
  // The claims of a take-over stay. So does the draft of one that was cut, which has a few bytes and is never read.
  if (path.startsWith('bundles/claims')) return false;
  // SQLite unlinks a temporary file as it opens it, and never flushes that.
  if (path.startsWith('tmp/etilqs_')) return false;
  return (
    basename(path).startsWith(SCRATCH_PREFIX) ||
    basename(path).startsWith('.removed-') ||
    path.endsWith('restore-journal.json') ||
    path.startsWith('tmp/') ||
    (path.startsWith('bundles/') && !/\.relay-recovery(\.receipt\.json)?$/.test(path))
  );
}
