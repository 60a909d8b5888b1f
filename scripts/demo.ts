import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stopSignal } from '../src/cli/commands/serve.js';
import type { Http } from '../test/support/http.js';
import { PROJECT_ROOT, serveProcess } from '../test/support/process.js';
import { succeeded } from '../bench/measure.js';

/** Three snapshots with a change between each two, so that there is something to compare. */
async function fill(http: Http): Promise<void> {
  const snapshot = (label: string) => succeeded(http.post('/api/snapshots', { label }));
  await succeeded(http.post('/api/data/seed', { snapshotFirst: false }));
  await snapshot('Freshly seeded');
  await succeeded(http.upload('van-checklist.md', '- [ ] Load the Tuesday round first\n'));
  await snapshot('With the van checklist');
  await succeeded(http.upload('holiday-hours.txt', 'No roasting on bank holidays.\n'));
  await snapshot('With the holiday hours');
}

const stopRequested = stopSignal();
const root = mkdtempSync(join(tmpdir(), 'relay-ops-demo-'));
try {
  for (const folder of ['plugins', 'packs']) {
    cpSync(join(PROJECT_ROOT, 'docs/examples', folder), join(root, folder), { recursive: true });
  }
  const { http, command } = await serveProcess(root, { NODE_ENV: 'development' });
  try {
    await fill(http);
    console.log(`A demo Cell is running, with sample data, a plugin, a pack and three snapshots.
  Console    ${http.url}/
  Swagger    ${http.url}/docs
  Telemetry  ${http.url}/api/telemetry
  Snapshots  ${http.url}/api/snapshots
  Files      ${root}
Two of its tasks are running, so a whole restore offers to cancel them.
Press Ctrl-C to stop the server and delete the Cell.`);
    await Promise.race([stopRequested, command.finished]);
  } finally {
    await command.stop();
  }
} finally {
  rmSync(root, { recursive: true, force: true });
}
