// Takes a snapshot, runs a migration, and restores the snapshot if the migration fails.
//   RELAY_URL=http://127.0.0.1:3000 RELAY_API_TOKEN=… node deploy.mjs npm run migrate
// It needs an admin token. Stop Relay and its agents first, since a rollback takes back everything.
// It exits with 0 if the migration succeeded, with 2 if it was rolled back, and with 1 if the
// snapshot or the rollback failed. After a failed rollback, restore the printed snapshot by hand.

import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

const { RELAY_URL, RELAY_API_TOKEN } = process.env;
const [command, ...args] = process.argv.slice(2);
if (!RELAY_URL || !command) throw new Error('Set RELAY_URL, and name the command that migrates.');

/** Repeats a request for up to ten minutes while the server is busy or out of reach. */
async function call(path, init = {}) {
  const headers = { ...init.headers, Authorization: `Bearer ${RELAY_API_TOKEN}` };
  for (const deadline = Date.now() + 600_000; Date.now() < deadline;) {
    const signal = AbortSignal.timeout(60_000);
    const response = await fetch(RELAY_URL + path, { ...init, headers, signal }).catch((error) =>
      console.error(`No answer from ${RELAY_URL}: ${error.cause?.code ?? error.message}`),
    );
    if (response?.ok) return response.json();
    const wait = response?.headers.get('Retry-After');
    if (response && !wait && response.status < 502) throw new Error(await response.text());
    await sleep((wait ?? 2) * 1000);
  }
  throw new Error(`Gave up on ${path}.`);
}

/** Starts long work once, however often the request is repeated, and waits for its result. */
async function run(path, body = {}) {
  const headers = { 'Idempotency-Key': randomUUID(), Prefer: 'respond-async' };
  let operation = await call(path, { method: 'POST', headers, body: JSON.stringify(body) });
  while (operation.status === 'running') {
    await sleep(250);
    operation = await call(`/api/operations/${operation.id}`);
  }
  if (operation.error) throw new Error(JSON.stringify(operation.error));
  return operation.result;
}

const snapshot = await run('/api/snapshots', { label: 'Before the deploy' });
console.log(`Snapshot ${snapshot.id} is the way back.`);

const migration = spawnSync(command, args, { stdio: 'inherit' });
if (migration.status !== 0) {
  console.error(migration.error?.message ?? 'The migration failed.');
  // With Relay stopped, a task that is still marked as running must not bar the way back.
  const { preRestoreSnapshotId } = await run(
    `/api/snapshots/${snapshot.id}/restore?cancelTasks=true`,
  );
  console.error(`Rolled back. Snapshot ${preRestoreSnapshotId} holds what the migration left.`);
  process.exitCode = 2;
}
