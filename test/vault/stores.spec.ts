import { execFile, spawn } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import {
  CreateBucketCommand,
  ListObjectVersionsCommand,
  PutObjectCommand,
  PutObjectLockConfigurationCommand,
} from '@aws-sdk/client-s3';
import { beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { FussyStore, type SeenRequest } from '../recovery/fussy-store.js';
import { cleanUp, tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { freePort } from '../support/minio-server.js';
import { startMinio } from '../support/minio.js';
import { describeWithProgram } from '../support/optional.js';
import { Command } from '../support/process.js';
import { mayMount } from '../support/programs.js';
import { startCell } from '../support/test-cell.js';
import { readTree } from '../support/tree.js';
import { useVariables } from '../support/variables.js';
import { blockUnder } from './manual.js';
import {
  cellWithVault,
  check,
  Elsewhere,
  type Key,
  newKey,
  pointsOf,
  push,
  ROUTES,
  verdictOf,
} from './support.js';

let key: Key, elsewhere: Elsewhere;
beforeAll(async () => {
  key = await newKey();
  elsewhere = new Elsewhere();
});

const isPutOf =
  (folder: string) =>
  ({ method, url }: SeenRequest) =>
    method === 'PUT' && url.includes(`/${folder}/`);
const isDeleteOfObject = ({ method, url }: SeenRequest) =>
  method === 'DELETE' && url.includes('/objects/');

describeWithProgram('minio')('a vault on S3', () => {
  let minio, store: FussyStore, vault: string, variables;

  /** Holds the requests that match, as a machine that sleeps would, until `wake` is called. */
  function sleepAt(matches: (request: SeenRequest) => boolean) {
    let wake: () => void, fellAsleep: () => void;
    const woken = new Promise<undefined>((resolve) => (wake = () => resolve(undefined)));
    const asleep = new Promise<void>((resolve) => (fellAsleep = resolve));
    store.meddle = (request) => (matches(request) ? (fellAsleep(), woken) : undefined);
    return { asleep, wake };
  }

  async function expectWhole(cell) {
    expect(await check(cell, true)).toMatchObject({ ok: true, problems: [] });
    expect(readTree((await elsewhere.restore(vault, key)).target)).toEqual(readTree(cell.root));
  }

  /** The first point holds a video, the second does not, and now the Cell has it again. */
  async function cellWhoseVideoCameBack() {
    const cell = await cellWithVault(vault, key);
    cell.write('sessions/video.bin', randomBytes(400_000));
    const first = await push(cell);
    rmSync(cell.path('sessions/video.bin'));
    cell.write('sessions/other.txt', 'other');
    await push(cell);
    await cell.http.post(`/api/snapshots/${first.snapshotId}/restore`);
    return cell;
  }

  beforeAll(async () => {
    minio = await startMinio('vaults');
  });

  beforeEach(async () => {
    store = await new FussyStore(minio.port).start();
    store.listsOneByOne = false;
    vault = `s3://vaults/${randomUUID()}`;
    variables = { ...minio.variables, AWS_ENDPOINT_URL: store.endpoint };
    useVariables(variables);
  });

  it('goes on from what was stored after a kill and a refusal, and rides out resets', async () => {
    const cell = await cellWithVault(vault, key);
    for (const directory of ['sessions', 'documents', 'logs'])
      cell.write(`${directory}/data.bin`, randomBytes(500_000));
    const large = () =>
      store.requests.filter(
        (request) => isPutOf('objects')(request) && Math.abs(request.sizeBytes - 500_000) < 50_000,
      );
    await cell.stop();

    store.meddle = (request) => (large().indexOf(request) > 0 ? 'hang' : undefined);
    const command = new Command(['vault', 'push', '--data-dir', cell.root], {
      ...variables,
      RELAY_VAULT_DESTINATION: vault,
      RELAY_VAULT_RECIPIENTS: key.recipient,
    });
    cleanUp(() => command.stop('SIGKILL'));
    await eventually(() => expect(large()).toHaveLength(3));
    await command.stop('SIGKILL');

    await cell.start();
    store.meddle = (request) => (large().indexOf(request) > 3 ? 507 : undefined);
    expect((await cell.http.post(`${ROUTES}/push`)).body).toMatchObject({
      code: 'DESTINATION_UNAVAILABLE',
      detail: expect.stringContaining('507'),
    });
    expect(await pointsOf(cell)).toEqual([]);
    expect((await verdictOf(cell)).reasons).toEqual(['VAULT_PUSH_FAILED']);

    const fates = ['reset', 503, 'lose-answer'] as const;
    store.meddle = (request) => fates[large().indexOf(request) - 5];
    expect((await push(cell)).uploadedBytes).toBeLessThan(1_000_000);
    expect((await verdictOf(cell)).reasons).toEqual([]);
    await expectWhole(cell);
  });

  it('loses nothing to a prune that sleeps just before it deletes', async () => {
    const cell = await cellWhoseVideoCameBack();
    const { asleep, wake } = sleepAt(isDeleteOfObject);
    const pruning = elsewhere.prune(vault, { maxCount: '1' });
    await asleep;
    await push(cell);
    wake();
    expect((await pruning).freedBytes).toBeGreaterThan(400_000);
    await expectWhole(cell);
  });

  it('has a prune look again, and spare what a push has taken up meanwhile', async () => {
    const cell = await cellWhoseVideoCameBack();
    const { asleep, wake } = sleepAt(isPutOf('removing'));
    const pruning = elsewhere.prune(vault, { maxCount: '1' });
    await asleep;
    expect((await push(cell)).uploadedBytes).toBeLessThan(400_000);
    wake();
    expect((await pruning).freedBytes).toBeLessThan(400_000);
    await expectWhole(cell);
  });

  it('loses nothing to a push that sleeps just before its point', async () => {
    const cell = await cellWhoseVideoCameBack();
    const { asleep, wake } = sleepAt(isPutOf('points'));
    const pushing = push(cell);
    await asleep;
    expect((await cell.http.post(`${ROUTES}/push`)).body.code).toBe('VAULT_BUSY');
    expect((await elsewhere.prune(vault, { maxCount: '1' })).freedBytes).toBeGreaterThan(400_000);
    wake();
    await pushing;
    await expectWhole(cell);
  });

  it('is pruned although it is too full for the notice', async () => {
    const cell = await cellWhoseVideoCameBack();
    store.meddle = ({ method }) =>
      method === 'PUT' && !store.requests.some(isDeleteOfObject) ? 507 : undefined;
    expect((await elsewhere.prune(vault, { maxCount: '1' })).freedBytes).toBeGreaterThan(400_000);
    expect((await check(cell, true)).ok).toBe(true);
  });

  describeWithProgram('mc')('that is append-only', () => {
    it('needs only the manual’s policy, under Object Lock, and is mended without an overwrite', async () => {
      const Bucket = 'backups';
      await minio.client.send(
        new CreateBucketCommand({ Bucket, ObjectLockEnabledForBucket: true }),
      );
      const ObjectLockConfiguration = {
        ObjectLockEnabled: 'Enabled',
        Rule: { DefaultRetention: { Mode: 'COMPLIANCE', Days: 1 } },
      } as const;
      await minio.client.send(
        new PutObjectLockConfigurationCommand({ Bucket, ObjectLockConfiguration }),
      );
      const home = tempDirectory();
      writeFileSync(join(home, 'policy.json'), blockUnder('On MinIO and other stores'));
      writeFileSync(
        join(home, 'credentials'),
        '[host]\naws_access_key_id=host\naws_secret_access_key=host-secret\n',
      );
      const { AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: secret } = minio.variables;
      const env = {
        PATH: process.env.PATH,
        HOME: home,
        MC_HOST_store: `http://${id}:${secret}@127.0.0.1:${minio.port}`,
      };
      for (const step of [
        'user add store host host-secret',
        'policy create store append policy.json',
        'policy attach store append --user host',
      ])
        await promisify(execFile)('mc', ['admin', ...step.split(' ')], { cwd: home, env });
      const profile = { AWS_SHARED_CREDENTIALS_FILE: join(home, 'credentials') };
      useVariables(profile);

      const cell = await startCell();
      cell.write('uploads/photo.bin', randomBytes(300_000));
      vault = 's3://backups/cell';
      const access = ['--endpoint', store.endpoint, '--profile', 'host', '--append-only'];
      const added = await cell.run(
        [
          'vault',
          'add',
          'default',
          '--destination',
          vault,
          '--recipient',
          key.recipient,
          ...access,
        ],
        profile,
      );
      expect(added).toMatchObject({ code: 0, stderr: '' });
      await push(cell);
      const versions = async () =>
        (await minio.client.send(new ListObjectVersionsCommand({ Bucket }))).Versions;
      const { Key, Size } = (await versions()).find((version) => version.Size > 300_000);
      await minio.client.send(new PutObjectCommand({ Bucket, Key, Body: Buffer.alloc(Size) }));
      expect((await check(cell, true)).ok).toBe(false);
      await push(cell);
      expect((await cell.http.post(`${ROUTES}/prune`)).body.code).toBe('VAULT_APPEND_ONLY');

      const isOfVault = (name: string) => !name.includes('append-only-test.txt');
      const deleted = store.requests.filter(({ method }) => method === 'DELETE');
      expect(deleted.map(({ url }) => url).filter(isOfVault)).toEqual([]);
      const replaced = (await versions()).filter(({ IsLatest }) => !IsLatest);
      expect(replaced.map((version) => version.Key).filter(isOfVault)).toEqual([Key]);
      expect((await verdictOf(cell)).reasons).toEqual([]);
      // The manual's policy for AWS refuses any other put.
      const puts = store.requests.filter(({ method, url }) => method === 'PUT' && isOfVault(url));
      expect(puts.filter(({ headers }) => headers['if-none-match'] !== '*')).toEqual([]);
      await expectWhole(cell);
      expect((await elsewhere.prune(vault, { maxCount: '1' })).remove).toHaveLength(1);
      await expectWhole(cell);

      const admin = await cellWithVault('s3://backups/other', key);
      await push(admin);
      expect((await verdictOf(admin)).advice).toContain('VAULT_VERSIONED');
    });
  });
});

describeWithProgram('rclone')('a vault behind rclone serve s3', () => {
  it('is pushed to, pruned and restored', async () => {
    const [remote, port] = [tempDirectory(), await freePort()];
    mkdirSync(join(remote, 'backups'));
    const args = [
      'serve',
      's3',
      remote,
      '--addr',
      `127.0.0.1:${port}`,
      '--auth-key',
      'test-id,test-secret',
    ];
    const rclone = spawn('rclone', args, {
      stdio: 'ignore',
      env: { PATH: process.env.PATH, HOME: tempDirectory() },
    });
    const ended = once(rclone, 'close');
    cleanUp(() => rclone.kill('SIGKILL') && ended);
    useVariables({
      AWS_ENDPOINT_URL: `http://127.0.0.1:${port}`,
      AWS_ACCESS_KEY_ID: 'test-id',
      AWS_SECRET_ACCESS_KEY: 'test-secret',
      AWS_EC2_METADATA_DISABLED: 'true',
    });
    await eventually(() => fetch(`http://127.0.0.1:${port}`));

    const cell = await cellWithVault('s3://backups/cell', key);
    await push(cell);
    cell.write('uploads/photo.bin', randomBytes(9_000_000));
    await push(cell);
    expect(
      (await elsewhere.prune('s3://backups/cell', { maxCount: '1' })).freedBytes,
    ).toBeGreaterThan(300_000);
    expect((await check(cell, true)).ok).toBe(true);
    expect(readTree((await elsewhere.restore('s3://backups/cell', key)).target)).toEqual(
      readTree(cell.root),
    );
  });
});

(mayMount() ? describe : describe.skip)('a vault on a disk of its own', () => {
  it('goes on after the disk was full, and writes nothing under its mount point', async () => {
    const [cell, disk] = [await startCell(), tempDirectory()];
    await cell.stop();
    for (const directory of ['sessions', 'documents', 'logs'])
      cell.write(`${directory}/data.bin`, randomBytes(1_000_000));
    const script = `mount -t tmpfs -o size=2600k none "$0"; "$@"; mount -o remount,size=9m "$0"; "$@" --json; umount "$0"; "$@"`;
    const variables = {
      RELAY_DATA_DIR: cell.root,
      RELAY_VAULT_DESTINATION: disk,
      RELAY_VAULT_RECIPIENTS: key.recipient,
    };
    const launcher = ['unshare', '--mount', 'sh', '-c', script, disk];
    const { stdout, stderr } = await new Command(['vault', 'push'], variables, '', launcher)
      .finished;
    expect(stderr.match(/^\w+/gm)).toEqual(['DISK_FULL', 'VAULT_EMPTY']);
    expect(JSON.parse(stdout)).toMatchObject({ sequence: 1 });
    expect(readdirSync(disk)).toEqual([]);
  });
});
