import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { flipByte, listIds, takeSnapshot } from '../snapshots/helpers.js';
import { partOf } from '../snapshots/parts.js';
import { CellFolder } from '../support/cell-folder.js';
import { tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { describeWithProgram } from '../support/optional.js';
import { outputOf } from '../support/printed.js';
import { PROJECT_ROOT } from '../support/process.js';
import { startCell } from '../support/test-cell.js';
import { readTree } from '../support/tree.js';
import { insertDocument } from '../uploads/support.js';

const DOCUMENT = '7d1b6e02-58c3-4a7f-9b14-c0de5a31f6a8';
const TIMES = { created_at: 1, updated_at: 1 };

describe('the manual’s commands', () => {
  let cell, saved, savedTree, folder;

  /** Runs the commands under a heading as they are written, and answers yes to each question. */
  function follow(page, heading) {
    const text = readFileSync(join(PROJECT_ROOT, 'docs', page), 'utf8');
    const [, commands] = new RegExp(`# ${heading}\n.*?\`\`\`sh\n(.*?)\`\`\``, 's').exec(text);
    const script = commands
      .replaceAll('4f2a9c1e', saved.id.slice(0, 8))
      .replaceAll('localhost:3000', cell.http.url)
      .replace(/^relay-ops/gm, 'echo y | relay-ops');
    return outputOf(script, { RELAY_DATA_DIR: cell.root, HOME: folder });
  }
  const getBack = (heading) => follow('get-something-back.md', heading);
  const names = (of) => of.sql('SELECT name FROM projects ORDER BY id').map(({ name }) => name);

  beforeAll(async () => {
    [cell, folder] = [await startCell(), tempDirectory()];
    cell.insert('projects', { id: 'spring-fair', name: 'Spring fair', ...TIMES });
    cell.insert('projects', { id: 'winter', name: 'Winter', ...TIMES });
    cell.insert('tasks', { id: 't1', title: 'Book the hall', ...TIMES });
    insertDocument(cell, DOCUMENT, { original_name: 'Lease.txt' });
    for (const path of [
      `uploads/${DOCUMENT}.txt`,
      'outputs/report/summary.md',
      'notes/a',
      'logs/a.tmp',
    ])
      cell.write(path, 'saved');
    await cell.http.put('/api/snapshots/settings', { maxCount: 77 });
    saved = await takeSnapshot(cell);
    savedTree = readTree(cell.root);
  });

  it('bring back a document', async () => {
    await cell.http.delete(`/api/uploads/${DOCUMENT}`);
    const row = `${saved.id.slice(0, 8)} .* deleted +Lease.txt +${DOCUMENT}`;
    expect(await getBack('A deleted document')).toMatch(
      new RegExp(`${row}[^]*${row}[^]*\\(Lease.txt\\)[^]*To undo it`),
    );
    expect((await cell.http.get(`/api/uploads/${DOCUMENT}`)).bytes.toString()).toBe('saved');
  });

  it.each([`uploads/${DOCUMENT}.txt`, 'uploads'])(
    'bring back a document by the path %s',
    async (path) => {
      await cell.http.delete(`/api/uploads/${DOCUMENT}`);
      await cell.http.post(`/api/snapshots/${saved.id}/restore-items`, { paths: [path] });
      expect((await cell.http.get(`/api/documents/${DOCUMENT}/file`)).bytes.toString()).toBe(
        'saved',
      );
    },
  );

  it('bring back a folder', async () => {
    rmSync(cell.path('outputs/report'), { recursive: true });
    expect(await getBack('A file or a folder')).toMatch(
      /5 B +deleted +outputs\/report\/summary.md/,
    );
    expect(cell.read('outputs/report/summary.md')).toBe('saved');
  });

  it('bring back rows', async () => {
    cell.sql("UPDATE projects SET name = 'oops'");
    expect(await getBack('Rows after a bad UPDATE')).toContain(
      'name: "oops" now, "Winter" in the snapshot',
    );
    expect(names(cell)).toEqual(['Spring fair', 'Winter']);
  });

  it('extract a Cell that has its settings', async () => {
    cell.write('outputs/report/summary.md', 'live');
    await getBack('Look first, in another folder');
    const copy = await startCell({}, join(folder, 'last-week'));
    expect([readTree(copy.root), names(copy)]).toEqual([savedTree, ['Spring fair', 'Winter']]);
    expect((await copy.http.get('/api/snapshots/settings')).body.maxCount).toBe('77');
    expect(cell.read('outputs/report/summary.md')).toBe('live');
  });

  it('restore everything, cancelling a running task', async () => {
    cell.sql("UPDATE tasks SET status = 'running'");
    expect(await getBack('Everything')).toMatch(/Cancel the 1 running task[^]*Cancelled task t1/);
    expect(readTree(cell.root)).toEqual(savedTree);
  });

  describeWithProgram('curl')('that call the API', () => {
    it('choose what is saved', async () => {
      expect(await follow('what-is-saved.md', 'Choose what is saved')).toContain(
        '"examples":["logs/a.tmp"]',
      );
      const { id } = await takeSnapshot(cell);
      const { files } = (await cell.http.get(`/api/snapshots/${id}/files?search=/a`)).body;
      expect(files.map(({ path }) => path)).toEqual(['notes/a']);
    });
  });

  it('take a time in place of a snapshot, which then has its place among the versions', async () => {
    cell.write('logs/run.log', 'then');
    await cell.http.put('/api/timeline/settings', { enabled: true });
    const at = await eventually(
      async () => (await cell.http.get('/api/timeline')).body.ranges[0].from,
    );
    cell.write('logs/run.log', 'later');
    await takeSnapshot(cell);

    await cell.run(['snapshot', 'restore', '--at', at, '--path', 'logs/run.log', '--yes']);
    expect(cell.read('logs/run.log')).toBe('then');
    await cell.http.delete(`/api/snapshots/${(await listIds(cell))[0]}`);
    const { body } = await cell.http.get('/api/snapshots/history?path=logs/run.log');
    expect(body).toMatchObject([{ sizeBytes: 5 }, { sizeBytes: 4, createdAt: at }]);
  });

  it('work without a server, and extract only into a folder that is free', async () => {
    await cell.stop();
    cell.write('outputs/report/summary.md', 'live');
    const dry = await cell.run([
      'snapshot',
      'restore',
      saved.id,
      '--path',
      'outputs',
      '--dry-run',
      '--json',
    ]);
    expect(JSON.parse(dry.stdout).files.changed).toEqual(['outputs/report/summary.md']);
    expect(cell.read('outputs/report/summary.md')).toBe('live');

    const copy = new CellFolder(join(folder, 'some'));
    const extract = (to, ...more) =>
      cell.run(['snapshot', 'extract', saved.id, '--to', to, ...more]);
    await extract(copy.root, '--path', 'outputs/report');
    expect([readdirSync(copy.root), copy.read('outputs/report/summary.md')]).toEqual([
      ['outputs'],
      'saved',
    ]);
    expect(await extract(copy.root)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('empty directory'),
    });
    expect(await extract(cell.path('outputs/copy'))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('outside the Cell'),
    });

    flipByte(partOf(saved, 'outputs'));
    expect([
      (await extract(join(folder, 'never'))).code,
      existsSync(join(folder, 'never')),
    ]).toEqual([1, false]);
  });
});
