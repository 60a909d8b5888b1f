import { execFileSync } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { closeSync, existsSync, openSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { PutBucketVersioningCommand } from '@aws-sdk/client-s3';
import { beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import type { Address } from '../../src/engine/base/address.js';
import { cellLayout, liesInCell } from '../../src/engine/base/cell-layout.js';
import { withDestination } from '../../src/engine/offsite/destinations/destination.js';
import { DestinationUnavailable } from '../../src/engine/offsite/destinations/errors.js';
import { FolderBackend } from '../../src/engine/offsite/destinations/folder-backend.js';
import { Retries } from '../../src/engine/offsite/destinations/retry.js';
import { FussyStore } from '../recovery/fussy-store.js';
import { cleanUp, tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { startMinio } from '../support/minio.js';
import { describeWithProgram } from '../support/optional.js';

const LARGE = randomBytes(17 * 2 ** 20);
const SMALL = Buffer.from('0123456789');
const contentOf = async (reading) => buffer((await reading).content);
const namesOf = async (listing) => (await listing).map(({ name }) => name);

function meetsTheContract(address: () => Address) {
  const test = (name, work, options = {}) =>
    it(name, () => withDestination(address(), work, options));

  test('lists one folder at a time, with sizes and times', async (destination) => {
    expect(await destination.list('a/')).toEqual([]);
    for (const name of ['top', 'a/1', 'a/2', 'a/b/3']) await destination.put(name, SMALL);
    expect(await namesOf(destination.list())).toEqual(['top']);
    expect(await namesOf(destination.list('a/'))).toEqual(['a/1', 'a/2']);
    expect(await namesOf(destination.list('a/2'))).toEqual(['a/2']);
    const { sizeBytes, modifiedAt } = await destination.stat('a/b/3');
    expect(sizeBytes).toBe(10);
    expect(Math.abs(modifiedAt - Date.now())).toBeLessThan(60_000);
  });

  test('reads an object whole or by range, and nothing where there is none', async (destination) => {
    await destination.put('x', SMALL);
    await destination.put('empty', Buffer.alloc(0));
    expect(await contentOf(destination.read('x'))).toEqual(SMALL);
    expect(await contentOf(destination.read('empty'))).toHaveLength(0);
    expect(String(await contentOf(destination.read('x', { start: 7 })))).toBe('789');
    const middle = await destination.read('x', { start: 2, end: 5 });
    expect([middle.sizeBytes, String(await contentOf(middle))]).toEqual([10, '234']);
    expect([await destination.read('y'), await destination.stat('y')]).toEqual([
      undefined,
      undefined,
    ]);
  });

  test('overwrites nothing that is put if absent', async (destination) => {
    expect(await destination.put('a/x', SMALL, { ifAbsent: true })).toBe(true);
    expect(await destination.put('a/x', Buffer.from('other'), { ifAbsent: true })).toBe(false);
    expect(await contentOf(destination.read('a/x'))).toEqual(SMALL);
    expect(await namesOf(destination.list('a/'))).toEqual(['a/x']);
  });

  test('removes an object, and one that is gone', async (destination) => {
    await destination.put('x', SMALL);
    await destination.remove('x');
    await destination.remove('x');
    expect(await destination.list()).toEqual([]);
  });

  test('stores a stream of many parts, and shows the check what was stored', async (destination) => {
    let checked;
    const pieces = [LARGE.subarray(0, 5), LARGE.subarray(5)];
    await destination.store('x', pieces, async (stored) => (checked = await contentOf(stored)));
    expect(LARGE.equals(checked)).toBe(true);
    expect(await destination.list()).toMatchObject([{ name: 'x', sizeBytes: LARGE.length }]);
  });

  test('discards what a refused check or a failed stream left', async (destination) => {
    const refuse = () => Promise.reject(new Error('refused'));
    async function* failing() {
      yield LARGE;
      await refuse();
    }
    await expect(destination.store('x', [SMALL], refuse)).rejects.toThrow('refused');
    await expect(destination.store('y', failing())).rejects.toThrow('refused');
    await destination.discard('x');
    expect(await destination.list()).toEqual([]);
  });

  test(
    'shares one rate among its uploads',
    async (destination) => {
      const began = performance.now();
      await Promise.all(['x', 'y'].map((name) => destination.put(name, Buffer.alloc(20_000))));
      expect(performance.now() - began).toBeGreaterThan(380);
    },
    { uploadBytesPerSecond: 100_000 },
  );

  it('stops an upload when it is cancelled', async () => {
    const stopping = new AbortController();
    const options = { signal: stopping.signal, uploadBytesPerSecond: 1000 };
    const putting = withDestination(address(), (to) => to.put('x', LARGE), options);
    setTimeout(() => stopping.abort(new Error('stopped')), 100);
    await expect(putting).rejects.toThrow('stopped');
    expect(await withDestination(address(), (to) => to.stat('x'))).toBeUndefined();
  });
}

describe('a folder', () => {
  meetsTheContract(() => ({ kind: 'folder', path }));
  let path: string;
  beforeEach(() => void (path = tempDirectory()));

  it('that has vanished is not made again by a write', async () => {
    rmSync(path, { recursive: true });
    await expect(
      withDestination({ kind: 'folder', path }, (to) => to.put('a/x', SMALL)),
    ).rejects.toMatchObject({
      code: 'DESTINATION_UNAVAILABLE',
      detail: expect.stringContaining('mounted'),
    });
    expect(existsSync(path)).toBe(false);
  });

  it('that hangs leaves threads for the Cell’s own files', async () => {
    // Opening a pipe waits for its other end, as any call waits for a lost mount.
    const backend = new FolderBackend(path);
    const names = ['a', 'b', 'c', 'd', 'e', 'f'];
    const pipes = names.map((name) => join(path, backend.draftName(name)));
    execFileSync('mkfifo', pipes);
    const hanging = Promise.allSettled(names.map((name) => backend.publish(name)));
    await sleep(100);

    const own = await Promise.race([
      readdir(tempDirectory()),
      sleep(5000, 'stuck', { ref: false }),
    ]);

    const otherEnds = pipes.map((pipe) => openSync(pipe, 'r+'));
    await hanging;
    otherEnds.forEach((fd) => closeSync(fd));
    expect(own).toEqual([]);
  });

  it('that hangs beside another does not hold up a question about local paths', async () => {
    const calls = [path, tempDirectory()].flatMap((root) =>
      ['a', 'b'].map((name) => ({ root, name, backend: new FolderBackend(root) })),
    );
    const pipes = calls.map(({ root, name, backend }) => join(root, backend.draftName(name)));
    execFileSync('mkfifo', pipes);
    const hanging = Promise.allSettled(calls.map(({ backend, name }) => backend.publish(name)));
    await sleep(100);

    const isInside = await Promise.race([
      liesInCell(tempDirectory(), cellLayout(tempDirectory())),
      sleep(5000, 'stuck', { ref: false }),
    ]);

    const otherEnds = pipes.map((pipe) => openSync(pipe, 'r+'));
    await hanging;
    otherEnds.forEach((fd) => closeSync(fd));
    expect(isInside).toBe(false);
  });

  it('shows an object under its name only after its check', () =>
    withDestination({ kind: 'folder', path }, (to) =>
      to.store('x', [SMALL], async () => expect(readdirSync(path)).not.toContain('x')),
    ));
});

describeWithProgram('minio')('S3', () => {
  const bucket = 'contract';
  let minio, store: FussyStore, address;
  const on = (work, options = {}) => withDestination(address, work, options);
  /** Meddles with the first requests that match, one fate each. */
  const meddle = (pattern: RegExp, ...fates) =>
    (store.meddle = ({ method, url }) =>
      pattern.test(`${method} ${url}`) ? fates.shift() : undefined);

  beforeAll(async () => {
    minio = await startMinio(bucket);
    const file = join(tempDirectory(), 'credentials');
    const { AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: secret } = minio.variables;
    writeFileSync(
      file,
      `[far]\naws_access_key_id=${id}\naws_secret_access_key=${secret}\nregion=eu-north-1\n`,
    );
    process.env.AWS_SHARED_CREDENTIALS_FILE = file;
    cleanUp(() => delete process.env.AWS_SHARED_CREDENTIALS_FILE);
  });

  beforeEach(async () => {
    store = await new FussyStore(minio.port).start();
    const prefix = `${randomUUID()}/`;
    address = { kind: 's3', bucket, prefix, endpoint: store.endpoint, profile: 'far' };
  });

  meetsTheContract(() => address);

  it('signs for the region of the profile', async () => {
    await on((to) => to.list());
    expect(store.requests[0].headers.authorization).toContain('/eu-north-1/s3/');
  });

  it('sends again only the part that was reset, throttled or left unanswered', async () => {
    meddle(/partNumber=2/, 'reset', 503, 429, 'lose-answer');
    await on((to) => to.store('x', [LARGE]));
    expect(store.requests.filter(({ url }) => url.includes('partNumber=1'))).toHaveLength(1);
    expect(LARGE.equals(await on((to) => contentOf(to.read('x'))))).toBe(true);
  });

  it('finishes an upload whose last answer was lost', async () => {
    meddle(/^POST .*uploadId/, 'lose-answer');
    await on((to) => to.store('x', [LARGE]));
    expect(await on((to) => to.stat('x'))).toMatchObject({ sizeBytes: LARGE.length });
  });

  it('resumes a cut download by range, unless the object was replaced', async () => {
    await on((to) => to.put('x', LARGE));
    meddle(/^GET/, 'cut-answer', 'reset', 'cut-answer');
    expect(LARGE.equals(await on((to) => contentOf(to.read('x'))))).toBe(true);
    expect(store.requests.at(-1).headers.range).toMatch(/^bytes=[1-9]\d+-$/);

    meddle(/^GET/, 'cut-answer');
    const replaced = on(async (to) => {
      const download = await to.read('x');
      await to.put('x', Buffer.from(LARGE).reverse());
      return contentOf(download);
    });
    await expect(replaced).rejects.toMatchObject({ detail: expect.stringContaining('changed') });
  });

  it('reads through a proxy that tells no length', async () => {
    await on((to) => to.put('x', SMALL));
    store.fault = 'no-length';
    expect(await on((to) => contentOf(to.read('x')))).toEqual(SMALL);
  });

  it('does not take a listing that breaks off for a whole one', async () => {
    await on((to) => Promise.all([to.put('a', SMALL), to.put('b', SMALL)]));
    store.fault = 'no-token';
    await expect(on((to) => to.list())).rejects.toMatchObject({
      detail: expect.stringContaining('cuts its listings short'),
    });
  });

  it('puts if absent on a store that takes no conditions', async () => {
    store.meddle = ({ headers }) => (headers['if-none-match'] ? 501 : undefined);
    const put = () => on((to) => to.put('x', SMALL, { ifAbsent: true }));
    expect([await put(), await put()]).toEqual([true, false]);
  });

  it('does not repeat a request that was refused', async () => {
    meddle(/./, 403);
    await expect(on((to) => to.list())).rejects.toMatchObject({
      code: 'DESTINATION_UNAVAILABLE',
      detail: expect.stringContaining('HTTP 403'),
    });
    expect(store.requests).toHaveLength(1);
  });

  it('stops waiting for a hanging store when it is cancelled', async () => {
    meddle(/./, 'hang');
    const stopping = new AbortController();
    const listing = on((to) => to.list(), { signal: stopping.signal });
    await eventually(() => expect(store.isHanging).toBe(true));
    stopping.abort(new Error('stopped'));
    await expect(listing).rejects.toThrow('stopped');
  });

  it('tells whether the bucket keeps versions, and does not guess', async () => {
    expect(await on((to) => to.keepsVersions())).toBe(false);
    const VersioningConfiguration = { Status: 'Enabled' as const };
    await minio.client.send(
      new PutBucketVersioningCommand({ Bucket: bucket, VersioningConfiguration }),
    );
    expect(await on((to) => to.keepsVersions())).toBe(true);
    meddle(/versioning/, 403);
    expect(await on((to) => to.keepsVersions())).toBeUndefined();
  });
});

describe('retries', () => {
  it('give up on silence, with a longer wait first, and drop each request', async () => {
    const signals = [];
    const hanging = new Retries({ silenceMs: 20, outageMs: 10 }).run(({ signal }) => {
      signals.push(signal);
      return new Promise(() => undefined);
    });
    await expect(hanging).rejects.toMatchObject({ detail: 'no answer within 0.04 s' });
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
  });

  it('back off, try once more as the outage ends, and give the last cause', async () => {
    // The pauses are at most 100, 200 and 400 ms, and the fourth would be at least 400. A clock that
    // stands still makes every timer early, and keeps the machine's load out of the count.
    const clock = { now: () => 0, elapsed: () => 0 };
    let tries = 0;
    const retries = new Retries({ silenceMs: 60_000, outageMs: 400 }, undefined, clock);
    const refused = retries.run(async () => {
      throw new DestinationUnavailable(`try ${++tries}`, tries < 7 ? 'passing' : 'lasting');
    });
    await expect(refused).rejects.toMatchObject({ detail: 'try 5' });
  });

  it('end when the outage has lasted, however few there were', async () => {
    let tries = 0;
    const clock = { now: () => 0, elapsed: () => tries * 400 };
    const retries = new Retries({ silenceMs: 60_000, outageMs: 400 }, undefined, clock);
    const refused = retries.run(async () => {
      throw new DestinationUnavailable(`try ${++tries}`, 'passing');
    });
    await expect(refused).rejects.toMatchObject({ detail: 'try 2' });
  });
});
