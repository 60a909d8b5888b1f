import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { proxyFor } from '../../src/engine/base/outbound.js';
import { withDestination } from '../../src/engine/offsite/destinations/destination.js';
import { tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { MemoryStore, type StoreRequest } from '../support/memory-store.js';
import { LoopbackProxy, selfSigned } from '../support/network.js';
import { describeWithProgram } from '../support/optional.js';
import { useVariables } from '../support/variables.js';

const DATA = Buffer.from('0123456789');
let store: MemoryStore, bucket: string;

/** Each call is a session of its own, as each batch of moments is. */
const session = (work, access = {}) =>
  withDestination({ kind: 's3', bucket, prefix: '', ...access }, work);
const put = (name: string, options = {}) =>
  session((to) => to.put(name, DATA, { ifAbsent: true, ...options }));
const list = (access = {}) => session((to) => to.list(), access);
const causeOf = (work) => work.then(JSON.stringify, ({ detail }) => detail);
const regionOf = ({ headers }: StoreRequest) => headers.authorization.split('/')[2];

function useProfile(lines: string): string {
  const file = join(tempDirectory(), 'config');
  writeFileSync(file, `[profile far]\n${lines}\n`);
  useVariables({ AWS_CONFIG_FILE: file, AWS_PROFILE: 'far' });
  return file;
}

beforeEach(async () => {
  [store, bucket] = [await new MemoryStore().start(), `b${randomUUID()}`];
});

describe('a bucket in another region', () => {
  const headers = { 'x-amz-bucket-region': 'eu-west-3' };

  it.each([
    { status: 301, code: 'PermanentRedirect', headers },
    { status: 307, code: 'TemporaryRedirect', headers },
    { status: 400, code: 'IllegalLocationConstraintException', headers },
    { status: 400, code: 'AuthorizationHeaderMalformed', xml: '<Region>eu-west-3</Region>' },
  ])('is found by $code, once, and gets the whole of each upload', async (refusal) => {
    store.refuse = (request) => (regionOf(request) === 'eu-west-3' ? undefined : refusal);
    expect([await put('a'), await put('b')]).toEqual([true, true]);
    expect(store.requests.map(regionOf)).toEqual(['us-east-1', 'eu-west-3', 'eu-west-3']);
    expect(store.objects.get('a').bytes).toEqual(DATA);
    expect(store.requests.at(-1).headers['if-none-match']).toBe('*');
  });

  it('is named, if the endpoint does not serve that region', async () => {
    store.refuse = () => ({ status: 301, code: 'PermanentRedirect', headers });
    expect(await causeOf(list())).toMatch(/in region eu-west-3, which this endpoint does not/);
    expect(store.requests).toHaveLength(2);
  });
});

describe('a destination’s client', () => {
  it('runs credential_process once, and again after the store has refused its key', async () => {
    const folder = tempDirectory();
    const [script, runs] = [join(folder, 'credentials.sh'), join(folder, 'runs')];
    const answer = '{"Version": 1, "AccessKeyId": "dummy", "SecretAccessKey": "dummy"}';
    writeFileSync(script, `printf x >>${runs}; echo '${answer}'`);
    useProfile(`credential_process = sh ${script}`);
    for (const name of ['a', 'b', 'c']) await put(name);
    expect(readFileSync(runs, 'utf8')).toBe('x');

    store.refuse = () => ({ status: 403, code: 'InvalidAccessKeyId' });
    expect(await causeOf(list())).toBe('InvalidAccessKeyId (HTTP 403)');
    store.refuse = undefined;
    await list();
    expect(readFileSync(runs, 'utf8')).toBe('xx');
  });

  it('takes up a key that was replaced in its file', async () => {
    const file = useProfile('aws_access_key_id = old\naws_secret_access_key = dummy');
    await list();
    writeFileSync(file, readFileSync(file, 'utf8').replace('old', 'new'));
    await list();
    expect(store.requests.at(-1).headers.authorization).toContain('Credential=new/');
  });

  it('corrects its clock once, even by an answer that has no body', async () => {
    const storeTime = new Date(Date.now() + 3 * 86_400_000);
    const isOfStoreTime = ({ headers }) =>
      Date.parse(headers['x-amz-date'].replace(/(....)(..)(..T..)(..)/, '$1-$2-$3:$4:')) >
      storeTime.getTime() - 900_000;
    const headers = { Date: storeTime.toUTCString() };
    store.refuse = (request) =>
      isOfStoreTime(request)
        ? { status: 404, code: 'NoSuchKey', headers }
        : { status: 403, code: 'RequestTimeTooSkewed', headers };
    for (const name of ['a', 'b']) await session((to) => to.stat(name));
    expect(store.requests.map(isOfStoreTime)).toEqual([false, true, true]);
  });

  it.each([
    { status: 501, code: 'NotImplemented' },
    { status: 400, code: 'InvalidArgument' },
  ])('remembers that If-None-Match is answered with $status', async (refusal) => {
    store.refuse = ({ headers }) => (headers['if-none-match'] ? refusal : undefined);
    expect(await put('a')).toBe(true);
    store.takeCounts();
    expect([await put('b'), await put('b')]).toEqual([true, false]);
    expect(store.takeCounts()).toEqual({ HEAD: 2, PUT: 1 });
    await put('c', { isNew: true });
    expect(store.takeCounts()).toEqual({ PUT: 1 });
  });

  it.each(['RequestTimeout', 'InvalidRequest'])(
    'keeps its condition after a 400 that has another cause: %s',
    async (code) => {
      const lasts = code === 'InvalidRequest';
      store.refuse = () => (lasts || store.requests.length < 2 ? { status: 400, code } : undefined);
      expect(await causeOf(put('a', { isNew: true }))).toMatch(lasts ? code : 'true');
      store.refuse = undefined;
      await put('b');
      expect(store.requests.at(-1).headers['if-none-match']).toBe('*');
    },
  );

  it('lets go of a download that its session did not read', async () => {
    store.objects.set('a', { bytes: Buffer.alloc(20_000_000), storedAt: new Date() });
    const sockets = () => process.getActiveResourcesInfo().filter((kind) => /^TCPSock/.test(kind));
    const before = sockets().length;
    await session((to) => to.read('a'));
    await eventually(() => expect(sockets().length).toBeLessThanOrEqual(before), 3000);
  });
});

describe('a mistake is named with its remedy:', () => {
  it('a bucket in the endpoint', async () => {
    expect(await causeOf(list({ endpoint: `${store.endpoint}/${bucket}` }))).toMatch(
      /^NoSuchKey \(HTTP 404\)\. The endpoint includes the bucket\. Give the store’s own/,
    );
  });

  it.each([
    ['AWS_SECRET_ACCESS_KEY', 'secret\n', 'secret access key .* ends in a line break'],
    ['AWS_SECRET_ACCESS_KEY', 'secret\r', 'secret access key .* ends in a line break'],
    ['AWS_SECRET_ACCESS_KEY', ' secret', 'secret access key .* begins or ends with a space'],
    ['AWS_ACCESS_KEY_ID', 'id\n', 'access key id .* ends in a line break'],
    ['AWS_SESSION_TOKEN', 'token\n', 'session token .* ends in a line break'],
  ])('%s=%j', async (name, value, cause) => {
    useVariables({ [name]: value });
    store.refuse = () => ({ status: 403, code: 'SignatureDoesNotMatch' });
    expect(await causeOf(list())).toMatch(new RegExp(`${cause}\\. Remove it`));
    expect(store.requests.length).toBeLessThan(2);
  });
});

describe('a proxy', () => {
  let proxy: LoopbackProxy;
  beforeEach(async () => void (proxy = await new LoopbackProxy().start()));

  it('carries the requests, with its password, unless NO_PROXY names the store', async () => {
    useVariables({ HTTP_PROXY: proxy.url.replace('//', '//me:p%40ss@') });
    await put('a');
    await put('b');
    expect(await list()).toMatchObject([{ sizeBytes: 10 }, { sizeBytes: 10 }]);
    useVariables({ NO_PROXY: 'example.com, 127.0.0.1' });
    await list();
    expect(proxy.seen).toEqual(['PUT me:p@ss', 'PUT me:p@ss', 'GET me:p@ss']);
  });

  it('is named when it wants a password', async () => {
    useVariables({ HTTP_PROXY: proxy.url });
    proxy.refusal = 407;
    expect(await causeOf(list())).toMatch(/proxy in HTTP_PROXY .*407.*USER:PASSWORD@/);

    expect(store.requests).toEqual([]);
  });
});

describeWithProgram('openssl')('a store with a self-signed certificate', () => {
  let certificate;
  beforeAll(() => void (certificate = selfSigned()));
  beforeEach(async () => void (store = await new MemoryStore().start(certificate)));

  it('is refused with the remedy, and trusted by AWS_CA_BUNDLE or by its profile', async () => {
    expect(await causeOf(list())).toMatch(/SELF_SIGNED.*self-signed.*AWS_CA_BUNDLE/);
    const keys = 'aws_access_key_id = dummy\naws_secret_access_key = dummy';
    useProfile(`${keys}\nca_bundle = ${certificate.file}`);
    expect(await list()).toEqual([]);
    useProfile(keys);
    useVariables({ AWS_CA_BUNDLE: certificate.file });
    expect(await list()).toEqual([]);
  });

  it('says what is wrong with the bundle', async () => {
    useVariables({ AWS_CA_BUNDLE: `${certificate.file}.absent` });
    expect(await causeOf(list())).toMatch(/AWS_CA_BUNDLE.* cannot be read \(ENOENT\)/);
    useVariables({ AWS_CA_BUNDLE: certificate.file.replace('cert.pem', 'key.pem') });
    expect(await causeOf(list())).toMatch(/AWS_CA_BUNDLE.* holds no certificate/);
  });

  it('is reached through one tunnel, whose refusal is not taken for the store’s answer', async () => {
    const proxy = await new LoopbackProxy().start();
    useVariables({ HTTPS_PROXY: proxy.url, AWS_CA_BUNDLE: certificate.file });
    proxy.refusal = 404;
    expect(await causeOf(session((to) => to.stat('a')))).toMatch(/proxy in HTTPS_PROXY .*404/);
    proxy.refusal = undefined;
    expect([await put('a'), await put('a')]).toEqual([true, false]);
    expect(proxy.seen).toEqual(['CONNECT', 'CONNECT']);
  });
});

describe('an upload', () => {
  it('tells of its bytes as they leave, and of none twice', async () => {
    const sent = [];
    store.refuse = () =>
      store.requests.length < 2 ? { status: 503, code: 'SlowDown' } : undefined;
    await session((to) => to.put('a', Buffer.alloc(1_000_000), { onSent: (n) => sent.push(n) }));
    expect([store.requests.length, sent]).toEqual([2, [262_144, 262_144, 262_144, 213_568]]);
  });
});

describe('the choice of a proxy', () => {
  const HTTPS_PROXY = 'http://proxy.test:3128/';
  const choose = (host: string, env) =>
    proxyFor({ scheme: 'https:', host, port: 443 }, { HTTPS_PROXY, ...env })?.url.href;

  it.each([
    ['s3.store.test', 'store.test'],
    ['s3.store.test', 'a.test, .STORE.test'],
    ['store.test', '*.store.test'],
    ['store.test', 'store.test:443'],
    ['store.test', '*'],
    ['10.1.2.3', '10.1.2.3'],
    ['10.1.2.3', '10.0.0.0/8'],
    ['fd00::1', '[fd00::1]:443'],
    ['fd00::1', 'fd00::/8'],
    ['localhost', ''],
    ['127.0.0.1', ''],
  ])('reaches %s directly with NO_PROXY=%s', (host, NO_PROXY) =>
    expect(choose(host, { NO_PROXY })).toBeUndefined(),
  );

  it.each([
    ['store.test', ','],
    ['mystore.test', 'store.test'],
    ['store.test', 'store.test:9000'],
    ['10.1.2.3', '2.3,11.0.0.0/8,10.0.0.0/99,10.0.0.0/,::/0'],
  ])('takes %s through it with NO_PROXY=%s', (host, NO_PROXY) =>
    expect(choose(host, { NO_PROXY })).toBe(HTTPS_PROXY),
  );

  it('refuses a kind that cannot be used, without its password', () =>
    expect(() => choose('store.test', { HTTPS_PROXY: 'socks5://me:secret@proxy.test' })).toThrow(
      /^HTTPS_PROXY must be an http(?!.*secret)/,
    ));

  it('prefers the lower-case variable, assumes http, and keeps the two schemes apart', () => {
    expect(choose('store.test', { https_proxy: 'other.test:8080' })).toBe(
      'http://other.test:8080/',
    );
    expect(choose('store.test', { HTTPS_PROXY: '', HTTP_PROXY: HTTPS_PROXY })).toBeUndefined();
  });
});
