import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { ENGINE } from '../../src/platform/engine.module.js';
import { receiver } from '../monitoring/receiver.js';
import { tempDirectory } from '../support/cleanup.js';
import { cellWithVault, newKey, pointsOf, push, ROUTES, verdictOf } from './support.js';

const DAY = 86_400_000;

it('pushes to a removable vault when it appears, and minds its absence only after a week', async () => {
  const disk = join(tempDirectory(), 'disk');
  const cell = await cellWithVault(disk, await newKey());
  await push(cell);
  await cell.http.put(`${ROUTES}/settings`, { enabled: true, interval: '30d', removable: true });
  await cell.runJobs();
  const before = (await pointsOf(cell)).length;

  renameSync(disk, `${disk}.unplugged`);
  expect((await cell.http.post(`${ROUTES}/push`)).body.code).toBe('VAULT_AWAY');
  await cell.runJobs(6 * DAY);
  expect(await verdictOf(cell)).toEqual({
    reasons: [],
    advice: expect.arrayContaining(['VAULT_AWAY']),
  });
  await cell.runJobs(2 * DAY);
  expect((await verdictOf(cell)).reasons).toEqual(['VAULT_AWAY']);

  renameSync(`${disk}.unplugged`, disk);
  cell.write('outputs/later.txt', 'written while it was away');
  await cell.runJobs(6000);
  await cell.runJobs(6000);
  expect(await pointsOf(cell)).toHaveLength(before + 1);
  expect((await verdictOf(cell)).reasons).toEqual([]);
});

it('sends one alert for a fixed vault that flaps, and one when it has stayed', async () => {
  const [disk, alerts] = [join(tempDirectory(), 'disk'), await receiver()];
  const cell = await cellWithVault(disk, await newKey());
  await cell.http.put('/api/snapshots/settings', { enabled: true });
  await cell.http.put(`${ROUTES}/settings`, { enabled: true });
  await push(cell);
  await cell.runJobs();
  await cell.runJobs(6000);
  const { alertChannel, alerter } = cell.server.app.get(ENGINE);
  const pass = async (ms: number) => {
    await cell.runJobs(ms);
    await verdictOf(cell);
    // The first tick may only join one that began before.
    await alerter.tick().then(() => alerter.tick());
  };
  await alertChannel.store(alerts.url);
  await pass(0);

  for (let flaps = 0; flaps < 4; flaps++) {
    renameSync(disk, `${disk}.unplugged`);
    await cell.http.post(`${ROUTES}/push`);
    await pass(6000);
    renameSync(`${disk}.unplugged`, disk);
    await pass(30_000);
  }
  await pass(600_000);

  expect(alerts.calls.map(({ body }) => `${body.event} ${body.verdict}`)).toEqual([
    'failed at_risk',
    'resolved protected',
  ]);
});
