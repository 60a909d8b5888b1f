import { existsSync, readFileSync, rmSync } from 'node:fs';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { cellLayout, historyIndexFile } from '../../src/engine/base/cell-layout.js';
import { listIds, scratchLeftIn, takeSnapshot } from '../snapshots/helpers.js';
import { eventually } from '../support/eventually.js';
import { startCell } from '../support/test-cell.js';
import { insertDocument } from '../uploads/support.js';

const TIMES = { created_at: 1, updated_at: 1 };

describe('taking one accident back', () => {
  let cell;
  const post = (path, body) => cell.http.post(`/api/snapshots/${path}`, body);
  const deleted = async (search) =>
    (await cell.http.get(`/api/snapshots/history?deleted=all&search=${search}`)).body;
  const undo = async (body) =>
    post(
      `restores/${(await cell.http.get('/api/snapshots/restores')).body.undo.restoreId}/undo`,
      body,
    );
  const column = (query) => cell.sql(query).map((row) => Object.values(row).join());
  const addTable = (id, name) => {
    cell.insert('user_tables', { id, name, row_count: 3, ...TIMES });
    for (const position of [1, 2, 3])
      cell.insert('user_table_rows', { id: id + position, table_id: id, position, ...TIMES });
  };

  beforeAll(async () => {
    cell = await startCell();
    cell.insert('projects', { id: 'p', name: 'Crème brûlée', ...TIMES });
    cell.insert('tasks', { id: 't', title: 'Torch', project_id: 'p', status: 'running', ...TIMES });
    cell.insert('schedules', {
      id: 's',
      name: 'Daily',
      project_id: 'p',
      prompt: '',
      cron_expression: '* * * * *',
      ...TIMES,
    });
    insertDocument(cell, 'd', { original_name: 'Q3_sales-report.txt', task_id: 't' });
    for (const path of ['uploads/d.txt', 'outputs/old/a', 'outputs/b']) cell.write(path, 'first');
    addTable('w', 'Wine cellar');
  });

  it('finds a deleted project, brings it back whole, and undoes only that', async () => {
    const saved = await takeSnapshot(cell);
    for (const table of ['documents', 'tasks', 'schedules', 'projects'])
      cell.sql(`DELETE FROM ${table}`);
    rmSync(cell.path('uploads/d.txt'));
    expect(await deleted('sales report')).toMatchObject([{ kind: 'document', id: 'd' }]);
    expect(await deleted('creme')).toMatchObject([
      { kind: 'project', id: 'p', snapshotId: saved.id, held: { tasks: 1, schedules: 1 } },
    ]);

    expect((await cell.run(['snapshot', 'find', 'creme'])).stdout).toMatch(
      /project +Crème brûlée[^]*undelete p\b/,
    );
    const { stdout, stderr } = await cell.run(['undelete', 'creme'], {}, 'y\n');
    expect(stdout + stderr).toMatch(
      /Brought back the project "Crème brûlée"[^]*To undo it: relay-ops.* undo/,
    );
    expect(column('SELECT status FROM tasks UNION ALL SELECT status FROM schedules')).toEqual([
      'cancelled',
      'paused',
    ]);
    expect(cell.read('uploads/d.txt')).toBe('first');

    insertDocument(cell, 'new');
    cell.write('uploads/new.txt', 'new');
    expect((await undo()).body).toMatchObject({ files: { removed: ['uploads/d.txt'] } });
    expect(column('SELECT id FROM documents UNION SELECT id FROM projects')).toEqual(['new']);
    expect([existsSync(cell.path('uploads/d.txt')), cell.read('uploads/new.txt')]).toEqual([
      false,
      'new',
    ]);

    expect(await cell.run(['undo', '--yes'])).toMatchObject({
      stdout: expect.stringContaining('Undid'),
    });
    expect(cell.read('uploads/d.txt')).toBe('first');

    // A table that still exists goes back to the rows that it had.
    cell.sql("UPDATE user_table_rows SET id = 'w4' WHERE id = 'w1'");
    await post(`${saved.id}/restore-items`, { records: [{ kind: 'table', id: 'w' }] });
    expect(column('SELECT id FROM user_table_rows ORDER BY id')).toEqual(['w1', 'w2', 'w3']);
  });

  it('brings back only what went with a record, and only the links that its deletion cleared', async () => {
    cell.insert('projects', { id: 'old', name: 'Old', ...TIMES });
    for (const id of ['went', 'moved'])
      cell.insert('tasks', { id, title: id, project_id: 'old', ...TIMES });
    cell.insert('tasks', { id: 'job', title: 'Job', ...TIMES });
    for (const id of ['cleared', 'detached', 'relinked'])
      insertDocument(cell, id, { task_id: 'job' });
    const saved = await takeSnapshot(cell);
    cell.sql("UPDATE tasks SET project_id = 'p' WHERE id = 'moved'");
    cell.sql(
      "UPDATE documents SET task_id = iif(id = 'detached', 't', NULL) WHERE task_id = 'job'",
    );
    cell.sql("DELETE FROM tasks WHERE id IN ('went', 'job')");
    cell.sql("DELETE FROM projects WHERE id = 'old'");
    await takeSnapshot(cell);
    cell.sql("DELETE FROM tasks WHERE id = 'moved'");
    cell.sql("UPDATE documents SET task_id = NULL WHERE id = 'detached'");
    cell.sql("UPDATE documents SET task_id = 't' WHERE id = 'relinked'");

    const records = [
      { kind: 'project', id: 'old' },
      { kind: 'task', id: 'job' },
    ];
    const { body } = await post(`${saved.id}/restore-items`, { records });
    expect(body.conflicts).toMatchObject([{ key: 'relinked', column: 'task_id' }]);
    expect(column('SELECT id FROM tasks ORDER BY id')).toEqual(['job', 't', 'went']);
    expect(column("SELECT id, task_id FROM documents WHERE id LIKE '%ed' ORDER BY id")).toEqual([
      'cleared,job',
      'detached,',
      'relinked,t',
    ]);
    expect((await undo()).status).toBe(200);
  });

  it('previews the undo of a whole restore', async () => {
    const saved = await takeSnapshot(cell);
    cell.write('outputs/later', 'work');
    await post(`${saved.id}/restore`);
    const { body } = await undo({ dryRun: true });
    expect(body).toMatchObject({ dryRun: true, files: { added: ['outputs/later'] } });
    expect(existsSync(cell.path('outputs/later'))).toBe(false);
    await undo({ previewToken: body.previewToken });
    expect(cell.read('outputs/later')).toBe('work');
  });

  it('reverts rows and files, and asks about what was changed again', async () => {
    const from = (await takeSnapshot(cell)).id;
    cell.sql("UPDATE tasks SET title = 'Oops', priority = 0, updated_at = 2");
    cell.sql("DELETE FROM user_table_rows WHERE id <> 'w1'");
    cell.sql('UPDATE user_tables SET row_count = 1');
    rmSync(cell.path('outputs/old'), { recursive: true });
    for (const path of ['outputs/b', 'outputs/junk/deep/c', 'logs/agent.log'])
      cell.write(path, 'oops');
    const to = (await takeSnapshot(cell)).id;
    cell.sql("UPDATE tasks SET title = 'Mine', description = 'since', updated_at = 3");
    cell.insert('user_table_rows', { id: 'w5', table_id: 'w', position: 5, ...TIMES });
    cell.sql('UPDATE user_tables SET row_count = 2');
    for (const path of ['outputs/b', 'logs/agent.log']) cell.write(path, 'mine');

    expect(await post('revert', { from, to })).toMatchObject({
      status: 409,
      body: {
        code: 'CHANGED_SINCE',
        conflicts: [{ table: 'tasks', name: 'Mine', column: 'title' }, { path: 'outputs/b' }],
      },
    });
    const refused = await cell.run(['revert', '--from', from, '--to', to, '--dry-run']);
    expect(refused.stdout + refused.stderr).toMatch(
      /conflict: task "Mine"[^]*add --conflicts keep/,
    );
    const narrowed = await post('revert', { from, to, paths: ['outputs/old'], dryRun: true });
    expect(narrowed.body).toMatchObject({
      files: { added: ['outputs/old/a'], removed: [] },
      tables: [],
    });

    expect(
      await cell.run([
        'revert',
        '--from',
        from.slice(0, 8),
        '--to',
        to,
        '--conflicts',
        'keep',
        '-y',
      ]),
    ).toMatchObject({
      stdout: expect.stringContaining('conflict: outputs/b was changed again since'),
    });
    expect(column('SELECT title, priority, description, updated_at FROM tasks')).toEqual([
      'Mine,2,since,3',
    ]);
    expect(
      column('SELECT row_count, (SELECT count(*) FROM user_table_rows) FROM user_tables'),
    ).toEqual(['4,4']);
    expect([
      cell.read('outputs/old/a'),
      cell.read('outputs/b'),
      existsSync(cell.path('outputs/junk')),
    ]).toEqual(['first', 'mine', false]);

    expect((await undo()).status).toBe(200);
    expect([cell.read('outputs/junk/deep/c'), existsSync(cell.path('outputs/old'))]).toEqual([
      'oops',
      false,
    ]);
    await post('revert', { from, to, conflicts: 'overwrite' });
    expect([...column('SELECT title FROM tasks'), cell.read('outputs/b')]).toEqual([
      'Torch',
      'first',
    ]);

    cell.sql('ALTER TABLE tasks ADD COLUMN colour');
    const migrated = await post('revert', { from, to: (await takeSnapshot(cell)).id });
    expect(migrated.body).toMatchObject({
      code: 'SCHEMA_CHANGED',
      error: expect.stringContaining('tasks got the column colour'),
    });
    for (const body of [
      { from: to, to: from },
      { from, to: from },
      { from, to, dryrun: true },
      { from, to, tables: [] },
      { from: '2030-01-31T14:03', to },
    ])
      expect((await post('revert', body)).status).toBe(400);
  });

  it('reverts a deleted upload with its row when only its path is named, and no other row', async () => {
    for (const id of ['lease', 'memo']) {
      insertDocument(cell, id, { original_name: id });
      cell.write(`uploads/${id}.txt`, id);
    }
    const from = (await takeSnapshot(cell)).id;
    cell.sql("DELETE FROM documents WHERE id IN ('lease', 'memo')");
    for (const id of ['lease', 'memo']) rmSync(cell.path(`uploads/${id}.txt`));
    insertDocument(cell, 'recent');
    const to = (await takeSnapshot(cell)).id;

    expect((await post('revert', { from, to, paths: ['uploads/lease.txt'] })).status).toBe(200);
    expect(
      column("SELECT id FROM documents WHERE id IN ('lease', 'memo', 'recent') ORDER BY id"),
    ).toEqual(['lease', 'recent']);
    expect([cell.read('uploads/lease.txt'), existsSync(cell.path('uploads/memo.txt'))]).toEqual([
      'lease',
      false,
    ]);
  });

  it('leaves a log that has grown since, and asks about one that is named', async () => {
    cell.write('logs/app.log', 'one two');
    const from = (await takeSnapshot(cell)).id;
    cell.write('logs/app.log', '');
    const to = (await takeSnapshot(cell)).id;
    cell.write('logs/app.log', 'three');

    expect((await post('revert', { from, to })).status).toBe(200);
    expect((await post('revert', { from, to, paths: ['logs/app.log'] })).status).toBe(409);
    expect(cell.read('logs/app.log')).toBe('three');
  });

  it('forgets the name of a record with the last snapshot that has it', async () => {
    cell.insert('projects', { id: 'secret', name: 'Hostile takeover', ...TIMES });
    const { id } = await takeSnapshot(cell);
    cell.sql("DELETE FROM projects WHERE id = 'secret'");
    expect(await deleted('hostile')).toHaveLength(1);
    const index = () => readFileSync(historyIndexFile(cellLayout(cell.root)), 'latin1');
    expect(index()).toContain('Hostile');

    await cell.http.delete(`/api/snapshots/${id}`);

    expect(index()).not.toContain('Hostile');
  });

  it('brings back a table that only the timeline saw, and lists no snapshot of its moment', async () => {
    await cell.http.put('/api/timeline/settings', { enabled: true });
    cell.write('outputs/brief', 'seconds');
    addTable('x', 'Short-lived');
    // A search waits until the timeline has the last write.
    expect(await deleted('short')).toEqual([]);
    cell.sql("DELETE FROM user_table_rows WHERE table_id = 'x'");
    cell.sql("DELETE FROM user_tables WHERE id = 'x'");
    rmSync(cell.path('outputs/brief'));
    let found;
    await eventually(async () => {
      found = await deleted('short');
      expect(found).toMatchObject([{ kind: 'table', id: 'x', held: { user_table_rows: 3 } }]);
    });

    const before = await listIds(cell);
    const { snapshotId } = await eventually(async () => {
      const { body } = await cell.http.get('/api/snapshots/history?search=brief');
      expect(body).toMatchObject([{ path: 'outputs/brief', deleted: true }]);
      return body[0];
    });
    expect(
      (await cell.http.get(`/api/snapshots/${snapshotId}/files/outputs/brief`)).bytes.toString(),
    ).toBe('seconds');
    const { body } = await post(`${found[0].snapshotId}/restore-items`, {
      records: [{ kind: 'table', id: 'x' }],
    });
    expect(column("SELECT id FROM user_table_rows WHERE table_id = 'x'")).toHaveLength(3);
    expect(await listIds(cell)).toEqual([body.preRestoreSnapshotId, ...before]);
    await undo();
    const [{ lastSeenAt }] = await eventually(async () => {
      const again = await deleted('short');
      expect(again[0].snapshotId > found[0].snapshotId).toBe(true);
      return again;
    });
    const to = new Date(Date.parse(lastSeenAt) + 1).toISOString();
    const reverted = await post('revert', { from: lastSeenAt, to });
    expect(reverted.body.tables).toMatchObject([{ added: 3 }, { added: 1 }]);
    await cell.http.put('/api/timeline/settings', { enabled: false });
    expect(await scratchLeftIn(cell.root)).toEqual([]);
  });
});
