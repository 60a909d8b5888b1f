import { existsSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import { Rig } from '../../torture/rig/rig.js';
import { eventually } from '../support/eventually.js';
import { describeWithProgram } from '../support/optional.js';
import { makeAllAutomatic, opsSql } from './catalogue.js';
import { flipByte } from './helpers.js';
import { databaseFileOf } from './parts.js';

/** Of the scheduler, so that retention has had its turn. */
const TWO_TICKS_MS = 2000;

/** The newest stands as if its first check had not come to an end. */
async function threeAutoSnapshots(rig) {
  const taken = [await rig.takeSnapshot(), await rig.takeSnapshot(), await rig.takeSnapshot()];
  const notes = taken.map(({ filePath }) => `${filePath}/state.json`);
  await eventually(() => expect(notes.filter(existsSync)).toEqual(notes));
  opsSql(rig.cell, 'UPDATE files SET checked_at = NULL');
  rmSync(notes[2]);
  makeAllAutomatic(rig.cell);
  return taken;
}

describeWithProgram('cc')('retention on a full disk', () => {
  it('prunes without verifying, and spares the newest verified snapshot too', () =>
    Rig.with(tmpdir(), async (rig) => {
      const taken = await threeAutoSnapshots(rig);
      rig.shim.arm({ effect: 'ENOSPC', nth: 1, among: 'create *.relay-ops-database-*' });

      await rig.http.put('/api/snapshots/settings', { maxCount: 1 });

      await eventually(
        () =>
          expect(taken.map(({ filePath }) => existsSync(filePath))).toEqual([false, true, true]),
        20_000,
      );
      expect(rig.shim.disarm().struck).toContain('database');
    }));

  it('prunes nothing in favour of a snapshot whose damage it has no room to record', () =>
    Rig.with(tmpdir(), async (rig) => {
      const taken = await threeAutoSnapshots(rig);
      flipByte(databaseFileOf(taken[2]));
      rig.shim.arm({ effect: 'ENOSPC', nth: 1, among: 'create cell/snapshots/*' });

      await rig.http.put('/api/snapshots/settings', { maxCount: 1 });

      // The background check may come upon the damage before retention does.
      await eventually(async () =>
        expect((await rig.http.get('/api/snapshots/status')).body.reasons).toContainEqual({
          code: expect.stringMatching(/^(JOB_FAILED|SNAPSHOT_DAMAGED)$/),
          message: expect.stringMatching(
            /(retention: .*checksum.*disk is full)|(damaged snapshot)/,
          ),
        }),
      );
      await sleep(TWO_TICKS_MS);
      expect(taken.map(({ filePath }) => existsSync(filePath))).toEqual([true, true, true]);
    }));
});
