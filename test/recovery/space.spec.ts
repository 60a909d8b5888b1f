import { randomBytes } from 'node:crypto';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { PROJECT_ROOT } from '../support/process.js';
import { startCell, type TestCell } from '../support/test-cell.js';
import { createBundle, Offsite, scratchIn, succeeds } from './support.js';

describe('a Cell of 10 MB on a disk with little room', () => {
  let cell: TestCell, offsite: Offsite;
  const run = (args: string[], freeMegabytes: number) =>
    cell.run(['recovery', ...args], {
      ...offsite.variables,
      NODE_OPTIONS: `--require "${PROJECT_ROOT}test/support/small-disk.cjs"`,
      TEST_FREE_BYTES: String(freeMegabytes * 1e6),
    });

  beforeAll(async () => {
    offsite = new Offsite();
    cell = await startCell(offsite.variables);
    cell.write('outputs/video.bin', randomBytes(10_000_000));
    await createBundle(cell);
    await cell.stop();
  });

  // Each would fit in the smaller figure, were it not for the reserve.
  it.each([
    [['verify', '--bundle=latest'], 13, 17],
    [['drill', '--bundle=latest'], 33, 37],
    [['create'], 23, 28],
  ])('refuses %j with %d MB free, and does it with %d MB', async (args, tooLittle, enough) => {
    const stored = offsite.names();
    expect(await run(args, tooLittle)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^RECOVERY_DISK_FULL: .* needs about .* only .* is free/),
    });
    expect([offsite.names(), scratchIn(cell.path('recovery'))]).toEqual([stored, []]);
    succeeds(await run(args, enough));
  });
});
