import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { expect, it } from '@jest/globals';
import { Rig } from '../../torture/rig/rig.js';
import { eventually } from '../support/eventually.js';
import { describeWithProgram } from '../support/optional.js';
import { makeAllAutomatic } from './catalogue.js';
import { flipByte } from './helpers.js';
import { databaseFileOf } from './parts.js';

async function threeAutoSnapshots(rig) {
  const taken = [await rig.takeSnapshot(), await rig.takeSnapshot(), await rig.takeSnapshot()];
  makeAllAutomatic(rig.cell);
  return taken;
}

describeWithProgram('cc')('retention on a full disk', () => {
  it('prunes without verifying, and spares the newest verified snapshot too', () =>
    Rig.with(tmpdir(), async (rig) => {
      const taken = await threeAutoSnapshots(rig);
      await rig.http.post(`/api/snapshots/${taken[1].id}/verify`);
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

      await eventually(async () =>
        expect((await rig.http.get('/api/operations')).body.operations[0]).toMatchObject({
          kind: 'snapshot-verify',
          error: expect.stringMatching(/^SNAPSHOT_DAMAGED.*disk is full/),
        }),
      );
      expect(taken.map(({ filePath }) => existsSync(filePath))).toEqual([true, true, true]);
    }));
});
