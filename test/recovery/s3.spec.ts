import { randomBytes, randomUUID } from 'node:crypto';
import {
  ListMultipartUploadsCommand,
  ListObjectsV2Command,
  PutObjectCommand,
} from '@aws-sdk/client-s3';
import { beforeAll, beforeEach, expect, it } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { eventually } from '../support/eventually.js';
import { startMinio } from '../support/minio.js';
import { describeWithProgram } from '../support/optional.js';
import { FussyStore } from './fussy-store.js';
import { failure, Offsite, succeeds, treeOf, withSidecar } from './support.js';

const Bucket = 'offsite-bucket';

describeWithProgram('minio')('bundles on S3', () => {
  let minio, store: FussyStore, cell: CellFolder, prefix: string, variables;
  const objects = async () => {
    const { Contents = [] } = await minio.client.send(
      new ListObjectsV2Command({ Bucket, Prefix: prefix }),
    );
    return Contents.map(({ Key }) => Key.slice(prefix.length));
  };
  const openUploads = async () =>
    (await minio.client.send(new ListMultipartUploadsCommand({ Bucket }))).Uploads ?? [];

  beforeAll(async () => {
    minio = await startMinio(Bucket);
  });

  beforeEach(async () => {
    store = await new FussyStore(minio.port).start();
    cell = new CellFolder();
    cell.write('outputs/video.bin', randomBytes(18_000_000));
    prefix = `cells/${randomUUID()}/`;
    variables = {
      ...new Offsite().variables,
      ...minio.variables,
      AWS_ENDPOINT_URL: store.endpoint,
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
    const { http } = await cell.serve(variables);
    const older = (await http.post('/api/recovery')).body.receipt.bundleFile;
    const { bundleFile } = JSON.parse(
      succeeds(await cell.run(['recovery', 'create', '--json'], variables)),
    ).receipt;
    expect(store.partSizes).toEqual([8 * 2 ** 20, 8 * 2 ** 20, expect.any(Number)]);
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
    const direct = { ...variables, ...minio.variables, RELAY_RECOVERY_DESTINATION: '' };
    succeeds(
      await target.run(
        ['recovery', 'restore', '--bundle', `s3://${Bucket}/${prefix}${bundleFile}`],
        direct,
      ),
    );
    expect(treeOf(target.root)).toEqual(treeOf(cell.root));
  });

  it('leave nothing behind when an upload fails, or the stored copy differs', async () => {
    const { http } = await cell.serve(variables);
    for (const [fault, error] of [
      ['refuse-part', 'RECOVERY_DESTINATION_UNAVAILABLE'],
      ['flip-download', 'RECOVERY_AUTHENTICATION_FAILED'],
    ] as const) {
      store.fault = fault;
      expect((await http.post('/api/recovery')).body.error).toBe(error);
      expect([await objects(), await openUploads()]).toEqual([[], []]);
    }
  });

  it('have the upload of a killed server aborted at the next start', async () => {
    store.fault = 'hang-on-part';
    const { http, command } = await cell.serve(variables);
    http.post('/api/recovery').catch(() => undefined);
    await eventually(() => expect(store.isHanging).toBe(true));
    await command.stop('SIGKILL');
    expect(await openUploads()).toHaveLength(1);
    await cell.serve(variables);
    await eventually(async () => expect(await openUploads()).toEqual([]));
  });

  it.each([
    [{ AWS_SECRET_ACCESS_KEY: 'wrong' }, 'SignatureDoesNotMatch (HTTP 403)'],
    [{ RELAY_RECOVERY_DESTINATION: 's3://absent-bucket' }, 'NoSuchBucket (HTTP 404)'],
  ])('name the cause of %j, but not the bucket', async (wrong, cause) => {
    const finished = await cell.run(['recovery', 'list'], { ...variables, ...wrong });
    expect(failure(finished)).toBe('RECOVERY_DESTINATION_UNAVAILABLE');
    expect(finished.stderr).toContain(cause);
    expect(finished.stderr).not.toContain('-bucket');
  });
});
