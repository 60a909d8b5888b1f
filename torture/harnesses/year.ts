import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import prettyBytes from 'pretty-bytes';
import type { OperationListDto } from '../../src/platform/operations/operation.dto.js';
import type { SnapshotListDto } from '../../src/snapshots/snapshot.dto.js';
import type { Harness, Run } from '../harness.js';
import { growDatabase, writeFile } from '../rig/changes.js';
import { departures, type Facts, walk } from '../rig/content.js';
import type { Random } from '../rig/random.js';
import { Rig, succeeded } from '../rig/rig.js';
import { until } from '../rig/until.js';

const KEPT = 7;
const MEGABYTE = 1e6;

interface Day {
  dataBytes: number;
  parts: number;
  diskBytes: number;
  snapshotMs: number;
  cpuMs: number;
}

/** Each is taken per megabyte of data, and may grow by this factor. Elapsed time is too noisy to judge. */
const MEASURES: [name: string, of: (day: Day) => number, mayGrow: number][] = [
  ['parts', (day) => day.parts, 1.5],
  ['MB of snapshots', (day) => day.diskBytes / MEGABYTE, 1.5],
  ['ms of processor time', (day) => day.cpuMs, 2],
  ['ms per snapshot', (day) => day.snapshotMs, Infinity],
];

/** The server's own schedule and retention, with its calendar moved on a day at a time. */
export const year: Harness = (run) =>
  Rig.with(run.directory, async (rig) => {
    const { short, random, judge } = run;
    const length = short ? 21 : 365;
    const uploads: string[] = [];
    growDatabase(rig, 9);
    await upload(rig, random, uploads, 200);

    const days: Day[] = [];
    const lastStates: Facts[] = [];
    for (let day = 0; day < length; day++) {
      await work(rig, random, uploads, day);
      if (day >= length - KEPT) lastStates.unshift(rig.content().facts);
      days.push(await backUp(rig, day));
    }
    compare(days, run);

    const kept = await until('retention', async () => {
      const snapshots = await rig.snapshots();
      return snapshots.length === KEPT && snapshots;
    });
    for (const [age, snapshot] of kept.entries()) {
      await succeeded(rig.restore(snapshot));
      judge(
        `the restore of day ${length - age}`,
        departures(rig.content(), lastStates[age] ?? new Set()),
      );
    }
    run.note(`${length} scheduled backups; each of the ${KEPT} that were kept was restored`);
  });

async function upload(rig: Rig, random: Random, ids: string[], count: number): Promise<void> {
  for (let made = 0; made < count; made++) {
    const content = random.bytes(random.int(1000, 300_000));
    ids.push(
      (await succeeded<{ id: string }>(rig.http.upload(`${random.word()}.bin`, content))).id,
    );
  }
}

/** Deletions strike files of any age, which wears holes into old parts. */
async function work(rig: Rig, random: Random, uploads: string[], day: number): Promise<void> {
  await upload(rig, random, uploads, 2);
  if (random.oneIn(2)) {
    const [id = ''] = uploads.splice(random.int(0, uploads.length - 1), 1);
    await succeeded(rig.http.delete(`/api/uploads/${id}`));
  }
  const row = () => ({ agentType: 'clerk', event: random.word(), payload: 'done '.repeat(40) });
  await succeeded(rig.http.post('/api/logs', Array.from({ length: 50 }, row)));
  writeFile(rig, `outputs/day-${day}/report.md`, random.word().repeat(1000));
  writeFile(rig, `sessions/${random.int(1, 10)}.json`, random.word().repeat(200));
}

async function backUp(rig: Rig, day: number): Promise<Day> {
  const { http, cell } = rig;
  const finished = async () =>
    (await succeeded<OperationListDto>(http.get('/api/operations'))).operations.find(
      ({ kind, status }) => kind === 'snapshot' && status !== 'running',
    );
  const previous = await finished();
  const cpuBefore = rig.usage().cpuMs;
  rig.shim.setDaysAhead(day);
  if (day === 0)
    await succeeded(
      http.put('/api/snapshots/settings', { enabled: true, interval: '23h', maxCount: KEPT }),
    );
  const { subject, error, durationMs } = await until(`the backup of day ${day + 1}`, async () => {
    const latest = await finished();
    return latest?.id !== previous?.id && latest;
  });
  const cpuMs = rig.usage().cpuMs - cpuBefore;

  const { snapshots, totalBytes } = await succeeded<SnapshotListDto>(http.get('/api/snapshots'));
  const snapshot = snapshots.find(({ id }) => id === subject);
  if (error || !snapshot)
    throw new Error(`The backup of day ${day + 1} failed: ${error ?? 'it is not listed'}`);
  const files = ['uploads', 'outputs', 'sessions'].flatMap((top) => [...walk(cell.root, top)]);
  return {
    dataBytes: files.reduce((sum, [, { size }]) => sum + size, statSync(cell.database).size),
    parts: readdirSync(join(snapshot.filePath, 'data')).length,
    diskBytes: totalBytes,
    snapshotMs: durationMs,
    cpuMs,
  };
}

/** Sets the first stretch of days on which retention was at work against the last. */
function compare(days: Day[], { note, judge }: Run): void {
  const stretch = Math.min(30, Math.floor((days.length - KEPT) / 2));
  const medians = (of: (day: Day) => number) =>
    [days.slice(KEPT, KEPT + stretch), days.slice(-stretch)].map(
      (some) => some.map(of).sort((a, b) => a - b)[stretch >> 1] ?? NaN,
    ) as [number, number];

  const data = medians((day) => day.dataBytes).map((bytes) => prettyBytes(bytes));
  note(
    `medians of days ${KEPT + 1}-${KEPT + stretch} and of the last ${stretch}; data: ${data.join(' -> ')}`,
  );
  for (const [name, of, mayGrow] of MEASURES) {
    const [early, late] = medians((day) => of(day) / (day.dataBytes / MEGABYTE));
    const absolute = medians(of).map(Math.round).join(' -> ');
    note(`${name}: ${absolute}; per MB of data: ${early.toFixed(2)} -> ${late.toFixed(2)}`);
    judge(
      name,
      late <= early * mayGrow ? [] : [`grew more than ${mayGrow} times against the data`],
    );
  }
}
