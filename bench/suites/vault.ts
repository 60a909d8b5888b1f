import { once } from 'node:events';
import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { paginateListObjectsV2, type S3Client } from '@aws-sdk/client-s3';
import type { PushDto } from '../../src/recovery/vaults/vault.dto.js';
import { launchMinio } from '../../test/support/minio-server.js';
import {
  runCommand,
  type ServerProcess,
  serveProcess,
  type Variables,
} from '../../test/support/process.js';
import { findProgram } from '../../test/support/programs.js';
import {
  median,
  memoryAfterwards,
  MemoryWatch,
  peakMemory,
  seconds,
  settleDisk,
  succeeded,
  underProbe,
  untilVerified,
} from '../measure.js';
import { Restic } from '../rivals.js';
import { addOneDay, buildStandardCell } from '../standard-cell.js';
import type { BenchContext, Suite } from '../suite.js';

const BUCKET = 'bench';
const DAYS = 10;
const ADDED_LATENCY_MS = 50;

interface Bench extends BenchContext {
  root: string;
  identity: string;
  variables: Variables;
  client: S3Client;
}

async function command(args: string[], variables: Variables = {}): Promise<unknown> {
  const { code, stdout, stderr } = await runCommand(['vault', ...args, '--json'], variables);
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

/** A server on a Cell with no snapshots, and a vault and a restic repository that are both empty. */
async function afresh<T>(
  { root, directory, variables }: Bench,
  name: string,
  work: (server: ServerProcess, restic: Restic) => Promise<T>,
) {
  for (const path of readdirSync(root).filter((entry) => /^(snapshots|relay-ops\.db)/.test(entry)))
    rmSync(join(root, path), { recursive: true });
  const repository = `s3:${variables.AWS_ENDPOINT_URL ?? ''}/${BUCKET}/restic-${name}`;
  const restic = new Restic(join(directory, name), { repository, variables });
  await restic.init();
  const server = await serveProcess(root, {
    ...variables,
    RELAY_VAULT_DESTINATION: `s3://${BUCKET}/${name}`,
    RELAY_LOG_LEVEL: 'warn',
  });
  return work(server, restic).finally(() => server.command.stop());
}

async function push({ http }: ServerProcess) {
  await settleDisk();
  let [sentBytes, snapshotId] = [0, ''];
  const timing = await underProbe(http, async () => {
    const answer = await succeeded(http.post('/api/vaults/default/push'));
    ({ uploadedBytes: sentBytes, snapshotId } = answer.body as PushDto);
  });
  // The check of the new snapshot runs in the background, and must not slow the rival.
  await untilVerified(http, snapshotId);
  return { ...timing, sentBytes };
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  await settleDisk();
  return seconds(work);
}

async function firstPush(bench: Bench, name: string, waitsAMinute: boolean) {
  const { root, directory, identity, variables } = bench;
  const target = join(directory, 'restored');
  const restore = (...args: string[]) =>
    command(
      [
        'restore',
        '--destination',
        `s3://${BUCKET}/${name}`,
        '--identity',
        identity,
        '--target-data-dir',
        target,
        ...args,
      ],
      variables,
    );
  const into = async <T>(work: Promise<T>) =>
    work.finally(() => rmSync(target, { recursive: true }));
  return afresh(bench, name, async (server, restic) => {
    const memory = new MemoryWatch(server);
    const ours = await push(server);
    const peak = memory.stop();
    const afterwards = waitsAMinute ? await memory.afterAMinute() : undefined;
    const theirs = await timed(() => restic.backUp(root));
    const theirBytes = await storedBytes(bench.client, `restic-${name}/`);
    const restored = await into(timed(restore));
    // A bare machine has no cache.
    rmSync(join(directory, name), { recursive: true, force: true });
    const theirsRestored = await into(timed(() => restic.restore('latest', target)));
    const small = readdirSync(join(root, 'uploads')).find((file) => file.endsWith('.md')) ?? '';
    const { downloadedBytes } = (await into(restore('--path', `uploads/${small}`))) as {
      downloadedBytes: number;
    };
    return {
      ...ours,
      peak,
      afterwards,
      theirs,
      theirBytes,
      restored,
      theirsRestored,
      smallFileBytes: downloadedBytes,
    };
  });
}

async function firstPushes(bench: Bench, where: string, waitsAMinute = false) {
  const results: Awaited<ReturnType<typeof firstPush>>[] = [];
  for (let run = 0; run < bench.runs; run++)
    results.push(
      await firstPush(bench, `${where.replace(/\W/g, '')}-${run}`, waitsAMinute && run === 0),
    );
  const of = (figure: Exclude<keyof (typeof results)[number], 'afterwards'>) =>
    median(results.map((result) => result[figure]));
  const report: BenchContext['report'] = (figure) =>
    bench.report({ ...figure, name: `${where}: ${figure.name}` });
  report({ name: 'first push, with its snapshot', value: of('seconds'), unit: 's' });
  report({
    name: 'first push, time over restic’s',
    value: of('seconds') / of('theirs'),
    unit: 'x',
    atMost: 1,
  });
  report({ name: 'first push, stored', value: of('sentBytes') / 1e6, unit: 'MB' });
  report({ name: 'first push, stored by restic', value: of('theirBytes') / 1e6, unit: 'MB' });
  report({ name: 'restore on a bare machine', value: of('restored'), unit: 's' });
  report({
    name: 'restore, time over restic’s',
    value: of('restored') / of('theirsRestored'),
    unit: 'x',
    atMost: 1.2,
  });
  report({
    name: 'fetched for one small file',
    value: of('smallFileBytes') / 1e6,
    unit: 'MB',
    atMost: 20,
  });
  report({ name: 'slowest liveness answer', value: of('worstLiveMs'), unit: 'ms', atMost: 100 });
  report(peakMemory(of('peak'), bench.scale));
  if (results[0]?.afterwards) report(memoryAfterwards(results[0].afterwards));
}

async function storedBytes(client: S3Client, Prefix: string): Promise<number> {
  let bytes = 0;
  for await (const { Contents = [] } of paginateListObjectsV2(
    { client },
    { Bucket: BUCKET, Prefix },
  ))
    for (const { Size = 0 } of Contents) bytes += Size;
  return bytes;
}

function days(bench: Bench): Promise<void> {
  const { root, scale, report, client } = bench;
  return afresh(bench, 'days', async (server, restic) => {
    await push(server);
    await restic.backUp(root);
    const before = await storedBytes(client, 'restic-days/');
    const results = [];
    for (let day = 1; day <= DAYS; day++) {
      addOneDay(root, scale, day);
      results.push({ ...(await push(server)), theirs: await timed(() => restic.backUp(root)) });
    }
    const sent = results.reduce((sum, { sentBytes }) => sum + sentBytes, 0);
    const [ours, theirs] = [
      median(results.map((day) => day.seconds)),
      median(results.map((day) => day.theirs)),
    ];
    report({ name: `sent per day, mean of ${DAYS}`, value: sent / DAYS / 1e6, unit: 'MB' });
    report({
      name: 'sent per day, over restic’s',
      value: sent / ((await storedBytes(client, 'restic-days/')) - before),
      unit: 'x',
      atMost: 0.4,
    });
    report({ name: 'a day’s push', value: ours, unit: 's' });
    report({
      name: 'a day’s push, speed against restic',
      value: theirs / ours,
      unit: 'x',
      atLeast: 2,
    });
  });
}

/** Stands before the store, and holds back each request as a distant one would. */
async function distant<T>(port: number, work: (endpoint: string) => Promise<T>): Promise<T> {
  const proxy = createServer((incoming, response) => {
    const { method, url: path, headers } = incoming;
    setTimeout(() => {
      const forwarded = request({ host: '127.0.0.1', port, method, path, headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
      );
      incoming.pipe(forwarded.on('error', () => response.destroy()));
    }, ADDED_LATENCY_MS);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  return work(endpoint).finally(() => proxy.close().closeAllConnections());
}

const suite: Suite = async (context) => {
  if (!findProgram('minio') || !findProgram('restic')) {
    console.log('  skipped: it needs minio and restic');
    return;
  }
  const { directory, scale } = context;
  const [root, identity] = [join(directory, 'cell'), join(directory, 'identity.txt')];
  await buildStandardCell(root, scale);
  const { recipient } = (await command(['key', 'create', '--out', identity])) as {
    recipient: string;
  };
  mkdirSync(join(directory, 'minio'));
  const minio = await launchMinio(join(directory, 'minio'), BUCKET);
  try {
    const variables = { ...minio.variables, RELAY_VAULT_RECIPIENTS: recipient };
    const bench = { ...context, root, identity, variables, client: minio.client };
    await firstPushes(bench, 'loopback', true);
    await distant(minio.port, (endpoint) =>
      firstPushes(
        { ...bench, runs: 1, variables: { ...variables, AWS_ENDPOINT_URL: endpoint } },
        `${ADDED_LATENCY_MS} ms away`,
      ),
    );
    await days(bench);
  } finally {
    await minio.stop();
  }
};
export default suite;
