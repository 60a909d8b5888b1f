import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { listChains } from '../../src/engine/timeline/chains.js';
import { opsSql } from '../snapshots/catalogue.js';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp, tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { PROJECT_ROOT, type ServerProcess } from '../support/process.js';
import { followersOf, isFollower, settled, treeOf, unpackMoment } from './timeline-client.js';

// One Cell meets each trouble in turn, and must come out of each with a true timeline.

let cell: CellFolder;
let faults: CellFolder;
let server: ServerProcess;

beforeAll(async () => {
  [cell, faults] = [new CellFolder(), new CellFolder()];
  server = await cell.serve({
    NODE_OPTIONS: `--require ${PROJECT_ROOT}test/timeline/faults.cjs`,
    TEST_FAULTS: faults.root,
  });
  cell.sql('CREATE TABLE notes (body)');
  cell.write('outputs/old/kept.txt', 'kept');
  await server.http.put('/api/timeline/settings', { enabled: true });
});

const status = async () => (await server.http.get('/api/timeline')).body;
const chains = () => listChains(cellLayout(cell.root));
const note = (body: unknown) => cell.sql('INSERT INTO notes VALUES (?)', body);
const stateOf = (folder: CellFolder) => ({
  notes: folder.sql('SELECT count(*), total(length(body)), max(hex(substr(body, -20))) FROM notes'),
  tree: treeOf(folder.root),
});

async function codes(kind: 'reasons' | 'advice'): Promise<string[]> {
  return (await server.http.get('/api/snapshots/status')).body[kind].map(({ code }) => code);
}

async function moment(at: string): Promise<CellFolder> {
  const root = join(tempDirectory(), 'cell');
  await unpackMoment(server.http, at, root);
  return new CellFolder(root);
}

async function expectPresentRecorded(): Promise<CellFolder> {
  const restored = await moment(await settled(server.http));
  expect(stateOf(restored)).toEqual(stateOf(cell));
  return restored;
}

function meet(fault: string): () => void {
  faults.write(fault, '');
  const end = () => fs.rmSync(faults.path(fault), { force: true });
  cleanUp(end);
  return end;
}

function freezeFollower(): () => void {
  const [pid] = followersOf(server);
  process.kill(pid, 'SIGSTOP');
  const thaw = () => void (isFollower(pid) && process.kill(pid, 'SIGCONT'));
  cleanUp(thaw);
  return thaw;
}

function impatientWriter() {
  const db = new Database(cell.path('relay.db'), { timeout: 0 });
  cleanUp(() => db.close());
  db.pragma('synchronous = OFF');
  return db;
}

test('no moment has the row of an output whose file came and went unread', async () => {
  const since = await settled(server.http);
  faults.write('brief document', cell.root);
  note('This starts a moment.');
  await eventually(() => expect(fs.existsSync(faults.path('brief document'))).toBe(false));
  await settled(server.http);

  const { moments } = (await server.http.get(`/api/timeline/moments?from=${since}`)).body;
  expect(moments).not.toEqual([]);
  for (const { at } of moments)
    expect((await moment(at)).sql('SELECT id FROM documents')).toEqual([]);
});

test('a frozen follower neither locks the database nor lets its log grow, and shows as lag', async () => {
  await settled(server.http);
  expect((await status()).lagSeconds).toBe(0);
  const thaw = freezeFollower();
  const db = impatientWriter();
  note('');
  for (let count = 0; count < 300; count++)
    db.prepare('UPDATE notes SET body = ?').run(randomBytes(100_000));
  expect(fs.statSync(cell.path('relay.db-wal')).size).toBeLessThan(10e6);
  expect((await status()).lagSeconds).toBeGreaterThan(0);
  thaw();
  await expectPresentRecorded();
});

test('a transaction larger than the follower’s memory, and shrinking after it', async () => {
  const db = impatientWriter();
  db.exec("INSERT INTO notes VALUES (printf('%.*c', 40000000, 'x'))");
  await expectPresentRecorded();
  db.exec('DELETE FROM notes; VACUUM');
  note('after');
  await expectPresentRecorded();
});

test('a top-level folder and a file that are newer than the base', async () => {
  await settled(server.http);
  cell.write('workspace/shop/plan.md', 'plan');
  cell.write('todo.txt', 'todo');
  const at = await settled(server.http);
  const { id } = (await server.http.post('/api/timeline/snapshots', { at })).body;
  for (const name of ['workspace', 'todo.txt']) fs.rmSync(cell.path(name), { recursive: true });

  expect((await server.http.post(`/api/snapshots/${id}/restore`)).body).toMatchObject({
    success: true,
  });

  expect(['workspace/shop/plan.md', 'todo.txt'].map((path) => cell.read(path))).toEqual([
    'plan',
    'todo',
  ]);
});

test('an append or an edit stores little more than itself', async () => {
  cell.write('logs/agent.log', randomBytes(3e6));
  await settled(server.http);
  const before = (await chains()).at(-1)!.durableBytes;
  fs.appendFileSync(cell.path('logs/agent.log'), 'one line\n');
  fs.writeFileSync(cell.path('logs/agent.log'), 'edited', { flag: 'r+' });
  await expectPresentRecorded();
  expect((await chains()).at(-1)!.durableBytes - before).toBeLessThan(70_000);
});

test('a change whose event was dropped from a full queue', async () => {
  const limit = Number(fs.readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8'));
  const thaw = freezeFollower();
  // Two in turn, since the system merges equal events that follow each other.
  for (let count = 0; count <= Math.min(limit, 2 ** 21); count++)
    fs.chmodSync(cell.path(count % 2 ? 'logs/agent.log' : 'outputs/old/kept.txt'), 0o640);
  cell.write('outputs/old/unheard.txt', 'no event names this');
  thaw();
  await expectPresentRecorded();
});

test('an upload on a volume that sends no events', async () => {
  cell.write('uploads/first.txt', 'first');
  await settled(server.http);
  meet('no events');
  await settled(server.http);
  cell.write('uploads/second.txt', 'second');
  await expectPresentRecorded();
});

test('folders for which no watch is left', async () => {
  meet('no watches');
  cell.write('outputs/new/deep/a.txt', 'one');
  await settled(server.http);
  cell.write('outputs/new/deep/a.txt', 'two');
  cell.write('outputs/new/deeper/b.txt', 'three');
  await expectPresentRecorded();
  expect(await codes('advice')).toContain('TIMELINE_UNWATCHED');
});

test('the logins, files at the top, and a change of what is saved', async () => {
  const logins = new Database(cell.path('relay-auth.db'));
  cleanUp(() => logins.close());
  logins.exec("PRAGMA journal_mode = WAL; CREATE TABLE users AS SELECT 'ada' AS name");
  const { length } = await chains();
  const [underOldRules] = followersOf(server);
  opsSql(
    cell,
    `REPLACE INTO settings VALUES ('snapshot.include', '["notes"]'), ('snapshot.exclude', '["*.tmp"]')`,
  );
  await eventually(async () => expect(await chains()).toHaveLength(length + 1));
  await eventually(() => expect(followersOf(server)).not.toContain(underOldRules));
  logins.exec("INSERT INTO users VALUES ('bo')");
  for (const path of ['notes/a.txt', 'notes/b.tmp', 'plugins.lock', 'codex/c.txt'])
    cell.write(path, path);

  const restored = await moment(await settled(server.http));
  expect(fs.readdirSync(restored.path('notes'))).toEqual(['a.txt']);
  expect(restored.read('plugins.lock')).toBe('plugins.lock');
  expect(fs.existsSync(restored.path('codex'))).toBe(false);
  const saved = new Database(restored.path('relay-auth.db'));
  cleanUp(() => saved.close());
  expect(saved.prepare('SELECT name FROM users').pluck().all()).toEqual(['ada', 'bo']);
  // One chain handed over to the next without a gap.
  expect((await status()).ranges).toHaveLength(1);
});

test('a change of what is saved turns the verdict for as long as no new chain begins', async () => {
  const end = meet('no new follower');
  opsSql(cell, `REPLACE INTO settings VALUES ('snapshot.exclude', '["*.tmp", "*.bak"]')`);
  await eventually(async () => expect(await codes('reasons')).toContain('TIMELINE_FAILING'));
  end();
  await eventually(async () => expect(await codes('reasons')).not.toContain('TIMELINE_FAILING'));
});

test('a full disk turns the verdict and leaves a gap, and then it goes on', async () => {
  const before = await settled(server.http);
  const end = meet('full disk');
  note('while full');
  await eventually(async () => expect((await status()).error).toMatch(/disk is nearly full/));
  const during = new Date().toISOString();
  expect(await codes('reasons')).toContain('TIMELINE_FAILING');
  end();
  await expectPresentRecorded();
  expect(await codes('reasons')).not.toContain('TIMELINE_FAILING');

  const { ranges } = await status();
  expect(ranges).toHaveLength(2);
  expect(ranges[0].to >= before).toBe(true);
  const refused = await server.http.post('/api/timeline/snapshots', { at: during });
  expect(refused.status).toBe(409);
  expect([ranges[0].to, ranges[1].from]).toContain(refused.body.nearest);
});

test('a damaged record ends its range there, and a new chain begins', async () => {
  const good = { at: await settled(server.http), state: stateOf(cell) };
  const chain = (await chains()).at(-1)!;
  note('lost');
  const lost = await settled(server.http);
  const fd = fs.openSync(chain.segmentFile, 'r+');
  fs.writeSync(fd, 'rot', chain.durableBytes + 8);
  fs.closeSync(fd);

  // A request for it finds the damage, as a verification would.
  const refused = await server.http.post('/api/timeline/snapshots', { at: lost });
  expect([refused.status, refused.body.code]).toEqual([409, 'TIMELINE_OUT_OF_RANGE']);
  const { damage } = await status();
  expect(damage).toMatchObject([{ after: new Date(chain.lastMomentAt).toISOString() }]);
  expect(stateOf(await moment(damage[0].after))).toEqual(good.state);
  expect(await codes('reasons')).toContain('TIMELINE_DAMAGED');
  await server.http.put('/api/timeline/settings', { enabled: true });
  await expectPresentRecorded();
});

test('a clock that is set back starts a new range', async () => {
  const before = { at: await settled(server.http), state: stateOf(cell) };
  const { ranges } = await status();
  meet('clock set back');
  await server.http.put('/api/timeline/settings', { enabled: true });
  note('an hour earlier');
  await eventually(async () => {
    const [first] = (await status()).ranges;
    expect(first.to < ranges[0].from).toBe(true);
    expect(stateOf(await moment(first.to))).toEqual(stateOf(cell));
  });
  expect(stateOf(await moment(before.at))).toEqual(before.state);
});

test('a database that is ruined in place never becomes a moment, until it is whole again', async () => {
  const before = { at: await settled(server.http), state: stateOf(cell) };
  cell.sql('PRAGMA wal_checkpoint(TRUNCATE)');
  await settled(server.http);
  const [whole, { lastMomentAt }] = [fs.readFileSync(cell.path('relay.db')), await status()];
  const overwrite = (data: Buffer) => fs.writeFileSync(cell.path('relay.db'), data, { flag: 'r+' });
  overwrite(Buffer.from(whole).fill(7, 4096));
  await eventually(async () => {
    await server.http.put('/api/timeline/settings', { enabled: true });
    expect((await status()).error).toMatch(/cannot be used/);
  });
  expect((await status()).lastMomentAt).toBe(lastMomentAt);
  overwrite(whole);
  await server.http.put('/api/timeline/settings', { enabled: true });
  expect(stateOf(await expectPresentRecorded())).toEqual(before.state);
});

test('a replaced database is left alone beside the old log, and followed without it', async () => {
  cell.sql('VACUUM INTO ?', cell.path('other.db'));
  new Database(cell.path('other.db')).exec('PRAGMA journal_mode = WAL').close();
  const other = fs.readFileSync(cell.path('other.db'));
  note('only in the old one');
  const before = { at: await settled(server.http), state: stateOf(cell) };
  fs.renameSync(cell.path('other.db'), cell.path('relay.db'));
  await eventually(async () => {
    await server.http.put('/api/timeline/settings', { enabled: true });
    expect((await status()).error).toMatch(/log is still beside it/);
  });
  expect(fs.readFileSync(cell.path('relay.db')).equals(other)).toBe(true);

  for (const suffix of ['-wal', '-shm']) fs.rmSync(cell.path(`relay.db${suffix}`));
  await server.http.put('/api/timeline/settings', { enabled: true });
  await expectPresentRecorded();
  expect(stateOf(await moment(before.at))).toEqual(before.state);
});

test('the follower dies with the server', async () => {
  const [follower] = followersOf(server);
  expect(isFollower(follower)).toBe(true);
  await server.command.stop('SIGKILL');
  await eventually(() => expect(isFollower(follower)).toBe(false));
});
