import { mkdirSync, symlinkSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { snapshotLock } from '../../src/engine/base/cell-locks.js';
import { keeperLock } from '../../src/engine/store/keeper.js';
import { receiver } from '../monitoring/receiver.js';
import { setJobHistory } from '../snapshots/catalogue.js';
import { eventually } from '../support/eventually.js';
import { startCell } from '../support/test-cell.js';

const HOUR = 3600_000;

describe('relay-ops run', () => {
  it('keeps a Cell without a server, for as long as it comes on time', async () => {
    const [cell, alerts, heartbeat] = [await startCell(), await receiver(), await receiver()];
    const json = async (...args: string[]) => {
      const variables = { RELAY_ALERT_URL: alerts.url, RELAY_HEARTBEAT_URL: heartbeat.url };
      const { code, stdout } = await cell.run([...args, '--json'], variables);
      return { code, ...JSON.parse(stdout) };
    };
    const backedUpAt = (at: number) =>
      setJobHistory(cell, 'backup', {
        enabledAt: 1,
        interval: '1h',
        startedAt: at,
        succeededAt: at,
      });
    await cell.http.put('/api/snapshots/settings', { enabled: true, interval: '1h', maxCount: 1 });
    await cell.runJobs();
    expect(await json('run')).toMatchObject({ code: 0, keptBy: 'server', jobs: [] });
    await cell.stop();
    const [first] = (await json('snapshot', 'list')).snapshots;

    // An hourly timer comes a moment before the hour is over.
    backedUpAt(Date.now() - HOUR + 30_000);
    expect(await json('run')).toMatchObject({
      code: 0,
      status: {
        verdict: 'protected',
        reasons: [],
        advice: expect.arrayContaining([
          expect.objectContaining({ code: 'TIMELINE_NOT_RECORDED' }),
        ]),
      },
    });
    const { snapshots } = await json('snapshot', 'list');
    expect(snapshots.map(({ id }) => id === first.id)).toEqual([false]);
    expect(heartbeat.calls).toHaveLength(1);

    backedUpAt(Date.now() - 2 * HOUR);
    expect(await json('status')).toMatchObject({
      code: 1,
      keptBy: 'run',
      reasons: [{ code: 'OVERDUE' }],
    });

    // These are the locks of a `run` that is taking a backup.
    const held = [keeperLock, snapshotLock].map((lock) => lock(cellLayout(cell.root)).tryAcquire());
    expect((await json('status')).keptBy).toBe('run');
    for (const release of held) release();

    symlinkSync('unmounted', cell.path('exports'));
    expect([(await json('run')).code, (await json('run')).code]).toEqual([1, 1]);
    expect([alerts.calls.map(({ body }) => body.event), heartbeat.calls.length]).toEqual([
      ['failed'],
      1,
    ]);
    mkdirSync(cell.path('unmounted'));
    expect((await json('run')).code).toBe(0);

    await cell.start();
    await eventually(async () => expect((await json('status')).keptBy).toBe('server'));
    await cell.stop();
    expect((await json('status')).reasons).toMatchObject([{ code: 'SERVER_STOPPED' }]);
  });
});
