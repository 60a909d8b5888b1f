import { beforeAll, expect, it } from '@jest/globals';
import { growDatabase, LARGE_DATABASE_MIB } from '../../torture/rig/changes.js';
import { errorTrial } from '../../torture/rig/error-trial.js';
import { restore, snapshot } from '../../torture/rig/operations.js';
import { Random } from '../../torture/rig/random.js';
import type { Rig } from '../../torture/rig/rig.js';
import { sweep } from '../../torture/rig/sweep.js';
import { catalogueIds, opsSql } from '../snapshots/catalogue.js';
import { eventually } from '../support/eventually.js';
import { describeWithProgram } from '../support/optional.js';
import { sharedRig } from './shared-rig.js';

const random = new Random('disk-full');

async function fillDiskAt(rig, prepare, among, nth) {
  const result = await errorTrial(rig, await prepare(rig, random), {
    effect: 'ENOSPC',
    among,
    nth,
  });
  expect([result.struck, result.violations]).toEqual([result.struck, []]);
  return result;
}

describeWithProgram('cc')('a disk that fills up', () => {
  let rig: Rig;
  beforeAll(async () => {
    rig = await sharedRig();
  });

  it('lets a snapshot be deleted, though that leaves no room to delete its row', async () => {
    const { id } = await rig.takeSnapshot();
    await rig.http.post(`/api/snapshots/${id}/verify`);
    opsSql(rig.cell, 'PRAGMA wal_checkpoint(TRUNCATE)');

    rig.shim.arm({ effect: 'ENOSPC', among: 'write cell/relay-ops.db-wal', nth: 1 });
    const { status } = await rig.http.delete(`/api/snapshots/${id}`);
    rig.shim.disarm();

    expect([status, await rig.snapshots()]).toEqual([200, []]);
    expect(catalogueIds(rig.cell)).toEqual([id]);
    const next = await rig.takeSnapshot();
    await eventually(() => expect(catalogueIds(rig.cell)).toEqual([next.id]));
  });

  // This comes before any other restore, which would leave the lock's file there.
  it('is named as the cause, also when the first thing that fails is the making of a lock', async () => {
    const { id } = await rig.takeSnapshot();
    rig.shim.arm({ effect: 'ENOSPC', among: 'create */locks/restore', nth: 1 });

    expect((await rig.http.post(`/api/snapshots/${id}/restore`)).body.code).toBe('DISK_FULL');
    expect(rig.shim.disarm().struck).toContain('locks/restore');
  });

  // These are samples. The harness `write-errors` fails every step.
  it.each([
    ['a snapshot', snapshot, '*', 23],
    ['a restore', restore, '*', 131],
    ['the renames of a restore', restore, 'rename *', 1],
  ])(
    'gives a named error in %s, loses nothing and lets the next try work',
    async (_what, prepare, among, stride) => {
      const outcomes = [];
      for await (const { outcome } of sweep(1, stride, (nth) =>
        fillDiskAt(rig, prepare, among, nth),
      ))
        outcomes.push(outcome);
      expect(outcomes).toContain('DISK_FULL');
    },
  );

  it('keeps the old rows when a restore has written its commit to the log, but cannot index it', async () => {
    // The snapshot that is restored has to be of the large database.
    await rig.deleteSnapshots(await rig.snapshots());
    growDatabase(rig, LARGE_DATABASE_MIB);
    await rig.kill();
    await rig.start();

    const { outcome } = await fillDiskAt(rig, restore, 'write cell/relay.db-shm', 1);
    expect(outcome).toBe('IO_ERROR');
  });
});
