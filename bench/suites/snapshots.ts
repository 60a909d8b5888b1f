import { cpSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { SnapshotDto } from '../../src/snapshots/snapshot.dto.js';
import { Http } from '../../test/support/http.js';
import { serveProcess } from '../../test/support/process.js';
import { findProgram } from '../../test/support/programs.js';
import {
  diskMegabytes,
  median,
  Readings,
  memoryAfterwards,
  MemoryWatch,
  peakMemory,
  settleDisk,
  succeeded,
  underProbe,
  untilVerified,
} from '../measure.js';
import { Restic } from '../rivals.js';
import { addOneDay, buildStandardCell } from '../standard-cell.js';
import type { BenchContext, Figure, Suite } from '../suite.js';

const CONTENT = ['uploads', 'outputs', 'logs'];

/**
 * The share of the time until `work` ends in which writes are refused. It asks with the deletion of
 * a document that does not exist, which passes the write gate and changes nothing.
 */
async function pausedShare(http: Http, work: Promise<unknown>): Promise<number> {
  const refusals: Promise<boolean>[] = [];
  const timer = setInterval(() => {
    refusals.push(http.delete('/api/documents/none').then(({ status }) => status === 503));
  }, 20);
  await Promise.allSettled([work]);
  clearInterval(timer);
  return (await Promise.all(refusals)).filter(Boolean).length / refusals.length;
}

/** One life of a Cell: a first snapshot, one with nothing changed, one after a day, and two restores of the first. */
async function measureOurs(root: string, scale: number, readings: Readings): Promise<void> {
  const server = await serveProcess(root);
  const memory = new MemoryWatch(server);
  const post = async (name: string, path: string) => {
    let answer!: SnapshotDto & { preRestoreSnapshotId?: string };
    await settleDisk();
    const { seconds: time, worstLiveMs } = await underProbe(server.http, async () => {
      const posting = succeeded(server.http.post(path));
      const pausing = name === 'restore' ? pausedShare(server.http, posting) : undefined;
      answer = (await posting).body as SnapshotDto;
      if (pausing) readings.add('restore: paused', await pausing);
    });
    readings.add(`${name}: ours`, time);
    readings.add('live', worstLiveMs);
    const check = await underProbe(server.http, () =>
      untilVerified(server.http, answer.preRestoreSnapshotId ?? answer.id),
    );
    readings.add(`${name}: until checked`, check.seconds);
    readings.add('live', check.worstLiveMs);
    return answer;
  };
  try {
    const { id, addedBytes } = await post('first', '/api/snapshots');
    readings.add('first: ours, stored', addedBytes / 1e6);
    await post('idle', '/api/snapshots');
    addOneDay(root, scale, 1);
    readings.add('daily: ours, stored', (await post('daily', '/api/snapshots')).addedBytes / 1e6);
    await post('restore', `/api/snapshots/${id}/restore`);
    for (const name of CONTENT) rmSync(join(root, name), { recursive: true });
    await post('full restore', `/api/snapshots/${id}/restore`);
    readings.add(
      'added after restore',
      (await post('after restore', '/api/snapshots')).addedBytes / 1e6,
    );
    readings.add('memory', memory.stop());
    // This takes a minute and hardly varies, so it is read once.
    if (!readings.has('memory afterwards'))
      readings.add('memory afterwards', await memory.afterAMinute());
  } finally {
    await server.command.stop();
  }
}

async function measureRestic(
  root: string,
  work: string,
  scale: number,
  readings: Readings,
): Promise<void> {
  const restic = new Restic(work);
  await restic.init();
  let id = '';
  await readings.time('first: restic', async () => (id = await restic.backUp(root)));
  readings.add('first: restic, stored', await diskMegabytes(restic.repository));
  await readings.time('idle: restic', () => restic.backUp(root));
  const before = await diskMegabytes(restic.repository);
  addOneDay(root, scale, 1);
  await readings.time('daily: restic', () => restic.backUp(root));
  readings.add('daily: restic, stored', (await diskMegabytes(restic.repository)) - before);
  await readings.time('restore: restic', () => restic.restore(id, root));
  for (const name of readdirSync(root)) rmSync(join(root, name), { recursive: true });
  await readings.time('full restore: restic', () => restic.restore(id, root));
}

async function measure({ directory, scale, runs }: BenchContext): Promise<Readings> {
  const [pristine, work] = [join(directory, 'pristine'), join(directory, 'work')];
  const root = join(work, 'cell');
  const onFreshCopy = async (measurement: () => Promise<void>) => {
    mkdirSync(work);
    // With the host's state it would be a copy, whose server takes the snapshot lock to repair its paths.
    const filter = (path: string) => !basename(path).startsWith('relay-ops.db');
    cpSync(pristine, root, { recursive: true, filter });
    await measurement();
    rmSync(work, { recursive: true });
  };
  await buildStandardCell(pristine, scale);
  const readings = new Readings();
  for (let run = 0; run < runs; run++) {
    await onFreshCopy(() => measureOurs(root, scale, readings));
    if (findProgram('restic')) await onFreshCopy(() => measureRestic(root, work, scale, readings));
  }
  return readings;
}

const suite: Suite = async (context) => {
  const readings = await measure(context);
  const of = (name: string) => median(readings.get(name) ?? []);
  const worst = (name: string) => Math.max(...(readings.get(name) ?? []));
  const time = (name: string): Figure => ({ name, value: of(name), unit: 's' });
  const size = (name: string): Figure => ({
    name: `${name}, stored`,
    value: of(`${name}, stored`),
    unit: 'MB',
  });
  const speedUp = (step: string, atLeast: number): Figure => ({
    name: `${step}: times as fast as restic`,
    value: of(`${step}: restic`) / of(`${step}: ours`),
    unit: 'x',
    atLeast,
  });
  const overRestic = (step: string, atMost: number): Figure => ({
    name: `${step}: ours over restic's`,
    value: of(`${step}: ours`) / of(`${step}: restic`),
    unit: 'x',
    atMost,
  });

  const figures: Figure[] = [
    ...['first: restic', 'first: ours'].map(time),
    speedUp('first', 1.4),
    ...['first: restic', 'first: ours'].map(size),
    ...['idle: restic', 'idle: ours'].map(time),
    speedUp('idle', 5),
    ...['daily: restic', 'daily: ours'].map(time),
    speedUp('daily', context.scale > 1 ? 4 : 4.7),
    ...['daily: restic', 'daily: ours'].map(size),
    ...['restore: restic', 'restore: ours'].map(time),
    overRestic('restore', context.scale > 1 ? 1.5 : 1),
    {
      name: 'restore: percent of its time that writes are paused',
      value: 100 * of('restore: paused'),
      unit: '',
      atMost: 33,
    },
    ...['full restore: restic', 'full restore: ours'].map(time),
    overRestic('full restore', 1.2),
    ...['first', 'idle', 'daily'].map((step) => time(`${step}: until checked`)),
    time('after restore: ours'),
    {
      name: 'disk that the snapshot after a restore adds',
      value: of('added after restore'),
      unit: 'MB',
    },
    { name: 'worst liveness answer', value: worst('live'), unit: 'ms', atMost: 100 },
    peakMemory(worst('memory'), context.scale),
    memoryAfterwards(worst('memory afterwards')),
  ];
  // A rival that is not installed has no readings.
  figures.filter(({ value }) => !Number.isNaN(value)).forEach(context.report);
};
export default suite;
