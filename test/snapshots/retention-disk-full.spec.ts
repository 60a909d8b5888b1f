import { existsSync, rmSync } from 'node:fs';
import { expect, it } from '@jest/globals';
import { Shim } from '../../torture/rig/shim.js';
import { tempDirectory } from '../support/cleanup.js';
import { describeWithProgram } from '../support/optional.js';
import { startCell } from '../support/test-cell.js';
import { makeAllAutomatic, opsSql } from './catalogue.js';
import { flipByte, takeSnapshot } from './helpers.js';
import { partOf } from './parts.js';

/** Two of its three snapshots are spare, and the newest stands as if its first check had not ended. */
async function stoppedCell() {
  const cell = await startCell();
  const taken = [await takeSnapshot(cell), await takeSnapshot(cell)];
  cell.write('outputs/report.txt', 'only in the newest');
  taken.push(await takeSnapshot(cell));
  await cell.runJobs();
  await cell.http.put('/api/snapshots/settings', { maxCount: 1 });
  await cell.stop();
  opsSql(cell, 'UPDATE files SET checked_at = NULL');
  rmSync(`${taken[2].filePath}/state.json`);
  makeAllAutomatic(cell);
  const shim = new Shim(tempDirectory(), cell.root);
  const left = () => taken.map(({ filePath }) => existsSync(filePath));
  return { newest: taken[2], shim, left, runJobs: () => cell.run(['run'], shim.variables) };
}

describeWithProgram('cc')('retention on a full disk', () => {
  it('prunes without verifying, and spares the newest verified snapshot too', async () => {
    const { shim, left, runJobs } = await stoppedCell();
    shim.arm({ effect: 'ENOSPC', nth: 1, among: 'create *.relay-ops-database-*' });

    await runJobs();

    expect(left()).toEqual([false, true, true]);
    expect(shim.disarm().struck).toContain('database');
  });

  it('keeps the last good snapshot beside one whose damage it has no room to record', async () => {
    const { newest, shim, left, runJobs } = await stoppedCell();
    flipByte(partOf(newest, 'outputs'));
    shim.arm({ effect: 'ENOSPC', nth: 1, among: 'create snapshots/*' });

    const { code, stdout } = await runJobs();

    expect([code, stdout]).toEqual([1, expect.stringMatching(/failed .*checksum.*disk is full/)]);
    expect(left()).toEqual([false, true, true]);
  });
});
