import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { listChains, readHead, usingChain, writeHead } from '../../src/engine/timeline/chains.js';
import { eventually } from '../support/eventually.js';
import { startCell, type TestCell } from '../support/test-cell.js';
import { settled } from './timeline-client.js';

let cell: TestCell;
beforeAll(async () => {
  cell = await startCell({ RELAY_STAGING: 'true' });
});

const status = async () => (await cell.http.get('/api/timeline')).body;
const configure = (body: unknown) => cell.http.put('/api/timeline/settings', body);
const snapshotAt = (at: unknown) => cell.http.post('/api/timeline/snapshots', { at });
const chains = () => listChains(cellLayout(cell.root));
const documents = () => cell.sql('SELECT original_name AS name FROM documents ORDER BY 1');

test('it is off at first, and has nothing to give', async () => {
  expect((await cell.http.get('/api/timeline/settings')).body).toEqual({
    enabled: false,
    window: '48h',
    maxBytes: 10 * 1024 ** 3,
  });
  expect(await status()).toMatchObject({ enabled: false, ranges: [], lagSeconds: null, bytes: 0 });
  expect((await cell.http.get('/api/timeline/activity')).body.buckets).toEqual([]);
  const { status: code, body } = await snapshotAt(new Date());
  expect([code, body.code, body.nearest]).toEqual([409, 'TIMELINE_OUT_OF_RANGE', null]);
});

test.each([
  [{ enabled: 'yes' }, 'enabled'],
  [{ enabled: true, window: '0 * * * *' }, 'window'],
  [{ window: 48 }, 'window'],
  [{ maxBytes: -1 }, 'maxBytes'],
])('the setting %j is refused', async (changes, field) => {
  const { status: code, body } = await configure(changes);
  expect([code, body.error]).toEqual([400, expect.stringMatching(`^${field} must be`)]);
  expect((await status()).enabled).toBe(false);
});

test.each([undefined, 'yesterday', '2030-02-30T10:00:00Z', '2030-01-31', 1e12])(
  'the time %j is refused',
  async (at) => {
    const { status: code, body } = await snapshotAt(at);
    expect([code, body.error]).toEqual([400, expect.stringMatching(/^at must be an ISO/)]);
  },
);

test('one can go back to before a clear, and to before that restore', async () => {
  expect((await configure({ enabled: 'TRUE' })).body).toMatchObject({
    success: true,
    enabled: true,
  });
  const backup = (await cell.http.post('/api/snapshots')).body;
  const { id } = (await cell.http.upload('before.txt', 'the text')).body;
  await eventually(() =>
    expect(cell.sql('SELECT status FROM documents')).toEqual([{ status: 'ready' }]),
  );
  const beforeClear = await settled(cell.http);
  expect((await cell.http.post('/api/data/clear', { snapshotFirst: false })).status).toBe(200);
  await cell.http.upload('after.txt', 'another text');
  const beforeRestore = await settled(cell.http);

  const { status: code, body: snapshot } = await snapshotAt(beforeClear);
  expect([code, snapshot.status, snapshot.momentAt <= beforeClear]).toEqual([
    201,
    'completed',
    true,
  ]);
  const list = (await cell.http.get('/api/snapshots')).body;
  expect([list.snapshots.length, list.latestId]).toEqual([2, backup.id]);
  expect((await cell.http.post(`/api/snapshots/${snapshot.id}/verify`)).body.ok).toBe(true);
  expect((await cell.http.post(`/api/snapshots/${snapshot.id}/restore`)).status).toBe(200);
  expect(documents()).toEqual([{ name: 'before.txt' }]);
  expect((await cell.http.get(`/api/uploads/${id}`)).bytes.toString()).toBe('the text');

  const undo = (await snapshotAt(beforeRestore)).body;
  expect((await cell.http.post(`/api/snapshots/${undo.id}/restore`)).status).toBe(200);
  expect(documents()).toEqual([{ name: 'after.txt' }]);
  expect((await status()).ranges).toHaveLength(1);
});

test('the activity shows what was done, and an idle Cell adds nothing', async () => {
  const from = await settled(cell.http);
  for (const name of ['a', 'b', 'c']) cell.write(`outputs/${name}`, name);
  await settled(cell.http);
  cell.write('outputs/a', 'changed');
  for (const name of ['b', 'c']) rmSync(cell.path('outputs', name));
  cell.sql("UPDATE documents SET category = 'oops'");
  await settled(cell.http);

  const { buckets } = (await cell.http.get(`/api/timeline/activity?from=${from}&bucketSeconds=1`))
    .body;
  const sum = (field: string) => buckets.reduce((total, bucket) => total + bucket[field], 0);
  expect(['filesAdded', 'filesChanged', 'filesRemoved'].map(sum)).toEqual([3, 1, 2]);
  expect(sum('databaseBytes')).toBeGreaterThan(0);
  expect((await cell.http.get('/api/timeline/activity?bucketSeconds=0')).status).toBe(400);

  const { bytes, lastMomentAt } = await status();
  expect((await snapshotAt(new Date())).body.momentAt).toBe(lastMomentAt);
  expect((await status()).bytes).toBeLessThanOrEqual(bytes);
});

test('a time outside every range is refused with the nearest', async () => {
  const [{ from }] = (await status()).ranges;
  const { status: code, body } = await snapshotAt('2020-01-01T01:00:00+01:00');
  expect([code, body.nearest]).toEqual([409, from]);
  expect(body.error).toContain(from);
  expect((await snapshotAt(from)).body.momentAt).toBe(from);
});

test('a lost head is rebuilt, a restart leaves a gap, and the window removes what nobody reads', async () => {
  const { lastMomentAt, ranges } = await status();
  await cell.stop();
  writeFileSync(join((await chains())[0].folder, 'head.json'), '');
  await cell.start();
  await settled(cell.http);
  const after = (await status()).ranges;
  expect(after).toEqual([{ from: ranges[0].from, to: lastMomentAt }, expect.anything()]);

  const [old, present] = await chains();
  const head = (await readHead(old.folder))!;
  writeHead(old.folder, { ...head, spans: [{ from: 1000, to: 2000 }] });
  await usingChain(cellLayout(cell.root), old, async () => {
    await configure({ window: '1h' });
    await settled(cell.http);
    expect(await chains()).toHaveLength(2);
  });
  await configure({ window: '1h' });
  await eventually(async () => expect(await chains()).toMatchObject([{ name: present.name }]));
  expect((await cell.http.post('/api/timeline/verify')).body).toMatchObject({
    ok: true,
    chains: 1,
  });
});

test('the commands work with the server down and the database ruined', async () => {
  await cell.restart();
  cell.write('outputs/a', 'good');
  const at = await settled(cell.http);
  cell.write('outputs/a', 'bad');
  await cell.stop();
  writeFileSync(cell.path('relay.db'), 'ruined'.repeat(1000));

  const listed = await cell.run(['timeline', 'status', '--json']);
  expect(JSON.parse(listed.stdout)).toMatchObject({ enabled: true, following: false });
  const restored = await cell.run(['snapshot', 'restore', '--at', at, '--yes'], {
    TZ: 'Asia/Tokyo',
  });
  expect(restored).toMatchObject({ code: 0 });
  expect(restored.stdout + restored.stderr).toContain('+09:00 (Asia/Tokyo)');
  expect([cell.read('outputs/a'), documents()]).toEqual(['good', [{ name: 'after.txt' }]]);
});

test('verification finds a damaged base, and none of its times is offered', async () => {
  const data = join((await chains())[0].baseFolder, 'data');
  for (const name of readdirSync(data)) rmSync(join(data, name));
  const { code, stdout } = await cell.run(['timeline', 'verify']);
  expect([code, stdout]).toEqual([1, expect.stringContaining('In its base')]);
  expect((await chains())[0].spans).toEqual([]);
});
