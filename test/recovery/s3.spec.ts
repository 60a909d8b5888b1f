import { randomBytes, randomUUID } from 'node:crypto';
import {
  CreateBucketCommand,
  PutBucketVersioningCommand,
  ListMultipartUploadsCommand,
  ListObjectsV2Command,
  PutObjectCommand,
} from '@aws-sdk/client-s3';
import { beforeAll, beforeEach, expect, it, jest } from '@jest/globals';
import { JobTicker } from '../../src/platform/scheduling/job-ticker.js';
import { receiver } from '../monitoring/receiver.js';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { startMinio } from '../support/minio.js';
import { describeWithProgram } from '../support/optional.js';
import { Command } from '../support/process.js';
import { TestCell } from '../support/test-cell.js';
import { useVariables } from '../support/variables.js';
import { FussyStore } from './fussy-store.js';
import {
  failure,
  Offsite,
  offsiteReasons,
  scratchIn,
  succeeds,
  treeOf,
  withSidecar,
} from './support.js';

const Bucket = 'offsite-bucket';
const PART_BYTES = 8 * 2 ** 20;

/** The program's timers that are set from now on run a hundred times as fast. */
function hurryTimers(): void {
  const { setTimeout, AbortSignal } = globalThis.outside;
  const timeout = AbortSignal.timeout.bind(AbortSignal);
  const spies = [
    jest
      .spyOn(globalThis.outside, 'setTimeout')
      .mockImplementation((step, ms, ...rest) => setTimeout(step, ms / 100, ...rest)),
    jest.spyOn(AbortSignal, 'timeout').mockImplementation((ms) => timeout(Math.ceil(ms / 100))),
  ];
  cleanUp(() => spies.forEach((spy) => spy.mockRestore()));
}

describeWithProgram('minio')('bundles on S3', () => {
  let minio, store: FussyStore, cell: TestCell, prefix: string, variables;
  const objects = async () => {
    const { Contents = [] } = await minio.client.send(
      new ListObjectsV2Command({ Bucket, Prefix: prefix }),
    );
    return Contents.map(({ Key }) => Key.slice(prefix.length));
  };
  const openUploads = async () =>
    (await minio.client.send(new ListMultipartUploadsCommand({ Bucket }))).Uploads ?? [];

  const fillParts = (count: number) =>
    cell.write('outputs/video.bin', randomBytes((count - 1) * PART_BYTES + 1));

  /** Starts `recovery create` as a process of its own, and resolves once the store keeps it waiting. */
  async function hangingCommand(): Promise<Command> {
    await (await cell.start(variables)).stop();
    const command = new Command(['recovery', 'create'], {
      ...variables,
      RELAY_DATA_DIR: cell.root,
    });
    cleanUp(() => command.stop('SIGKILL'));
    await eventually(() => expect(store.isHanging).toBe(true));
    return command;
  }

  beforeAll(async () => {
    minio = await startMinio(Bucket);
    store = await new FussyStore(minio.port).start();
  });

  beforeEach(() => {
    Object.assign(store, { fault: undefined, meddle: undefined, isHanging: false, requests: [] });
    cell = new TestCell();
    cell.write('outputs/ledger.txt', 'paid in full');
    prefix = `cells/${randomUUID()}/`;
    const ofStore = { ...minio.variables, AWS_ENDPOINT_URL: store.endpoint };
    useVariables(ofStore);
    variables = {
      ...new Offsite().variables,
      ...ofStore,
      RELAY_RECOVERY_DESTINATION: `s3://${Bucket}/${prefix}`,
    };
  });

  it('are made, listed, checked, pruned and restored, and foreign objects stay', async () => {
    const foreign = [
      `deeper/relay-local-2020-01-01T00-00-00-000Z-${randomUUID()}.relay-recovery`,
      'notes.txt',
    ];
    for (const name of foreign)
      await minio.client.send(new PutObjectCommand({ Bucket, Key: prefix + name, Body: 'theirs' }));
    const { http } = await cell.start(variables);
    const older = (await http.post('/api/recovery')).body.receipt.bundleFile;
    fillParts(3);
    const { bundleFile } = JSON.parse(
      succeeds(await cell.run(['recovery', 'create', '--json'], variables)),
    ).receipt;
    expect(store.partSizes).toEqual([PART_BYTES, PART_BYTES, expect.any(Number)]);
    expect((await http.get('/api/recovery/bundles')).body.bundles).toMatchObject([
      { bundleFile, verified: true },
      { bundleFile: older, verified: true },
    ]);
    for (const route of ['verify', 'drill'])
      expect((await http.post(`/api/recovery/${route}`, { bundleFile })).status).toBe(200);

    succeeds(await cell.run(['recovery', 'prune', '--max-count=1'], variables));
    expect(await objects()).toEqual([...foreign, ...withSidecar(bundleFile)]);
    expect((await http.post('/api/recovery/verify', { bundleFile: older })).status).toBe(404);

    const target = new CellFolder();
    const direct = { ...variables, RELAY_RECOVERY_DESTINATION: '' };
    succeeds(
      await target.run(
        ['recovery', 'restore', '--bundle', `s3://${Bucket}/${prefix}${bundleFile}`],
        direct,
      ),
    );
    expect(treeOf(target.root)).toEqual(treeOf(cell.root));
  });

  it('leave nothing behind when an upload fails, or the stored copy differs', async () => {
    fillParts(2);
    const { http } = await cell.start(variables);
    for (const [fault, error] of [
      ['refuse-part', 'RECOVERY_DESTINATION_UNAVAILABLE'],
      ['flip-download', 'RECOVERY_AUTHENTICATION_FAILED'],
    ] as const) {
      store.fault = fault;
      expect((await http.post('/api/recovery')).body.error).toBe(error);
      expect([await objects(), await openUploads()]).toEqual([[], []]);
    }
  });

  it('have the upload of a killed process aborted at the server’s next start', async () => {
    fillParts(2);
    store.fault = 'hang-on-part';
    await (await hangingCommand()).stop('SIGKILL');
    expect(await openUploads()).toHaveLength(1);
    await cell.start();
    await eventually(async () => expect(await openUploads()).toEqual([]));
  });

  it('leave no plaintext behind when Ctrl-C ends the command', async () => {
    store.meddle = ({ method }) => (method === 'PUT' ? 'hang' : undefined);
    const command = await hangingCommand();
    expect(scratchIn(cell.path('recovery'))).toHaveLength(1);

    expect(failure(await command.stop('SIGINT'))).toBe('RECOVERY_CANCELLED');
    expect(scratchIn(cell.path('recovery'))).toEqual([]);
  });

  it('outlast an outage of 50 s in the middle of the upload', async () => {
    fillParts(2);
    const tries = () => store.requests.filter(({ url }) => url.includes('partNumber=2'));
    store.meddle = async (request) => {
      if (![0, 1, 2].includes(tries().indexOf(request))) return undefined;
      await cell.runJobs(25_000);
      return 'reset' as const;
    };
    const { status, body } = await (await cell.start(variables)).http.post('/api/recovery');
    expect([status, await objects()]).toEqual([201, withSidecar(body.receipt.bundleFile)]);
    expect(tries()).toHaveLength(4);
  });

  it('hold no thread while the store hangs, and a shutdown ends the job that waits for it', async () => {
    fillParts(2);
    store.fault = 'hang-on-part';
    const { http } = await cell.start(variables);
    await http.put('/api/recovery/settings', { enabled: true });
    void cell.runJobs();
    await eventually(() => expect(store.isHanging).toBe(true));
    store.meddle = () => 'hang';
    let answered = 0;
    for (let count = 0; count < 8; count++)
      http.get('/api/recovery/bundles').then(
        () => answered++,
        () => undefined,
      );
    expect([
      (await http.post('/api/snapshots')).status,
      (await http.get('/api/snapshots/status')).status,
      answered,
    ]).toEqual([201, 200, 0]);

    // The store would keep the upload waiting for a minute and more, by timers that are already set.
    hurryTimers();
    await cell.stop();
    expect([await objects(), scratchIn(cell.path('recovery'))]).toEqual([[], []]);
  }, 45_000);

  it('turn the verdict and alert while the store refuses deletions, or reading', async () => {
    const hook = await receiver();
    const { http, server } = await cell.start({ ...variables, RELAY_ALERT_URL: hook.url });
    await http.post('/api/recovery');
    store.meddle = ({ method }) => (method === 'DELETE' ? 403 : undefined);
    await http.put('/api/recovery/settings', { enabled: true, maxCount: 1, drillInterval: 'off' });
    await eventually(async () => {
      await cell.runJobs();
      server.app.get(JobTicker).tick();
      expect(hook.events()).toContain('bundle-prune failed');
    });
    expect([await offsiteReasons(cell), (await objects()).length]).toEqual([
      ['OFFSITE_PRUNE_FAILED'],
      4,
    ]);

    store.meddle = undefined;
    await eventually(async () => expect((await http.post('/api/recovery/prune')).status).toBe(200));
    expect([await offsiteReasons(cell), (await objects()).length]).toEqual([[], 2]);

    const [bundleFile] = await objects();
    store.meddle = () => 403;
    await http.post('/api/recovery/verify', { bundleFile });
    expect(await offsiteReasons(cell)).toContain('OFFSITE_FAILED');
  });

  it('free nothing by a delete in a versioned bucket, and the status says so', async () => {
    const versioned = { Bucket: 'versioned-bucket' };
    await minio.client.send(new CreateBucketCommand(versioned));
    await minio.client.send(
      new PutBucketVersioningCommand({
        ...versioned,
        VersioningConfiguration: { Status: 'Enabled' },
      }),
    );
    await cell.start({
      ...variables,
      RELAY_RECOVERY_DESTINATION: 's3://versioned-bucket',
    });
    await cell.runJobs();
    expect(await offsiteReasons(cell, 'advice')).toEqual(['OFFSITE_VERSIONED']);
  });

  it('name the cause of a wrong secret or a missing bucket, but not the bucket', async () => {
    const absent = { ...variables, RELAY_RECOVERY_DESTINATION: 's3://absent-bucket' };
    const finished = await cell.run(['recovery', 'list'], absent);
    expect(failure(finished)).toBe('RECOVERY_DESTINATION_UNAVAILABLE');
    expect(finished.stderr).toContain('NoSuchBucket (HTTP 404)');

    useVariables({ AWS_SECRET_ACCESS_KEY: 'wrong' });
    const { body, bytes } = await (await cell.start(variables)).http.get('/api/recovery/bundles');
    expect(body.error).toBe('RECOVERY_DESTINATION_UNAVAILABLE');
    expect(String(bytes)).toContain('SignatureDoesNotMatch (HTTP 403)');
    expect(finished.stderr + bytes).not.toContain('-bucket');
  });
});
