import { chmodSync, existsSync, lstatSync, readdirSync, symlinkSync } from 'node:fs';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { clearCell } from '../../src/data/wipe.tasks.js';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { snapshotLock } from '../../src/engine/base/cell-locks.js';
import { CellFolder } from '../support/cell-folder.js';
import { describeWithModes, describeWithSamples, unpackRelayCell } from '../support/optional.js';
import { OBEYING_MODES } from '../support/process.js';
import { startCell } from '../support/test-cell.js';

const times = { created_at: 1, updated_at: 1 };
const count = (cell, table) => cell.sql(`SELECT count(*) AS n FROM ${table}`)[0].n;

async function usedCell() {
  const cell = await startCell();
  cell.insert('projects', { id: 'p', name: 'Project', ...times });
  cell.insert('tasks', { id: 't', project_id: 'p', title: 'Task', ...times });
  cell.write('uploads/a.txt', 'a');
  cell.write('uploads/chat-exports/deep/b.md', 'b');
  cell.write('screenshots/c.png', 'c');
  return cell;
}

describe('POST /api/data/clear', () => {
  it('empties every operational table and both folders, and keeps the rest', async () => {
    const cell = await usedCell();
    cell.sql('CREATE TABLE task_table_inputs (task_id TEXT NOT NULL REFERENCES tasks(id))');
    cell.insert('task_table_inputs', { task_id: 't' });
    cell.sql('CREATE TABLE __drizzle_migrations AS SELECT 1 AS hash');
    cell.insert('settings', { key: 'theme', value: 'dark', updated_at: 1 });
    cell.insert('snapshots', { id: 's', label: 'Kept', file_path: 'x', created_at: 1 });
    cell.write('outputs/kept.txt', 'kept');
    const kept = () =>
      [
        'settings',
        'snapshots',
        '__drizzle_migrations',
        'relay_ops_migrations',
        'sqlite_schema',
      ].map((table) => cell.sql(`SELECT * FROM ${table}`));
    const before = kept();

    const { status, body } = await cell.http.post('/api/data/clear');

    expect(status).toBe(200);
    expect(body).toMatchObject({
      success: true,
      deleted: {
        projects: 1,
        tasks: 1,
        taskTableInputs: 1,
        agentLogs: 0,
        files: 2,
        screenshots: 1,
      },
    });
    expect(['projects', 'tasks', 'task_table_inputs'].map((t) => count(cell, t))).toEqual([
      0, 0, 0,
    ]);
    expect([readdirSync(cell.path('uploads')), readdirSync(cell.path('screenshots'))]).toEqual([
      [],
      [],
    ]);
    expect(kept()).toEqual(before);
    expect(cell.read('outputs/kept.txt')).toBe('kept');
  });

  it('leaves a way back, unless it is told not to', async () => {
    const cell = await usedCell();

    const { snapshotId } = (await cell.http.post('/api/data/clear')).body;
    await cell.http.post(`/api/snapshots/${snapshotId}/restore`);

    expect([count(cell, 'tasks'), cell.read('uploads/a.txt')]).toEqual([1, 'a']);
    const { body } = await cell.http.get(`/api/snapshots/${snapshotId}`);
    expect(body).toMatchObject({ label: 'Before clear', type: 'auto', purpose: 'safety' });
    const unsaved = await cell.http.post('/api/data/clear', { snapshotFirst: false });
    expect([unsaved.status, unsaved.body.snapshotId]).toEqual([200, undefined]);
  });

  it('empties a linked folder in place, and follows no link inside it', async () => {
    const [cell, volume] = [new CellFolder(), new CellFolder()];
    volume.write('uploads/a.txt', 'a');
    volume.write('private/kept.txt', 'kept');
    symlinkSync(volume.path('uploads'), cell.path('uploads'));
    symlinkSync(volume.path('private'), volume.path('uploads/link'));
    const { http } = await startCell({}, cell.root);

    expect((await http.post('/api/data/clear')).status).toBe(200);

    expect(lstatSync(cell.path('uploads')).isSymbolicLink()).toBe(true);
    expect(readdirSync(volume.path('uploads'))).toEqual([]);
    expect(volume.read('private/kept.txt')).toBe('kept');
  });

  it('changes nothing when one table cannot be emptied', async () => {
    const cell = await usedCell();
    cell.sql(`CREATE TRIGGER t BEFORE DELETE ON tasks BEGIN SELECT RAISE(ABORT, 'refused'); END`);

    const { status, body } = await cell.http.post('/api/data/clear');

    expect([status, body]).toEqual([500, { success: false, error: 'refused' }]);
    expect([count(cell, 'projects'), cell.read('uploads/a.txt')]).toEqual([1, 'a']);
  });

  it('does not overlap a snapshot or a restore', async () => {
    const cell = await usedCell();
    const release = snapshotLock(cellLayout(cell.root)).tryAcquire();

    const { status, body, headers } = await cell.http.post('/api/data/clear').finally(release);

    expect([status, body.success, count(cell, 'tasks')]).toEqual([409, false, 1]);
    expect(headers.get('retry-after')).toBe('2');
  });

  it('finishes at the next start after dying past its commit, sparing newer files', async () => {
    const cell = await usedCell();
    await cell.stop();
    await clearCell(cellLayout(cell.root));
    cell.write('uploads/chat-exports/newer.md', 'newer');
    expect(existsSync(cell.path('uploads/a.txt'))).toBe(true);

    await cell.start();

    expect(readdirSync(cell.path('uploads'), { recursive: true })).toEqual([
      'chat-exports',
      'chat-exports/newer.md',
    ]);
  });
});

describeWithModes('folders that refuse a removal', () => {
  let cell, http;
  beforeAll(async () => {
    cell = new CellFolder();
    ({ http } = await cell.serve({ RELAY_STAGING: 'true' }, OBEYING_MODES));
  });

  it.each(['clear', 'seed'])('do not stop a %s, which names what is left', async (action) => {
    for (const path of ['uploads/sealed/closed/a', 'screenshots/b', 'screenshots/more/c']) {
      cell.write(path, 'old');
    }
    chmodSync(cell.path('uploads/sealed/closed'), 0);
    chmodSync(cell.path('uploads/sealed'), 0o555);
    // The mode of a top-level folder is the operator's, and is not changed.
    chmodSync(cell.path('screenshots'), 0o555);

    const refused = await http.post(`/api/data/${action}`);
    expect(refused.body.error).toMatch(/^Nothing was removed.*uploads\/sealed.*snapshotFirst/);
    const { status, body } = await http.post(`/api/data/${action}`, { snapshotFirst: false });

    const error = expect.stringContaining('EACCES');
    expect([status, body.notRemoved]).toEqual([
      200,
      [
        { path: 'screenshots/b', error },
        { path: 'screenshots/more', error },
      ],
    ]);
    expect(existsSync(cell.path('uploads/sealed'))).toBe(false);
    expect(readdirSync(cell.path('screenshots/more'))).toEqual([]);

    chmodSync(cell.path('screenshots'), 0o755);
    const again = await http.post('/api/data/clear');
    expect([again.status, again.body.notRemoved]).toEqual([200, undefined]);
    expect(readdirSync(cell.path('screenshots'))).toEqual([]);
  });
});

describeWithSamples('clearing a Cell of Relay’s', () => {
  it('leaves rows only in the kept tables', async () => {
    const cell = await startCell({}, unpackRelayCell());

    const { body } = await cell.http.post('/api/data/clear');

    expect(body.deleted).toMatchObject({ tasks: 6, files: 5 });
    const filled = cell
      .sql(`SELECT name FROM sqlite_schema WHERE type = 'table'`)
      .filter(({ name }) => count(cell, name) > 0)
      .map(({ name }) => name);
    expect(filled.filter((name) => !/_migrations$|^sqlite_/.test(name)).sort()).toEqual([
      'settings',
      'snapshots',
    ]);
  });
});
