import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, it } from '@jest/globals';
import { listSnapshots, projectNames, restore } from '../snapshots/helpers.js';
import { restoreByHand } from '../snapshots/parts.js';
import { CellFolder } from '../support/cell-folder.js';
import { tempDirectory } from '../support/cleanup.js';
import { PROJECT_ROOT } from '../support/process.js';
import { startCell } from '../support/test-cell.js';
import { readTree } from '../support/tree.js';

// Each folder was written by the release that it is named after, and is never changed.
describe.each(['0.1.0'])('what release %s stored', (release) => {
  const golden = (name: string) => join(PROJECT_ROOT, 'test/golden', release, name);
  const { snapshots, upload } = JSON.parse(readFileSync(golden('expected.json'), 'utf8'));
  const newest = snapshots.at(-1);

  function unpackCell(): string {
    const root = tempDirectory();
    execFileSync('tar', ['-xzpf', golden('cell.tar.gz'), '-C', root]);
    return root;
  }

  /** To the second, which is what a tar header holds. */
  async function expectState(cell, { tree, rowCounts }) {
    const count = (table) => [table, cell.sql(`SELECT count(*) n FROM ${table}`)[0].n];
    expect(readTree(cell.root, { timeUnitNs: 1_000_000_000n })).toEqual(tree);
    expect(Object.fromEntries(Object.keys(rowCounts).map(count))).toEqual(rowCounts);
    expect((await cell.http.get(`/api/uploads/${upload.id}`)).bytes.toString()).toBe(
      upload.content,
    );
  }

  it('opens as a Cell, with its settings, pins and receipts', async () => {
    const cell = await startCell({}, unpackCell());

    await expectState(cell, newest);
    expect((await cell.http.get('/api/snapshots/settings')).body.maxAgeWeeks).toBe('0');
    expect((await cell.http.get(`/api/snapshots/${snapshots[0].id}`)).body).toMatchObject({
      label: 'Renamed',
      pinned: true,
    });
    expect((await cell.http.get('/api/recovery')).body.latest).toMatchObject({ status: 'ready' });
  });

  it('verifies and restores each snapshot: one with a whole database, one with base and changes', async () => {
    const cell = await startCell({}, unpackCell());

    for (const snapshot of snapshots) {
      expect((await cell.http.post(`/api/snapshots/${snapshot.id}/verify`)).body).toEqual({
        ok: true,
        problems: [],
      });
      await restore(cell, snapshot.id);
      await expectState(cell, snapshot);
    }
  });

  it('restores each snapshot by the commands in the manual', () => {
    const manual = readFileSync(join(PROJECT_ROOT, 'docs/formats/snapshot.md'), 'utf8');
    const [, commands] = /To restore format 3 by hand.*?```sh\n(.*?)```/s.exec(manual);
    const folders = join(unpackCell(), 'snapshots');

    for (const { id, tree, rowCounts } of snapshots) {
      const cell = new CellFolder(join(tempDirectory(), 'cell'));
      const SNAPSHOT = join(
        folders,
        readdirSync(folders).find((name) => name.endsWith(id)),
      );
      execFileSync('sh', ['-e', '-c', commands], {
        env: { PATH: process.env.PATH, SNAPSHOT, CELL: cell.root },
      });

      expect(readTree(cell.root, { timeUnitNs: 1_000_000_000n })).toEqual(tree);
      expect(cell.sql('SELECT * FROM projects')).toHaveLength(rowCounts.projects);
    }
  });

  it('imports and restores the export', async () => {
    const cell = await startCell();

    await cell.http.postFile(
      '/api/snapshots/import',
      'export.tar',
      execFileSync('gzip', ['-dc', golden('export.tar.gz')], { maxBuffer: Infinity }),
    );
    await restore(cell, (await listSnapshots(cell))[0].id);

    await expectState(cell, snapshots[0]);
  });

  it('restores the bundle', async () => {
    const [key, target] = [join(tempDirectory(), 'key'), tempDirectory()];
    writeFileSync(key, Buffer.alloc(32, 'not a secret'), { mode: 0o600 });

    const flags = [
      '--bundle',
      golden('bundle.relay-recovery'),
      '--key-file',
      key,
      '--target-data-dir',
      target,
    ];
    expect(await new CellFolder().run(['recovery', 'restore', ...flags])).toMatchObject({
      code: 0,
    });

    await expectState(await startCell({}, target), snapshots[0]);
  });
});

// Two snapshots that share their files, the second with dead entries and a database log, and its export.
// In format 5 the second also borrows members, and has a log on an application's database.
describe.each([4, 5])('snapshots of format %i', (format) => {
  const golden = (name: string) => join(PROJECT_ROOT, `test/golden/snapshot-${format}`, name);
  const { snapshots } = JSON.parse(readFileSync(golden('expected.json'), 'utf8'));
  const expected = ({ tree, projects, lock }) => ({ tree, projects, lock });
  const stateOf = (cell) => ({
    tree: readTree(cell.root, { timeUnitNs: 1_000_000_000n }),
    projects: projectNames(cell),
    lock: cell.read('plugins.lock'),
  });

  it('verify and restore, with this program and with their own script', async () => {
    const cell = await startCell();
    execFileSync('tar', ['-xzpf', golden('snapshots.tar.gz'), '-C', cell.root]);
    const listed = await listSnapshots(cell);

    for (const snapshot of snapshots) {
      expect((await cell.http.post(`/api/snapshots/${snapshot.id}/verify`)).body.ok).toBe(true);
      await restore(cell, snapshot.id);
      const byHand = new CellFolder(restoreByHand(listed.find(({ id }) => id === snapshot.id)));
      expect([cell, byHand].map(stateOf)).toEqual([expected(snapshot), expected(snapshot)]);
    }
  });

  it('import and restore from an export', async () => {
    const cell = await startCell();
    const archive = gunzipSync(readFileSync(golden('export.tar.gz')));

    const { body } = await cell.http.postFile('/api/snapshots/import', 'export.tar', archive);
    await restore(cell, body.id);

    expect(stateOf(cell)).toEqual(expected(snapshots[1]));
  });
});
