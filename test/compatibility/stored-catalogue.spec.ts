import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it, jest } from '@jest/globals';
import Database from 'better-sqlite3';
import { StateStore } from '../../src/engine/store/state-store.js';
import { receiver } from '../monitoring/receiver.js';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { PROJECT_ROOT } from '../support/process.js';
import { startCell, type TestCell } from '../support/test-cell.js';

const golden = (name: string) => join(PROJECT_ROOT, 'test/golden/catalogue-1', name);
const expected = JSON.parse(readFileSync(golden('expected.json'), 'utf8'));

/**
 * Unpacks the host, which lay in `/srv`, and changes the addresses in its state to those of this
 * test. That is done in schema 1, before the program under test has opened anything.
 */
function unpackHost(alertOrigin: string): CellFolder {
  const host = new CellFolder();
  execFileSync('tar', ['-xzpf', golden('host.tar.gz'), '-C', host.root]);
  const recordOf = (place: string) => createHash('sha256').update(place).digest('hex').slice(0, 8);
  const moves = [
    ['/srv/', `${host.root}/`],
    [expected.alertOrigin, alertOrigin],
    ...['backup/vault', 'backup/usb'].map((to) => [`/srv/${to}`, host.path(to)].map(recordOf)),
  ];

  const db = new Database(host.path('cell/relay-ops.db'));
  for (const table of ['settings', 'state']) {
    const move = db.prepare(
      `UPDATE ${table} SET key = replace(key, :from, :to), value = replace(value, :from, :to)`,
    );
    for (const [from, to] of moves) move.run({ from, to });
  }
  // An unpacked Cell is a copy. This one stands for the original, which an upgrade in place marks so.
  const directory = {
    inode: String(statSync(host.path('cell'), { bigint: true }).ino),
    path: host.path('cell'),
  };
  db.prepare("INSERT INTO settings VALUES ('cell.writer', ?)").run(
    JSON.stringify({ number: 0, id: '0', directory }),
  );
  db.close();
  for (const file of ['cell/.relay-ops/recovery.json', 'cell/.relay-ops/bundle-destinations.json'])
    host.write(file, host.read(file).replaceAll('/srv/', `${host.root}/`));
  return host;
}

// The server was stopped just after a bundle and a scheduled push had failed, with the disks
// unplugged, and after it had sent the alerts. The disks are back, and the retry is not yet due.
describe('relay-ops.db of schema 1', () => {
  let host: CellFolder, cell: TestCell, hook, clock;
  const get = async (path: string) => (await cell.http.get(path)).body;
  const metrics = async () => (await cell.http.get('/metrics')).bytes.toString().split('\n');
  const alerts = () => hook.calls.map(({ body }) => body.text);
  const PUSH_IS_FAILING = 'relay_ops_job_troubled{task="vault-push:offsite"} 1';

  beforeAll(async () => {
    hook = await receiver();
    host = unpackHost(new URL(hook.url).origin);
    clock = jest.spyOn(Date, 'now').mockReturnValue(Date.parse(expected.stoppedAt));
    cleanUp(() => clock.mockRestore());
    const bundles = {
      RELAY_RECOVERY_DESTINATION: host.path('backup/bundles'),
      RELAY_RECOVERY_KEY_FILE: host.path('keys/recovery.key'),
    };
    cell = await startCell(bundles, host.path('cell'));
  });

  it.each(Object.keys(expected.settings))('has the settings of %s', async (path) => {
    expect(await get(path)).toMatchObject(expected.settings[path]);
  });

  it('lists its snapshots, its restore and who did what', async () => {
    const { snapshots } = await get('/api/snapshots');

    expect(snapshots).toMatchObject(expected.snapshots);
    expect(await get('/api/snapshots/restores')).toMatchObject({ restores: expected.restores });
    expect(await get('/api/audit')).toMatchObject(expected.audit);
  });

  it('takes each token within its scope, and not the revoked one', async () => {
    const answers = (token: string) =>
      Promise.all(
        ['/metrics', '/api/snapshots', '/api/audit'].map(
          async (path) => (await cell.http.get(path, { Authorization: `Bearer ${token}` })).status,
        ),
      );

    expect(await answers(expected.tokens.prometheus)).toEqual([200, 403, 403]);
    expect((await answers(expected.tokens.cron)).slice(1)).toEqual([200, 403]);
    expect(await answers(expected.tokens.former)).toEqual([401, 401, 401]);
  });

  it('knows its vaults, with their last push and check and the proved key', async () => {
    expect((await get('/api/vaults')).vaults).toMatchObject(expected.vaults);
  });

  it('knows its bundles, and that the last one failed', async () => {
    const status = await get('/api/snapshots/status');

    // That bundle was asked for by hand. It counts as the job's failure, so the schedule retries it.
    const retryAt = new Date(Date.parse(status.offsite.lastError.at) + 5000).toISOString();
    expect(status.offsite).toMatchObject({ ...expected.offsite, nextRunAt: retryAt });
    expect(status.offsite.lastError.message).toContain('RECOVERY_DESTINATION_EMPTY');
    expect(status.reasons.map(({ code }) => code)).toContain('OFFSITE_FAILED');
    expect((await get('/api/recovery/bundles')).bundles).toMatchObject(expected.bundles);
    expect((await get('/api/recovery')).receipts).toMatchObject(expected.receipts);
  });

  it('keeps no failure outside the record of outcomes', () => {
    const keys = cell.server.app.get(StateStore).keys('');
    expect(keys.filter((key) => /failures?$/i.test(key))).toEqual([]);
    expect(keys).toEqual(expect.arrayContaining(['outcome.bundle', 'outcome.vault-probe:offsite']));
  });

  it('knows when each job last succeeded, which one is failing, and what is due next', async () => {
    expect(await metrics()).toEqual(
      expect.arrayContaining([...expected.jobSuccesses, PUSH_IS_FAILING]),
    );
    expect((await get('/api/snapshots/status')).nextRunAt).toBe(expected.nextBackupAt);
  });

  it('retries the push, on the same line, and tells the address that heard of the failure', async () => {
    clock.mockReturnValue(Date.parse(expected.stoppedAt) + 30_000);

    // An incident ends once its subject has been well for a minute.
    await eventually(() => {
      clock.mockReturnValue(Date.now() + 500);
      expect(alerts()).toContainEqual(expect.stringMatching(/vault-push:offsite works again/));
    });

    expect(await get('/api/alerts')).toMatchObject(expected.alerts);
    expect(hook.calls[0].url).toBe('/hooks/night-shift');
    expect(alerts()).not.toContainEqual(
      expect.stringMatching(/scheduled vault-(push|prune).* failed/),
    );
    expect(await metrics()).not.toContain(PUSH_IS_FAILING);
    expect((await get('/api/operations')).operations).toContainEqual(
      expect.objectContaining({ kind: 'vault-push', subject: 'offsite', status: 'completed' }),
    );
    expect((await get('/api/vaults/offsite/points')).points).toMatchObject(
      [4, 3, 2, 1].map((sequence) => ({ sequence, own: true })),
    );
  });
});
