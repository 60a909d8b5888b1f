import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../../test/support/eventually.js';
import { processTree, proportionalBytes, usageOf } from '../../test/support/process-usage.js';
import { Command, runCommand } from '../../test/support/process.js';
import { buildStandardCell } from '../standard-cell.js';
import type { Suite } from '../suite.js';

const CELLS = 10;
/** Each Cell is this share of the standard one, so that ten of them are as large as it is. */
const SHARE = 0.1;
/** V8 gives back what the start has used within this time. */
const SETTLE_MS = 45_000;
const WATCH_MS = 20_000;
const START_LIMIT_MS = 300_000;

/** What `run --follow` takes while nothing happens, on ten Cells that each have a timeline and a vault. */
const suite: Suite = async ({ scale, directory, report }) => {
  const followers: Command[] = [];
  try {
    for (let index = 0; index < CELLS; index++) {
      const variables = { RELAY_DATA_DIR: join(directory, `cell-${index}`), HOME: directory };
      await buildStandardCell(variables.RELAY_DATA_DIR, scale * SHARE);
      const offsite = [
        '--destination',
        join(directory, `vault-${index}`),
        '--key-out',
        join(directory, 'key.txt'),
      ];
      const { code, stderr } = await runCommand(['setup', '--yes', ...offsite], variables);
      if (code !== 0) throw new Error(stderr);
      followers.push(new Command(['run', '--follow'], variables));
    }
    await eventually(() => {
      // The waiter and the timeline's follower stay, and the worker has ended.
      const isIdle = ({ child, stdout }: Command) =>
        stdout.includes('vault-push completed') && processTree(child.pid).length === 2;
      if (!followers.every(isIdle)) throw new Error('A Cell has not become idle');
    }, START_LIMIT_MS);
    await sleep(SETTLE_MS);

    const mean = (read: (pid?: number) => number) =>
      followers.reduce((sum, { child }) => sum + read(child.pid), 0) / CELLS;
    const cpuMs = () =>
      mean((pid) => processTree(pid).reduce((sum, one) => sum + usageOf(one).cpuMs, 0));
    const before = cpuMs();
    await sleep(WATCH_MS);
    report({
      name: 'run --follow, idle: PSS of all its processes, mean of ten',
      value: mean(proportionalBytes) / 1e6,
      unit: 'MB',
      atMost: 60,
    });
    report({
      name: 'run --follow, idle: processor time in a minute',
      value: ((cpuMs() - before) * 60_000) / WATCH_MS,
      unit: 'ms',
    });
  } finally {
    await Promise.all(followers.map((follower) => follower.stop()));
  }
};
export default suite;
