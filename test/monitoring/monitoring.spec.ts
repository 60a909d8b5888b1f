import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import { jobHistory, opsSql, setJobHistory, setSetting } from '../snapshots/catalogue.js';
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

/** Spares the wait for a job's next run. */
function makeDue(cell, job: string): void {
  const { failure, ...history } = jobHistory(cell, job);
  const earlier = failure
    ? { failure: { ...failure, at: 1 } }
    : { succeededAt: Date.now() - 10_000 };
  setJobHistory(cell, job, { ...history, ...earlier });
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
    expect(await summary()).toEqual(['at_risk', 'BACKUP_FAILED', 'SNAPSHOT_DAMAGED']);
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
    await eventually(() =>
      expect(opsSql(cell, "SELECT value FROM state WHERE key = 'alerts.told'")[0].value).toContain(
        'backup',
      ),
    );
    await cell.restart();
    makeDue(cell, 'backup');
    await eventually(async () =>
      expect(await listSnapshots(cell)).toMatchObject([{ status: 'failed' }, { status: 'failed' }]),
    );
    expect(heartbeat.calls).toEqual([]);

    mkdirSync(cell.path('unmounted'));
    makeDue(cell, 'backup');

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
    await eventually(() => expect(jobHistory(cell, 'backup')).toHaveProperty('succeededAt'));

    opsSql(cell, 'ALTER TABLE settings RENAME TO lost');
    makeDue(cell, 'backup');

    const ofBackup = () => alerts.calls.filter(({ body }) => body.job === 'backup');
    await eventually(() => expect(ofBackup()).toMatchObject([{ body: { event: 'failed' } }]));
    expect(ofBackup()[0].body.error).toContain('no such table: settings');
    await eventually(() => expect(jobHistory(cell, 'backup')).toHaveProperty('failure'));
    opsSql(cell, 'ALTER TABLE lost RENAME TO settings');
    makeDue(cell, 'backup');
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

    await eventually(() =>
      expect(alerts.events()).toEqual(['backup overdue', 'backup overdue', 'backup resolved']),
    );
  });

  it('sends no heartbeat for a verification while backups fail', async () => {
    const heartbeat = await receiver();
    const cell = await startCell({
      RELAY_HEARTBEAT_URL: heartbeat.url,
      RELAY_VERIFY_INTERVAL: '10s',
    });
    const job = (name: string) => jobHistory(cell, name);
    await takeSnapshot(cell);
    symlinkSync('unmounted', cell.path('exports'));
    await cell.http.put(SETTINGS, { enabled: true, interval: '10s' });

    await eventually(() => expect(job('backup')).toHaveProperty('failure'));
    setJobHistory(cell, 'snapshot-verify', { succeededAt: 1 });
    await eventually(() => expect(job('snapshot-verify').succeededAt).toBeGreaterThan(1));
    makeDue(cell, 'backup');

    await eventually(() =>
      expect(job('backup').failure.at).toBeGreaterThan(job('snapshot-verify').succeededAt),
    );
    expect(heartbeat.calls).toEqual([]);

    mkdirSync(cell.path('unmounted'));
    makeDue(cell, 'backup');
    await eventually(() => expect(heartbeat.calls).not.toEqual([]));
  });

  it('sends no heartbeat for a verification while backups are off', async () => {
    const heartbeat = await receiver();
    const cell = await startCell({ RELAY_HEARTBEAT_URL: heartbeat.url });
    await takeSnapshot(cell);
    const verified = async () => {
      setJobHistory(cell, 'snapshot-verify', { succeededAt: 1 });
      await eventually(() =>
        expect(jobHistory(cell, 'snapshot-verify').succeededAt).toBeGreaterThan(1),
      );
    };

    await verified();
    await verified();
    expect(heartbeat.calls).toEqual([]);

    await cell.http.put(SETTINGS, { enabled: true, interval: '0 0 29 2 *' });
    await verified();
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
    makeDue(cell, 'retention');
    await eventually(() => expect(alerts.events()).toContain('retention resolved'));
  });

  it('goes on backing up while the receiver hangs, and gives up on that call', async () => {
    const heartbeat = await receiver(() => undefined);
    const cell = await startCell({ RELAY_HEARTBEAT_URL: heartbeat.url });
    await cell.http.put(SETTINGS, { enabled: true, interval: '10s' });
    await eventually(() => expect(heartbeat.calls).not.toEqual([]));
    makeDue(cell, 'backup');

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
