import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { describe, expect, it } from '@jest/globals';
import {
  listIds,
  listSnapshots,
  partOf,
  rot,
  takeAutoSnapshot,
  takeSnapshot,
} from '../snapshots/helpers.js';
import { eventually } from '../support/eventually.js';
import { startCell, type TestCell } from '../support/test-cell.js';
import { failure, Offsite } from './support.js';

/** Holds a bundle after its snapshot, by making `.keyfile` a pipe, and then takes its destination away. */
async function failBundle(cell: TestCell, offsite: Offsite, meanwhile?: () => Promise<unknown>) {
  execFileSync('mkfifo', [cell.path('.keyfile')]);
  const answer = cell.http.post('/api/recovery');
  const pipe = await open(cell.path('.keyfile'), 'w');
  try {
    await meanwhile?.();
    rmSync(offsite.destination, { recursive: true });
  } finally {
    await pipe.close();
  }
  expect((await answer).status).toBe(500);
  rmSync(cell.path('.keyfile'));
}

describe('the snapshot behind a bundle that fails', () => {
  async function cellAtItsLimit(maxCount: number) {
    const offsite = new Offsite();
    const cell = await startCell(offsite.variables);
    await cell.http.put('/api/snapshots/settings', { maxCount });
    for (let count = 0; count < maxCount; count++) await takeAutoSnapshot(cell);
    const ids = await listIds(cell);
    const oldestPruned = () =>
      eventually(async () => expect(await listIds(cell)).not.toContain(ids.at(-1)));
    return { cell, offsite, ids, oldestPruned };
  }

  it('stays when retention has removed the last other copy for it', async () => {
    const { cell, offsite, oldestPruned } = await cellAtItsLimit(1);
    await failBundle(cell, offsite, oldestPruned);
    expect(await listSnapshots(cell)).toMatchObject([{ label: 'Recovery bundle', damaged: false }]);
  });

  it('stays when it is the first, and those of the retries do not', async () => {
    const offsite = new Offsite();
    const cell = await startCell(offsite.variables);
    await failBundle(cell, offsite);
    const ids = await listIds(cell);
    await failBundle(cell, offsite);
    expect([ids.length, await listIds(cell)]).toEqual([1, ids]);
  });

  it('goes when others remain, so that retries do not push them out', async () => {
    const { cell, offsite, ids, oldestPruned } = await cellAtItsLimit(3);
    await failBundle(cell, offsite, oldestPruned);
    await failBundle(cell, offsite);
    expect(await listIds(cell)).toEqual(ids.slice(0, 2));
  });
});

describe('rot that a bundle comes upon', () => {
  it.each<[string, (cell: TestCell, offsite: Offsite) => Promise<string>]>([
    ['route', async ({ http }) => (await http.post('/api/recovery')).body.error],
    [
      'command',
      async (cell, { variables }) => failure(await cell.run(['recovery', 'create'], variables)),
    ],
  ])('is marked by the %s on every snapshot that shares the part', async (_way, create) => {
    const offsite = new Offsite();
    const cell = await startCell(offsite.variables);
    cell.write('outputs/scan.bin', randomBytes(50_000));
    const earlier = await takeSnapshot(cell);
    await cell.http.post(`/api/snapshots/${earlier.id}/verify`);
    rot(partOf(earlier, 'outputs'));

    expect(await create(cell, offsite)).toBe('SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH');

    expect(await listSnapshots(cell)).toMatchObject([
      { label: 'Recovery bundle', damaged: true },
      { id: earlier.id, damaged: true },
    ]);
  });
});
