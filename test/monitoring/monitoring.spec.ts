import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import { opsSql, setJobHistory, setSetting } from '../snapshots/catalogue.js';
import {
  flipByte,
  listSnapshots,
  partOf,
  takeAutoSnapshot,
  takeSnapshot,
} from '../snapshots/helpers.js';
import { eventually } from '../support/eventually.js';
import { startCell } from '../support/test-cell.js';
import { receiver } from './receiver.js';

const SETTINGS = '/api/snapshots/settings';

/** It is past a ten-second interval, and the first back-offs. */
const A_WHILE = 11_000;
/** It is past the time that a job must work again before its incident ends. */
const CALM = 61_000;

/** Lets an incident end. The alerter must have seen that all is well before the time passes. */
async function calmDown(cell) {
  const well = `SELECT 1 FROM state, json_each(state.value, '$.incidents') AS incident
    WHERE state.key = 'alerts.told' AND incident.value ->> 'job' NOTNULL AND incident.value ->> 'wellSince'`;
  await eventually(() => expect(opsSql(cell, well)).toHaveLength(1));
  await cell.runJobs(CALM);
}

describe('status', () => {
  it('goes from unprotected to protected, and says what is wrong on the way', async () => {
    const cell = await startCell();
    const status = async () => (await cell.http.get('/api/snapshots/status')).body;
    const summary = async () =>
      status().then(({ verdict, reasons }) => [verdict, ...reasons.map(({ code }) => code)]);
    cell.write('outputs/a.txt', 'a');
    expect(await summary()).toEqual(['unprotected', 'NO_SNAPSHOT', 'SCHEDULE_OFF']);

    const first = await takeSnapshot(cell);
    await cell.http.put(SETTINGS, { enabled: true, interval: '0 0 29 2 *' });
    await cell.http.post(`/api/snapshots/${first.id}/verify`);
    expect(await status()).toMatchObject({
      verdict: 'protected',
      reasons: [],
      advice: [{ code: 'NO_OFFSITE_COPY' }],
      lastSuccess: { id: first.id, at: first.createdAt },
      lastVerification: { snapshotId: first.id, ok: true },
      offsite: { configured: false, lastBundleAt: null },
    });

    flipByte(partOf(first, 'outputs'));
    await cell.http.post(`/api/snapshots/${first.id}/verify`);
    expect(await summary()).toEqual(['unprotected', 'NO_SNAPSHOT', 'SNAPSHOT_DAMAGED']);
    await takeSnapshot(cell);
    symlinkSync('unmounted', cell.path('exports'));
    await cell.http.post('/api/snapshots');
    expect(await summary()).toEqual(['at_risk', 'SNAPSHOT_DAMAGED', 'BACKUP_FAILED']);
  });
});

describe('metrics', () => {
  it('reports snapshots, failures, requests by route, and the process', async () => {
    const cell = await startCell();
    const { id, sizeBytes, createdAt } = await takeSnapshot(cell);
    await cell.http.get(`/api/snapshots/${id}`);
    symlinkSync('unmounted', cell.path('exports'));
    await cell.http.post('/api/snapshots');

    const lines = (await cell.http.get('/metrics')).bytes.toString().split('\n');

    expect(lines).toEqual(
      expect.arrayContaining([
        `relay_ops_snapshot_last_success_timestamp_seconds ${Date.parse(createdAt) / 1000}`,
        `relay_ops_snapshot_last_size_bytes ${sizeBytes}`,
        `relay_ops_cell_info{cell="${cell.root}",data_dir="${cell.root}"} 1`,
        'relay_ops_protection{verdict="at_risk"} 1',
        'relay_ops_operation_duration_seconds_count{kind="snapshot"} 1',
        'relay_ops_operation_failures_total{kind="snapshot"} 1',
        'relay_ops_http_request_duration_seconds_count{method="GET",route="/api/snapshots/:id",status="200"} 1',
        expect.stringMatching(/^process_resident_memory_bytes \d+$/),
      ]),
    );
  });
});

describe('alerts and the heartbeat', () => {
  it('alerts once for a run of failures, across a restart, and once when it clears', async () => {
    const [alerts, heartbeat] = [await receiver(), await receiver()];
    const cell = await startCell({
      RELAY_ALERT_URL: alerts.url.replace('//', '//user:p%40ss@'),
      RELAY_HEARTBEAT_URL: heartbeat.url,
    });
    symlinkSync('unmounted', cell.path('exports'));
    await cell.http.put(SETTINGS, { enabled: true });
    await cell.runJobs();
    await eventually(() =>
      expect(opsSql(cell, "SELECT value FROM state WHERE key = 'alerts.told'")[0].value).toContain(
        'backup',
      ),
    );
    await cell.restart();
    await cell.runJobs(A_WHILE);
    await eventually(async () =>
      expect(await listSnapshots(cell)).toMatchObject([{ status: 'failed' }, { status: 'failed' }]),
    );
    expect(heartbeat.calls).toEqual([]);

    mkdirSync(cell.path('unmounted'));
    await cell.runJobs(A_WHILE);
    await calmDown(cell);

    await eventually(() =>
      expect([alerts.events(), heartbeat.calls.length]).toEqual([
        ['backup failed', 'backup resolved'],
        1,
      ]),
    );
    expect(alerts.calls[0]).toMatchObject({
      method: 'POST',
      headers: { authorization: `Basic ${btoa('user:p@ss')}`, 'content-type': 'application/json' },
      body: { cellId: 'local', error: expect.stringContaining('mounted'), lastSuccessAt: null },
    });
  });

  it('alerts while the schedule cannot be read, and keeps to the last one known', async () => {
    const alerts = await receiver();
    const cell = await startCell({ RELAY_ALERT_URL: alerts.url });
    await cell.http.put(SETTINGS, { enabled: true, interval: '10s' });
    await cell.runJobs();

    opsSql(cell, 'ALTER TABLE settings RENAME TO lost');
    await cell.runJobs(A_WHILE);

    const ofBackup = () => alerts.calls.filter(({ body }) => body.job === 'backup');
    await eventually(() => expect(ofBackup()).toMatchObject([{ body: { event: 'failed' } }]));
    expect(ofBackup()[0].body.error).toContain('no such table: settings');
    opsSql(cell, 'ALTER TABLE lost RENAME TO settings');
    await cell.runJobs(A_WHILE);
    await calmDown(cell);
    await eventually(() =>
      expect(ofBackup().map(({ body }) => body.event)).toEqual(['failed', 'resolved']),
    );
  });

  it('alerts for an overdue backup, and retries a refused delivery', async () => {
    const alerts = await receiver((call) => (call === 1 ? 500 : 204));
    const cell = await startCell({ RELAY_ALERT_URL: alerts.url });
    await cell.stop();
    setSetting(cell, 'snapshot.autoBackup.enabled', 'true');
    setJobHistory(cell, 'backup', { enabledAt: 1, succeededAt: 1 });

    await cell.start();
    await calmDown(cell);

    await eventually(() =>
      expect(alerts.events()).toEqual(['backup overdue', 'backup overdue', 'backup resolved']),
    );
  });

  it.each([
    ['fail', { enabled: true, interval: '10s' }],
    ['are off', { enabled: false }],
  ])('sends no heartbeat for a verification while backups %s', async (_, settings) => {
    const heartbeat = await receiver();
    const cell = await startCell({
      RELAY_HEARTBEAT_URL: heartbeat.url,
      RELAY_VERIFY_INTERVAL: '10s',
    });
    await takeSnapshot(cell);
    symlinkSync('unmounted', cell.path('exports'));
    await cell.http.put(SETTINGS, settings);

    await cell.runJobs(A_WHILE);
    expect(cell.job('snapshot-verify').lastSuccessAt).not.toBeNull();
    await cell.runJobs(A_WHILE);
    expect(heartbeat.calls).toEqual([]);

    mkdirSync(cell.path('unmounted'));
    await takeSnapshot(cell);
    await cell.http.put(SETTINGS, { enabled: true, interval: '0 0 29 2 *' });
    await cell.runJobs(A_WHILE);
    await eventually(() => expect(heartbeat.calls).not.toEqual([]));
  });

  it('alerts, and turns the verdict, while retention fails', async () => {
    const alerts = await receiver();
    const cell = await startCell({ RELAY_ALERT_URL: alerts.url });
    const [old] = [await takeAutoSnapshot(cell), await takeAutoSnapshot(cell)];
    await eventually(async () => expect((await listSnapshots(cell))[1].verifiedAt).not.toBeNull());
    const lock = cell.path(`.relay-ops/locks/snapshot-${old.id}`);
    rmSync(lock);
    mkdirSync(lock);

    await cell.http.put(SETTINGS, { enabled: true, interval: '0 0 29 2 *', maxCount: 1 });

    await eventually(() => expect(alerts.events()).toContain('retention failed'));
    expect((await cell.http.get('/api/snapshots/status')).body).toMatchObject({
      verdict: 'at_risk',
      reasons: [{ code: 'JOB_FAILED', message: expect.stringContaining('retention') }],
    });
    rmSync(lock, { recursive: true });
    await cell.runJobs(A_WHILE);
    await calmDown(cell);
    await eventually(() => expect(alerts.events()).toContain('retention resolved'));
  });

  it('goes on backing up while the receiver hangs, and gives up on that call', async () => {
    const heartbeat = await receiver(() => undefined);
    const cell = await startCell({ RELAY_HEARTBEAT_URL: heartbeat.url });
    await cell.http.put(SETTINGS, { enabled: true, interval: '10s' });
    await eventually(() => expect(heartbeat.calls).not.toEqual([]));
    await cell.runJobs(A_WHILE);

    await eventually(async () =>
      expect(await listSnapshots(cell)).toMatchObject([
        { status: 'completed' },
        { status: 'completed' },
      ]),
    );
    await cell.http.put(SETTINGS, { enabled: false });

    await eventually(() => expect(heartbeat.calls.length).toBeGreaterThanOrEqual(3));
  });
});
