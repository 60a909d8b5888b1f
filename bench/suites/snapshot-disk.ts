import { appendFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { SnapshotDto } from '../../src/snapshots/snapshot.dto.js';
import type { ServerProcess } from '../../test/support/process.js';
import { findProgram } from '../../test/support/programs.js';
import { diskMegabytes, succeeded, withServer } from '../measure.js';
import { Restic } from '../rivals.js';
import { addOneDay, buildSmallCell, buildStandardCell } from '../standard-cell.js';
import type { BenchContext, Figure, Suite } from '../suite.js';

const [DAYS, DAYS_KEPT] = [30, 7];

async function takeSnapshot({ http }: ServerProcess): Promise<SnapshotDto> {
  return (await succeeded(http.post('/api/snapshots'))).body as SnapshotDto;
}

/** What `work` adds to a folder, as `du` counts it. */
async function growth(folder: string, work: () => Promise<unknown>): Promise<number> {
  const before = await diskMegabytes(folder);
  await work();
  return (await diskMegabytes(folder)) - before;
}

async function smallEdits({ directory }: BenchContext): Promise<Figure[]> {
  const root = join(directory, 'small');
  const { files, log } = await buildSmallCell(root);
  const ten = (first: number) => files.slice(first, first + 10);
  const edits: Record<string, () => void> = {
    'ten one-byte appends': () => ten(0).forEach((path) => appendFileSync(path, 'x')),
    'ten deletions': () => ten(10).forEach((path) => rmSync(path)),
    'a line on a 60 MB log': () => appendFileSync(log, 'one more line\n'),
  };
  const figures: Figure[] = [];
  await withServer(root, async (server) => {
    await takeSnapshot(server);
    for (const [name, edit] of Object.entries(edits)) {
      edit();
      const added = await growth(join(root, 'snapshots'), () => takeSnapshot(server));
      figures.push({
        name: `added by ${name}, in kB`,
        value: added * 1000,
        unit: '',
        atMost: 2000,
      });
    }
  });
  rmSync(root, { recursive: true });
  return figures;
}

/** Both back up the same Cell after each day, and keep the newest seven copies. */
async function month({ directory, scale }: BenchContext): Promise<Figure[]> {
  const root = join(directory, 'cell');
  const snapshots = join(root, 'snapshots');
  await buildStandardCell(root, scale);
  const restic = findProgram('restic') ? new Restic(directory) : undefined;
  await restic?.init();
  await restic?.backUp(root);
  const added = { ours: 0, restic: restic ? 0 : NaN };

  const { kept, aged, fresh } = await withServer(root, async (server) => {
    const taken = [await takeSnapshot(server)];
    const keepLast = async (count: number) => {
      for (const { id } of taken.splice(0, Math.max(taken.length - count, 0)))
        await succeeded(server.http.delete(`/api/snapshots/${id}`));
      return diskMegabytes(snapshots);
    };
    for (let day = 1; day <= DAYS; day++) {
      addOneDay(root, scale, day);
      added.ours += await growth(snapshots, async () => taken.push(await takeSnapshot(server)));
      await keepLast(DAYS_KEPT);
      if (restic) added.restic += await growth(restic.repository, () => restic.backUp(root));
      await restic?.keepLast(DAYS_KEPT);
    }
    const sizes = { kept: await keepLast(DAYS_KEPT), aged: await keepLast(1) };
    await keepLast(0);
    return { ...sizes, fresh: await growth(snapshots, () => takeSnapshot(server)) };
  });

  const megabytes = (name: string, value: number): Figure => ({ name, value, unit: 'MB' });
  return [
    megabytes(`added per day, mean of ${DAYS}: restic`, added.restic / DAYS),
    megabytes(`added per day, mean of ${DAYS}: ours`, added.ours / DAYS),
    {
      name: "added per day: ours over restic's",
      value: added.ours / added.restic,
      unit: 'x',
      atMost: 0.22,
    },
    megabytes(
      `the last ${DAYS_KEPT} days together: restic`,
      restic ? await diskMegabytes(restic.repository) : NaN,
    ),
    megabytes(`the last ${DAYS_KEPT} days together: ours`, kept),
    {
      name: "the last snapshot alone, over a fresh one's disk",
      value: aged / fresh,
      unit: 'x',
      atMost: 1.5,
    },
  ];
}

/** Sizes do not vary between runs, so this one runs once. */
const suite: Suite = async (context) => {
  for (const measure of [smallEdits, month]) {
    // A rival that is not installed has no readings.
    (await measure(context)).filter(({ value }) => !Number.isNaN(value)).forEach(context.report);
  }
};
export default suite;
