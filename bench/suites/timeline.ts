import { createWriteStream, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { get, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { IDLE_MS } from '../../src/engine/base/workers/task-call.js';
import type { ServerProcess } from '../../test/support/process.js';
import { followersOf, settled } from '../../test/timeline/timeline-client.js';
import { median, seconds, settleDisk, succeeded, withServer } from '../measure.js';
import { buildStandardCell } from '../standard-cell.js';
import type { BenchContext, Suite } from '../suite.js';
import { following, lagsUnder, newestChain, processorMs } from '../timeline/followed-cell.js';
import { Litestream } from '../timeline/litestream.js';
import { write } from '../timeline/writer.js';

const STEADY_RATE = 50;
/** The hour of steady writes is scaled down to this, for each run. */
const STEADY_SECONDS = 30;
const [FLAT_OUT_SECONDS, WORK_SECONDS, IDLE_SECONDS] = [4, 10, 20];

interface Stage extends BenchContext {
  root: string;
  server: ServerProcess;
  litestream: Litestream;
}

async function steadyWrites({ root, server, litestream, runs, report }: Stage): Promise<Date[]> {
  const load = { seconds: STEADY_SECONDS * runs, commitsPerSecond: STEADY_RATE };
  const ours = await following(server, async () => {
    const before = (await newestChain(root)).durableBytes;
    const lags = (await lagsUnder(server, root, 'ours', load)).sort((a, b) => a - b);
    const { durableBytes, lastMomentAt } = await newestChain(root);
    return { lags, bytes: durableBytes - before, end: new Date(lastMomentAt) };
  });
  const theirEnd = await litestream.following(async () => {
    await litestream.compacted();
    const commits = await write(root, 'theirs', load);
    await sleep(2000);
    await litestream.compacted();
    // It refuses a time after its last file.
    return new Date((commits.at(-1) ?? 0) - 1000);
  });

  const lag = ours.lags[Math.floor(ours.lags.length * 0.99)] ?? NaN;
  report({
    name: 'lag from commit to durable moment, 99th percentile',
    value: lag,
    unit: 's',
    atMost: 2,
  });
  const name = `bytes for ${load.seconds} s of writes, over Litestream’s`;
  const [everySecond, compacted] = [litestream.bytes(0), litestream.bytes(1)];
  report({ name: `${name} level 0`, value: ours.bytes / everySecond, unit: 'x' });
  // Over an hour Litestream keeps at least its level 1, which restores to half a minute.
  report({ name: `${name} level 1`, value: ours.bytes / compacted, unit: 'x', atMost: 1 });
  return [ours.end, theirEnd];
}

/** Flushed, as Litestream's result is. */
async function download(url: string, path: string): Promise<void> {
  const response = await new Promise<IncomingMessage>((resolve, reject) =>
    get(url, resolve).on('error', reject),
  );
  if (response.statusCode !== 200) throw new Error(`HTTP ${String(response.statusCode)}`);
  await pipeline(response, createWriteStream(path, { highWaterMark: 1 << 22, flush: true }));
}

async function restores(stage: Stage, [ourTime, theirTime = new Date()]: Date[]): Promise<void> {
  const { server, litestream, directory, runs, report } = stage;
  const { http } = server;
  const copy = join(directory, 'restored.db');
  const times = { snapshot: [] as number[], ours: [] as number[], theirs: [] as number[] };
  for (let run = 0; run < runs; run++) {
    await settleDisk();
    times.theirs.push(await seconds(() => litestream.restore(theirTime, copy)));
    rmSync(copy);
    await settleDisk();
    const start = performance.now();
    const made = await succeeded(http.post('/api/timeline/snapshots', { at: ourTime }));
    times.snapshot.push((performance.now() - start) / 1000);
    const { id } = made.body as { id: string };
    await download(`${http.url}/api/snapshots/${id}/database`, copy);
    times.ours.push((performance.now() - start) / 1000);
    rmSync(copy);
    await succeeded(http.delete(`/api/snapshots/${id}`));
  }
  const theirs = median(times.theirs);
  report({ name: 'Litestream’s restore', value: theirs, unit: 's' });
  report({
    name: 'time to snapshot, files included, over that',
    value: median(times.snapshot) / theirs,
    unit: 'x',
  });
  report({
    name: 'time to restored database, over that',
    value: median(times.ours) / theirs,
    unit: 'x',
    atMost: 1,
  });
}

async function throughput({ root, server, litestream, runs, report }: Stage): Promise<void> {
  const ratios = { ours: [] as number[], theirs: [] as number[] };
  for (let run = 0; run < runs; run++) {
    const commits = async (name: string) => {
      await settleDisk();
      return (await write(root, `${name} ${run}`, { seconds: FLAT_OUT_SECONDS })).length;
    };
    // Alone before and after, since the table grows in between.
    const before = await commits('before');
    const ours = await following(server, () => commits('ours'));
    const theirs = await litestream.following(() => commits('theirs'));
    const alone = (before + (await commits('after'))) / 2;
    ratios.ours.push(ours / alone);
    ratios.theirs.push(theirs / alone);
  }
  const [ours, theirs] = [median(ratios.ours), median(ratios.theirs)];
  report({
    name: 'a writer’s throughput, over that with no follower',
    value: ours,
    unit: 'x',
    atLeast: 0.9,
  });
  report({ name: '  over that under Litestream', value: ours / theirs, unit: 'x', atLeast: 1 });
}

function workPerMoment(server: ServerProcess, root: string): Promise<number> {
  const reading = async () => ({
    ms: processorMs(followersOf(server)),
    ...(await newestChain(root)),
  });
  return following(server, async () => {
    const before = await reading();
    await write(root, 'work', {
      seconds: WORK_SECONDS,
      commitsPerSecond: STEADY_RATE,
      files: true,
    });
    await settled(server.http);
    const after = await reading();
    return (after.ms - before.ms) / (after.moments - before.moments);
  });
}

/** Of the follower, and of the server over what it uses with the timeline off. In percent of a core. */
async function idleShare(server: ServerProcess, { runs }: BenchContext): Promise<number> {
  const share = async () => {
    // Until the server's idle threads have ended.
    await sleep(IDLE_MS + 10_000);
    const pids = [server.command.child.pid ?? 0, ...followersOf(server)];
    const before = processorMs(pids);
    await sleep(IDLE_SECONDS * runs * 1000);
    return (processorMs(pids) - before) / (IDLE_SECONDS * runs * 10);
  };
  const off = await share();
  return (await following(server, share)) - off;
}

const suite: Suite = async (context) => {
  const { scale, directory, report } = context;
  const [root, small] = [join(directory, 'cell'), join(directory, 'small')];
  await buildStandardCell(root, scale);
  await buildStandardCell(small, scale / 10);
  const litestream = new Litestream(root, join(directory, 'replica'));

  const work = await withServer(root, async (server) => {
    const stage = { ...context, root, server, litestream };
    const perMoment = await workPerMoment(server, root);
    await restores(stage, await steadyWrites(stage));
    await throughput(stage);
    return perMoment;
  });
  await withServer(small, async (server) => {
    report({ name: 'processor time per moment', value: work, unit: 'ms' });
    const value = work / (await workPerMoment(server, small));
    report({ name: '  over that in a tenth of the Cell', value, unit: 'x', atMost: 1.5 });

    const files = Math.ceil(100_000 * Math.min(scale, 1));
    for (let index = 0; index < files; index++) {
      const folder = join(small, 'outputs', `many-${Math.floor(index / 50)}`);
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, `${index}.txt`), String(index));
    }
    // A file that has only just been written is read again by the next scan.
    await sleep(3000);
    const name = `idle with ${files} more files, over 1% of a core`;
    report({ name, value: await idleShare(server, context), unit: 'x', atMost: 1 });
  });
};

export default suite;
