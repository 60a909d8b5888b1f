import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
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
