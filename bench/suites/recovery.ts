import { randomBytes } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { CreatedBundleDto } from '../../src/recovery/recovery.dto.js';
import { serveProcess } from '../../test/support/process.js';
import {
  diskMegabytes,
  median,
  MemoryWatch,
  peakMemory,
  settleDisk,
  succeeded,
  underProbe,
} from '../measure.js';
import { buildStandardCell } from '../standard-cell.js';
import type { Suite } from '../suite.js';

const STEPS = [
  { step: 'create', name: 'create, with its first snapshot and its check' },
  { step: 'verify', name: 'verify' },
  { step: 'drill', name: 'drill' },
] as const;

/** On a fresh server with no snapshot to share parts with, which is the slowest case. */
async function measureRecovery(root: string, destination: string, keyFile: string) {
  const server = await serveProcess(root, {
    RELAY_LOG_LEVEL: 'warn',
    RELAY_RECOVERY_DESTINATION: destination,
    RELAY_RECOVERY_KEY_FILE: keyFile,
  });
  try {
    const { http } = server;
    const memory = new MemoryWatch(server);
    let bundleFile: string | undefined;
    const post = async (path: string) => {
      await settleDisk();
      return underProbe(http, async () => {
        const answer = await succeeded(http.post(path, bundleFile && { bundleFile }));
        ({ bundleFile } = (answer.body as CreatedBundleDto).receipt);
      });
    };
    const create = await post('/api/recovery');
    const verify = await post('/api/recovery/verify');
    const drill = await post('/api/recovery/drill');
    return { create, verify, drill, peak: memory.stop() };
  } finally {
    await server.command.stop();
  }
}

const suite: Suite = async ({ scale, runs, directory, report }) => {
  const [root, output] = [join(directory, 'cell'), join(directory, 'output')];
  const keyFile = join(directory, 'recovery.key');
  writeFileSync(keyFile, randomBytes(32), { mode: 0o600 });
  await buildStandardCell(root, scale);

  const results = [];
  for (let run = 0; run < runs; run++) {
    const result = await measureRecovery(root, output, keyFile);
    results.push({ ...result, stored: await diskMegabytes(output) });
    // The Cell also forgets its destination, which would otherwise look unmounted.
    const state = ['snapshots', '.relay-ops', 'relay-ops.db'].map((name) => join(root, name));
    for (const path of [output, ...state]) rmSync(path, { recursive: true });
  }

  for (const { step, name } of STEPS)
    report({ name, value: median(results.map((result) => result[step].seconds)), unit: 's' });
  report({
    name: 'size of the bundle',
    value: median(results.map(({ stored }) => stored)),
    unit: 'MB',
  });
  const worstLive = results.map((result) =>
    Math.max(...STEPS.map(({ step }) => result[step].worstLiveMs)),
  );
  report({
    name: 'slowest liveness answer meanwhile',
    value: median(worstLive),
    unit: 'ms',
    atMost: 100,
  });
  report(peakMemory(median(results.map(({ peak }) => peak)), scale));
};
export default suite;
