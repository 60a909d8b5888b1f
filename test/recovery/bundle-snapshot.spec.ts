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
import { startCell, type TestCell } from '../support/test-cell.js';
import { failure, Offsite } from './support.js';

/** Holds a bundle after its snapshot, by making `.keyfile` a pipe, and then takes its destination away. */
async function failBundle(cell: TestCell, offsite: Offsite) {
  execFileSync('mkfifo', [cell.path('.keyfile')]);
  const answer = cell.http.post('/api/recovery');
  const pipe = await open(cell.path('.keyfile'), 'w');
  try {
    rmSync(offsite.destination, { recursive: true });
  } finally {
    await pipe.close();
  }
  expect((await answer).status).toBe(500);
  rmSync(cell.path('.keyfile'));
}

describe('the snapshot behind a bundle that fails', () => {
  it('stays when it is the first, and those of the retries do not', async () => {
    const offsite = new Offsite();
    const cell = await startCell(offsite.variables);
    await failBundle(cell, offsite);
    const ids = await listIds(cell);
    await failBundle(cell, offsite);
    expect([ids.length, await listIds(cell)]).toEqual([1, ids]);
  });

  it('goes when a backup remains, and takes no backup’s place', async () => {
    const offsite = new Offsite();
    const cell = await startCell(offsite.variables);
    await cell.http.put('/api/snapshots/settings', { maxCount: 1 });
    const { id } = await takeAutoSnapshot(cell);
    await failBundle(cell, offsite);
    await failBundle(cell, offsite);
    expect(await listIds(cell)).toEqual([id]);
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
