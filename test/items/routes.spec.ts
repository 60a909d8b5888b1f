import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { captureLock } from '../../src/engine/base/cell-locks.js';
import { flipByte, listIds, restore, scratchLeftIn, takeSnapshot } from '../snapshots/helpers.js';
import { databaseFileOf, partOf } from '../snapshots/parts.js';
import { tempDirectory } from '../support/cleanup.js';
import { CellFolder } from '../support/cell-folder.js';
import { eventually } from '../support/eventually.js';
import { startCell } from '../support/test-cell.js';
import { readTree } from '../support/tree.js';
import { settledDocument } from '../uploads/support.js';

const TIMES = { created_at: 1, updated_at: 1 };

const restoreItems = (cell, { id }, items) =>
  cell.http.post(`/api/snapshots/${id}/restore-items`, items);
const history = (cell, query) => cell.http.get(`/api/snapshots/history?${query}`);
const projectName = (cell, id) => cell.sql('SELECT name FROM projects WHERE id = ?', id)[0]?.name;

async function upload(cell, name, content, fields = {}) {
  const { body } = await cell.http.upload(name, content, { type: 'text/plain', fields });
  await settledDocument(cell, body.id);
  return { id: body.id, path: `uploads/${body.filename}` };
}

describe('getting one thing back', () => {
  let cell, saved, lease;

  beforeAll(async () => {
    cell = await startCell();
    cell.insert('projects', { id: 'p1', name: 'Premises', ...TIMES });
    cell.insert('projects', { id: 'p2', name: 'Menu', ...TIMES });
    cell.insert('tasks', { id: 't1', title: 'Renew', project_id: 'p1', ...TIMES });
    cell.insert('settings', { key: 'auth.apiKey', value: 'old-secret', updated_at: 1 });
    lease = await upload(cell, 'Lease Café.txt', 'the quarterly rent', { taskId: 't1' });
    for (const path of ['report/a.md', 'report/b.md', 'deep/er/c.md', 'other.md', 'linked/d.md'])
      cell.write(`outputs/${path}`, 'first');
    cell.write('logs/run.log', 'first');
    chmodSync(cell.path('outputs/deep'), 0o750);
    saved = await takeSnapshot(cell);
  });

  it('finds a deleted document by its name, and brings it back with its parents and its file', async () => {
    await cell.http.delete(`/api/uploads/${lease.id}`);
    cell.sql('DELETE FROM tasks');
    cell.sql("DELETE FROM projects WHERE id = 'p1'");
    const later = await upload(cell, 'later.txt', 'later');
    await takeSnapshot(cell);

    const found = {
      snapshotId: saved.id,
      path: lease.path,
      documentId: lease.id,
      originalName: 'Lease Café.txt',
      deleted: true,
    };
    expect((await history(cell, 'search=CAFE%CC%81')).body).toMatchObject([found]);
    expect((await history(cell, 'deleted=documents')).body).toMatchObject([found]);
    const diff = await cell.http.get(`/api/snapshots/${saved.id}/diff`);
    expect(diff.body.originalNames).toEqual({
      [lease.path]: 'Lease Café.txt',
      [later.path]: 'later.txt',
    });

    const before = await listIds(cell);
    const { body: preview } = await restoreItems(cell, saved, {
      documents: [lease.id],
      dryRun: true,
    });
    expect(preview).toMatchObject({
      preRestoreSnapshotId: null,
      files: { added: [lease.path], changed: [] },
      originalNames: { [lease.path]: 'Lease Café.txt' },
      broughtAlong: [
        { table: 'tasks', key: 't1' },
        { table: 'projects', key: 'p1' },
      ],
    });
    expect([
      await listIds(cell),
      existsSync(cell.path(lease.path)),
      projectName(cell, 'p1'),
    ]).toEqual([before, false, undefined]);

    const { status, body } = await restoreItems(cell, saved, { documents: [lease.id] });
    expect([status, body]).toEqual([
      200,
      { ...preview, dryRun: false, preRestoreSnapshotId: (await listIds(cell))[0] },
    ]);
    expect([cell.read(lease.path), cell.read(later.path)]).toEqual(['the quarterly rent', 'later']);
    const hits = await cell.http.get('/api/documents?search=quarterly');
    expect(hits.bytes.toString()).toContain(lease.id);
    expect((await history(cell, 'deleted=documents')).body).toEqual([]);
    expect(await scratchLeftIn(cell.root)).toEqual([]);
  });

  it('lists the distinct versions of a file, and forgets a snapshot that is deleted', async () => {
    const ids = [];
    for (const content of ['second!', 'second!', 'the third']) {
      cell.write('logs/run.log', content);
      ids.push((await takeSnapshot(cell)).id);
    }
    const versions = async () => (await history(cell, 'path=./logs/run.log')).body;
    expect(await versions()).toMatchObject([
      { snapshotId: ids[2], sizeBytes: 9 },
      { snapshotId: ids[1], sizeBytes: 7 },
      { sizeBytes: 5 },
    ]);
    for (const id of ids.slice(1)) await cell.http.delete(`/api/snapshots/${id}`);
    expect(await versions()).toMatchObject([{ snapshotId: ids[0] }, { sizeBytes: 5 }]);

    cell.write('.relay-ops/history-1.sqlite', 'no database, and long enough to be looked at');
    expect(await versions()).toHaveLength(2);
    expect((await history(cell, '')).status).toBe(400);
  });

  it('erases a name from the history’s index with the last snapshot that has it', async () => {
    const holdsName = () => cell.read('.relay-ops/history-1.sqlite').includes('dismissal');
    cell.write('outputs/dismissal.md', 'private');
    const { id } = (await cell.http.post('/api/snapshots')).body;
    rmSync(cell.path('outputs/dismissal.md'));
    await history(cell, 'search=dismissal');
    expect(holdsName()).toBe(true);

    await cell.http.delete(`/api/snapshots/${id}`);
    expect(holdsName()).toBe(false);
  });

  it('restores files and folders, leaves all else, and can be undone', async () => {
    cell.write('outputs/report/a.md', 'edited');
    cell.write('outputs/report/new.md', 'new');
    cell.write('outputs/other.md', 'edited');
    rmSync(cell.path('outputs/deep'), { recursive: true });
    const before = readTree(cell.root);

    const { body } = await restoreItems(cell, saved, {
      paths: ['outputs/report/', 'outputs/deep/er/c.md'],
    });
    expect(body.files).toEqual({
      added: ['outputs/deep/er/c.md'],
      changed: ['outputs/report/a.md'],
      removed: [],
      unchanged: 1,
      bytes: 10,
    });
    const contents = ['report/a.md', 'report/new.md', 'other.md', 'deep/er/c.md'].map((path) =>
      cell.read(`outputs/${path}`),
    );
    expect(contents).toEqual(['first', 'new', 'edited', 'first']);
    expect(statSync(cell.path('outputs/deep')).mode & 0o777).toBe(0o750);

    const { undo } = (await cell.http.get('/api/snapshots/restores')).body;
    expect(undo.snapshotId).toBe(body.preRestoreSnapshotId);
    await restore(cell, undo.snapshotId);
    expect(readTree(cell.root)).toEqual(before);
  });

  it('shows an UPDATE column by column, and takes back one row or the table', async () => {
    cell.sql("UPDATE projects SET name = 'oops'");
    cell.sql("UPDATE settings SET value = 'new-secret'");
    const get = async (rest) => (await cell.http.get(`/api/snapshots/${saved.id}/${rest}`)).body;
    expect((await get('diff')).tables).toContainEqual({
      name: 'projects',
      snapshot: 2,
      against: 2,
      added: 0,
      removed: 0,
      changed: 2,
    });
    expect(await get('tables/projects/diff?limit=1&offset=1')).toMatchObject({
      total: 2,
      rows: [
        {
          key: 'p2',
          change: 'changed',
          name: 'Menu',
          columns: { name: { snapshot: 'Menu', against: 'oops' } },
        },
      ],
    });
    expect(await get('tables/settings/diff')).toMatchObject({
      rows: [{ columns: { value: { snapshot: '********', against: '********' } } }],
    });
    expect(await get(`tables/projects/diff?against=${saved.id}`)).toMatchObject({ total: 0 });
    expect((await get('tables/nothing/diff')).code).toBe('TABLE_NOT_FOUND');

    await restoreItems(cell, saved, { rows: [{ table: 'projects', key: 'p2' }] });
    expect([projectName(cell, 'p1'), projectName(cell, 'p2')]).toEqual(['oops', 'Menu']);

    cell.insert('projects', { id: 'p3', name: 'Later', ...TIMES });
    cell.insert('tasks', { id: 't3', title: 'Later', project_id: 'p3', ...TIMES });
    expect(await restoreItems(cell, saved, { tables: ['projects'] })).toMatchObject({
      status: 409,
      body: { code: 'ROWS_CONFLICT', conflicts: [{ table: 'tasks', key: 't3' }] },
    });
    await restoreItems(cell, saved, { tables: ['projects', 'tasks'] });
    expect([projectName(cell, 'p1'), projectName(cell, 'p3')]).toEqual(['Premises', undefined]);
  });

  it('takes writes until the swap, and saves one that it then replaces', async () => {
    cell.sql("UPDATE projects SET name = 'oops' WHERE id = 'p2'");
    const known = (await listIds(cell)).length;
    const release = await captureLock(cellLayout(cell.root)).acquire('shared');
    const answer = restoreItems(cell, saved, { rows: [{ table: 'projects', key: 'p2' }] });
    await eventually(async () => expect(await listIds(cell)).toHaveLength(known + 1));
    const other = await cell.http.post('/api/projects', { name: 'Meanwhile' });
    const same = await cell.http.patch('/api/projects/p2', { name: 'Renamed' });
    release();
    const { preRestoreSnapshotId } = (await answer).body;

    expect([other.status, same.status]).toEqual([201, 200]);
    expect([projectName(cell, other.body.id), projectName(cell, 'p2')]).toEqual([
      'Meanwhile',
      'Menu',
    ]);
    expect(await listIds(cell)).toHaveLength(known + 2);
    const { body } = await cell.http.get(
      `/api/snapshots/${preRestoreSnapshotId}/tables/projects/diff`,
    );
    expect(body.rows).toMatchObject([{ key: 'p2', columns: { name: { snapshot: 'Renamed' } } }]);
  });

  it('refuses what it cannot do, and changes nothing', async () => {
    const elsewhere = tempDirectory();
    rmSync(cell.path('outputs/linked'), { recursive: true });
    symlinkSync(elsewhere, cell.path('outputs/linked'));
    rmSync(cell.path('outputs/other.md'));
    cell.write('outputs/other.md/inside', 'mine');
    const before = [readTree(cell.root), await listIds(cell)];
    const also = 'outputs/report';
    for (const [items, status, code] of [
      [{}, 400, 'VALIDATION_FAILED'],
      [{ paths: also }, 400, 'VALIDATION_FAILED'],
      [{ paths: [also], dry_run: true }, 400, 'VALIDATION_FAILED'],
      [{ rows: [{ table: 'projects' }] }, 400, 'KEY_INVALID'],
      [{ paths: ['outputs/../relay.db'] }, 400, 'PATH_OUTSIDE'],
      [{ paths: ['snapshots'] }, 400, 'PATH_OUTSIDE'],
      [{ paths: [also, 'outputs/rep'] }, 404, 'PATH_NOT_FOUND'],
      [{ paths: [also], documents: ['nothing'] }, 404, 'DOCUMENT_NOT_FOUND'],
      [{ tables: ['relay_ops_migrations'] }, 404, 'TABLE_NOT_FOUND'],
      [{ paths: ['outputs/linked/d.md'] }, 409, 'PATH_CONFLICT'],
      [{ paths: ['outputs/other.md'] }, 409, 'PATH_CONFLICT'],
    ]) {
      expect([items, await restoreItems(cell, saved, items)]).toMatchObject([
        items,
        { status, body: { code } },
      ]);
    }
    expect([readTree(cell.root), await listIds(cell)]).toEqual(before);
    expect([readdirSync(elsewhere), await scratchLeftIn(cell.root)]).toEqual([[], []]);
  });

  it('brings a document’s file that was removed while its row was on the way', async () => {
    await restoreItems(cell, saved, { paths: [lease.path] });
    cell.sql('DELETE FROM documents WHERE id = ?', lease.id);
    const known = (await listIds(cell)).length;
    const release = await captureLock(cellLayout(cell.root)).acquire('shared');
    const answer = restoreItems(cell, saved, { documents: [lease.id] });
    await eventually(async () => expect(await listIds(cell)).toHaveLength(known + 1));
    rmSync(cell.path(lease.path));
    release();
    expect((await answer).body.files.added).toEqual([lease.path]);
    expect(cell.read(lease.path)).toBe('the quarterly rent');
  });

  it('restores a path that is as long as the system allows, in part and whole', async () => {
    const folders = `exports/${`${'d'.repeat(199)}/`.repeat(20)}`;
    const path = folders + 'f'.repeat(4095 - cell.path(folders).length);
    cell.write(path, 'deep');
    const [deep, tree] = [await takeSnapshot(cell), readTree(cell.root)];
    for (const bringBack of [
      () => restoreItems(cell, deep, { paths: ['exports'] }),
      () => restore(cell, deep.id),
    ]) {
      rmSync(cell.path('exports'), { recursive: true });
      await bringBack();
      expect(readTree(cell.root)[path]).toBe(tree[path]);
    }
  });

  it('hands out the database as one file', async () => {
    const file = join(tempDirectory(), 'saved.db');
    writeFileSync(file, (await cell.http.get(`/api/snapshots/${saved.id}/database`)).bytes);
    const db = new Database(file);
    expect(db.prepare('SELECT name FROM projects ORDER BY id').pluck().all()).toEqual([
      'Premises',
      'Menu',
    ]);
    db.close();
  });
});

describe('a damaged snapshot', () => {
  it('gives the files that are whole, and says where names could not be searched', async () => {
    const cell = await startCell();
    const { id } = await upload(cell, 'Lease.txt', 'rent');
    for (const path of ['outputs/a', 'logs/b']) cell.write(path, 'first'.repeat(99));
    const saved = await takeSnapshot(cell);
    await cell.http.post(`/api/snapshots/${saved.id}/verify`);
    for (const file of [databaseFileOf(saved), partOf(saved, 'logs')]) flipByte(file);
    await cell.http.delete(`/api/uploads/${id}`);
    for (const path of ['outputs/a', 'logs/b']) cell.write(path, 'live');

    const listed = await cell.http.get(`/api/snapshots/${saved.id}/files?search=lease`);
    expect(listed.body).toEqual({
      files: [],
      total: 0,
      warnings: [expect.stringContaining('original names')],
    });
    expect((await history(cell, 'search=lease')).headers.get('X-Unsearched-Snapshots')).toBe(
      saved.id,
    );

    for (const items of [{ documents: [id] }, { paths: ['outputs/a', 'logs/b'] }])
      expect((await restoreItems(cell, saved, items)).body.code).toBe(
        'SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH',
      );
    expect([cell.read('outputs/a'), await scratchLeftIn(cell.root)]).toEqual(['live', []]);
    await restoreItems(cell, saved, { paths: ['outputs/a'] });
    expect(cell.read('outputs/a')).toBe('first'.repeat(99));
  });

  it('is offered, with a mark, only for a version that no good snapshot has', async () => {
    const cell = await startCell();
    cell.write('outputs/old', 'in both');
    const good = await takeSnapshot(cell);
    cell.write('logs/new', 'in one'.repeat(99));
    const damaged = await takeSnapshot(cell);
    flipByte(partOf(damaged, 'logs'));
    await cell.http.post(`/api/snapshots/${damaged.id}/verify`);

    expect((await history(cell, 'path=outputs/old')).body).toMatchObject([
      { snapshotId: good.id, snapshotDamaged: false },
    ]);
    expect((await history(cell, 'path=logs/new')).body).toMatchObject([
      { snapshotId: damaged.id, snapshotDamaged: true },
    ]);
  });
});

describe('choosing what is saved', () => {
  let cell;
  const choose = (rules) => cell.http.put('/api/snapshots/settings', rules);

  beforeAll(async () => {
    cell = await startCell();
    cell.write('notes/a.txt', 'first');
    cell.write('site.yaml', 'first!');
    cell.write('.keyfile', 'secret');
    cell.write('outputs/cache/x', '12');
    cell.write('outputs/job/cache/y', '345');
  });

  it('names in the status a link to an outside folder that no rule mentions', async () => {
    const volume = new CellFolder();
    volume.write('a.txt', 'first');
    symlinkSync(volume.root, cell.path('volume'));
    const { uncovered, advice } = (await cell.http.get('/api/snapshots/status')).body;
    rmSync(cell.path('volume'));
    expect(uncovered).toEqual([
      { name: 'volume', type: 'symlink', sizeBytes: 5, sizeIsComplete: true },
    ]);
    expect(advice).toContainEqual({
      code: 'UNCOVERED',
      message: expect.stringContaining('volume (5 B)'),
    });
  });

  it('previews each pattern, and warns of a document’s file', async () => {
    const document = await upload(cell, 'Lease.txt', 'rent');
    const { body } = await cell.http.post('/api/snapshots/coverage/preview', {
      include: ['notse'],
      exclude: ['cache', '/uploads/*.txt', 'site.yaml'],
    });
    expect(body).toMatchObject({
      patterns: [
        { pattern: 'cache', files: 2, bytes: 5 },
        { files: 1, documents: [document] },
        { files: 1 },
      ],
      uncovered: [],
      warnings: [expect.stringContaining('Lease.txt'), expect.stringContaining('notse')],
    });
    expect((await cell.http.get('/api/snapshots/coverage')).body).toMatchObject({
      include: [],
      exclude: [],
    });
  });

  it.each([
    [{ include: ['snapshots'] }],
    [{ include: ['.relay-ops'] }],
    [{ include: ['../up'] }],
    [{ include: 'notes' }],
    [{ exclude: ['relay.db'] }],
    [{ exclude: [7] }],
  ])('refuses %j and stores nothing', async (rules) => {
    const { status, body } = await choose({ ...rules, maxCount: 3 });
    expect([status, body.error]).toEqual([400, expect.stringContaining(Object.keys(rules)[0])]);
    expect((await cell.http.get('/api/snapshots/settings')).body).toMatchObject({
      include: [],
      exclude: [],
      maxCount: '10',
    });
  });

  it('restores by the rules of the snapshot, whatever they are now', async () => {
    await choose({ exclude: ['/notes/', '/site.yaml'] });
    const plain = await takeSnapshot(cell);
    await choose({ include: ['notes/', 'site.yaml'], exclude: ['cache/', '*.tmp'] });
    expect((await cell.http.get('/api/snapshots/status')).body.uncovered).toEqual([]);
    cell.write('plugins.lock', 'first');
    const saved = await takeSnapshot(cell);
    await choose({ include: [], exclude: ['*.txt'] });
    const paths = [
      'notes/a.txt',
      'site.yaml',
      'plugins.lock',
      'outputs/cache/x',
      'outputs/new/deep/b.tmp',
      'outputs/new/c',
    ];
    for (const path of paths) cell.write(path, 'live');
    const contents = () => paths.map((path) => existsSync(cell.path(path)) && cell.read(path));

    const diff = await cell.http.get(`/api/snapshots/${saved.id}/diff`);
    expect(diff.body.files).toEqual({
      added: [],
      removed: ['outputs/new/c'],
      changed: ['notes/a.txt', 'plugins.lock', 'site.yaml'],
    });
    const undo = await restore(cell, saved.id);
    expect(contents()).toEqual(['first', 'first!', 'first', 'live', 'live', false]);
    await restore(cell, undo);
    expect(contents()).toEqual(paths.map(() => 'live'));

    const { body } = await restoreItems(cell, saved, { paths: ['site.yaml', 'notes/a.txt'] });
    expect(contents().slice(0, 3)).toEqual(['first', 'first!', 'live']);
    await restore(cell, body.preRestoreSnapshotId);
    expect(contents()).toEqual(paths.map(() => 'live'));

    await restore(cell, plain.id);
    expect(contents()).toEqual(['live', 'live', false, '12', false, false]);
    expect(await scratchLeftIn(cell.root)).toEqual([]);
  });

  it('refuses to put a file where something now stands that was excluded', async () => {
    await choose({ exclude: ['build/'] });
    cell.write('outputs/build', 'a file');
    const saved = await takeSnapshot(cell);
    rmSync(cell.path('outputs/build'));
    mkdirSync(cell.path('outputs/build'));
    cell.write('outputs/build/mine', 'live');
    expect((await cell.http.post(`/api/snapshots/${saved.id}/restore`)).body.code).toBe(
      'PATH_CONFLICT',
    );
    expect(cell.read('outputs/build/mine')).toBe('live');
  });
});

describe('undo', () => {
  let cell;
  const outcomes = async () => (await cell.http.get('/api/snapshots/restores')).body;

  beforeAll(async () => {
    cell = await startCell();
  });

  it('warns of tasks that come back running, and can cancel them to go on', async () => {
    cell.insert('tasks', { id: 't1', title: 'Close the month', status: 'running', ...TIMES });
    const { snapshotId } = (await cell.http.post('/api/data/clear', { snapshotFirst: true })).body;
    const { path } = await upload(cell, 'later.txt', 'later');
    const preview = async (id) => (await cell.http.get(`/api/snapshots/${id}/diff`)).body;
    expect((await preview(snapshotId)).warnings).toEqual([
      expect.stringContaining('1 task(s) come back'),
    ]);

    const undo = await restore(cell, snapshotId);
    const running = [{ id: 't1', title: 'Close the month' }];
    expect(await preview(undo)).toMatchObject({
      runningTasks: running,
      warnings: [expect.stringContaining('refused')],
    });
    expect((await cell.http.post(`/api/snapshots/${undo}/restore`)).status).toBe(409);
    expect(
      (await cell.http.post(`/api/snapshots/${undo}/restore`, { cancelTasks: true })).status,
    ).toBe(400);

    const again = await cell.http.post(`/api/snapshots/${snapshotId}/restore?cancelTasks=true`);
    expect([again.body.cancelledTasks, cell.sql('SELECT status FROM tasks')]).toEqual([
      running,
      [{ status: 'cancelled' }],
    ]);
    await restore(cell, undo);
    expect(cell.read(path)).toBe('later');
  });

  it('lets no write slip between the snapshot and the clear, and saves what a pattern leaves out', async () => {
    await cell.http.put('/api/snapshots/settings', { exclude: ['*.txt'] });
    const { path } = await upload(cell, 'kept.txt', 'kept');
    const known = (await listIds(cell)).length;
    const release = await captureLock(cellLayout(cell.root)).acquire('shared');
    const answer = cell.http.post('/api/data/clear', { snapshotFirst: true });
    await eventually(async () => expect(await listIds(cell)).toHaveLength(known + 1));
    const write = await cell.http.post('/api/projects', { name: 'Between' });
    release();
    const { snapshotId } = (await answer).body;

    expect([write.status, existsSync(cell.path(path))]).toEqual([503, false]);
    await restore(cell, snapshotId);
    expect(cell.read(path)).toBe('kept');
  });

  it('is offered for the last success only, and for no older one once that is deleted', async () => {
    const saved = await takeSnapshot(cell);
    cell.write('outputs/since.md', 'since');
    const snapshotId = await restore(cell, saved.id);
    await restoreItems(cell, saved, { tables: ['nothing'] });
    await cell.restart();
    const { restores, undo } = await outcomes();
    expect(restores.slice(0, 2)).toMatchObject([
      { scope: 'items', status: 'failed', error: 'Table not found: nothing' },
      {
        id: undo.restoreId,
        scope: 'whole',
        status: 'succeeded',
        snapshotId: saved.id,
        preRestoreSnapshotId: snapshotId,
      },
    ]);
    await cell.http.delete(`/api/snapshots/${snapshotId}`);
    expect((await outcomes()).undo).toBeNull();
  });
});
