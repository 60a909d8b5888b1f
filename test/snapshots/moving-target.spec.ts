import { appendFileSync, existsSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, jest } from '@jest/globals';
import Database from 'better-sqlite3';
import { Progress } from '../../src/engine/base/progress.js';
import { createSnapshot } from '../../src/engine/snapshots/capture/create.js';
import { scanCell } from '../../src/engine/snapshots/capture/scan.js';
import { snapshotFolderName } from '../../src/engine/snapshots/format/folders.js';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { startCell } from '../support/test-cell.js';
import { readTree } from '../support/tree.js';
import { BareCell, rowsOf } from './bare-cell.js';
import { addLogRows, noise, restore, takeSnapshot } from './helpers.js';
import { restoreByHand } from './parts.js';

/** Text, because compressing it keeps the packer busy long enough to be caught in the act. */
const slowToPack = () => noise(24).toString('hex');

/** Takes a snapshot in this thread, and makes `change` between each scan and its packing. */
async function takeWhile(cell: BareCell, change, options = {}) {
  const begin = jest.spyOn(Progress.prototype, 'begin').mockImplementation((phase) => {
    if (phase === 'packing') change();
  });
  const request = { ...cell.identity(), cell: cell.layout, bases: [], ...options };
  const { manifest, unsaved } = await createSnapshot(request, new Progress().handle).finally(() =>
    begin.mockRestore(),
  );
  const filePath = cell.path('snapshots', snapshotFolderName(request.time, request.id));
  return { ...manifest, filePath, unsaved };
}

function takeWhileRenaming(times: number) {
  const cell = new BareCell();
  for (const name of ['a', 'b']) cell.write(`outputs/0/${name}`, name);
  let count = 0;
  return takeWhile(cell, () => {
    if (count < times) renameSync(cell.path(`outputs/${count}`), cell.path(`outputs/${++count}`));
  });
}

describe('a Cell that changes while it is saved', () => {
  it('completes, is valid and warns when a file grows', async () => {
    const cell = await startCell();
    cell.write('logs/growing', slowToPack());
    const growing = setInterval(() => appendFileSync(cell.path('logs/growing'), 'more'), 1);
    cleanUp(() => clearInterval(growing));

    const snapshot = await takeSnapshot(cell);

    expect(snapshot.warnings).toEqual(['logs/growing changed while the snapshot was taken']);
    clearInterval(growing);
    await restore(cell, snapshot.id);
    expect(cell.read('logs/growing').length).toBeGreaterThanOrEqual(48 * 1024 * 1024);
  });

  it.each([
    ['to a place that the scan has passed', 'outputs/z', 'outputs/a/moved'],
    ['while the scan is inside it', 'outputs/m', 'outputs/renamed'],
  ])('finds a folder that is moved %s', (_where, from, to) => {
    const cell = new CellFolder();
    for (const path of ['a/1', 'm/1', 'm/2.hook', 'm/3', 'z/1']) cell.write(`outputs/${path}`, '');
    const rules = { include: [], exclude: ['*.hook'] };
    const move = () => existsSync(cell.path(from)) && renameSync(cell.path(from), cell.path(to));

    const { entries, warnings } = scanCell(cell.root, rules, move);

    const paths = Object.keys(readTree(cell.root)).filter((path) => !path.endsWith('.hook'));
    expect([existsSync(cell.path(to)), [...entries.keys()].sort(), warnings]).toEqual([
      true,
      paths.sort(),
      [],
    ]);
  });

  it('sees the new content of a name that another file was renamed over', () => {
    const cell = new CellFolder();
    for (const name of ['a', 'bb', 'c.hook']) cell.write(`outputs/${name}`, name);
    const move = () => renameSync(cell.path('outputs/bb'), cell.path('outputs/a'));

    const { entries } = scanCell(cell.root, { include: [], exclude: ['*.hook'] }, move);

    expect([entries.get('outputs/a').size, entries.has('outputs/bb')]).toEqual([2, false]);
  });

  it('saves a folder that is renamed after the scan under its new name', async () => {
    const snapshot = await takeWhileRenaming(1);

    expect(snapshot.warnings).toEqual([]);
    expect(readdirSync(join(restoreByHand(snapshot), 'outputs/1')).sort()).toEqual(['a', 'b']);
  });

  it('counts as unsaved what never stays in its place', async () => {
    const { unsaved } = await takeWhileRenaming(Infinity);

    expect(unsaved.sort()).toEqual(['outputs/3/a', 'outputs/3/b']);
  });

  it('saves files as they are at their turn: grown past a part’s limit, cut, or gone', async () => {
    const cell = new BareCell();
    for (const name of ['grows', 'shrinks', 'goes']) cell.write(`outputs/${name}`, 'content');
    let changed = false;

    const { artifacts } = await takeWhile(cell, () => {
      if (changed) return;
      changed = true;
      cell.write('outputs/grows', noise(3));
      cell.write('outputs/shrinks', 'c');
      rmSync(cell.path('outputs/goes'));
    });

    const sizes = artifacts.parts
      .filter(({ holds }) => holds === 'file')
      .map((part) => part.contentBytes);
    expect(sizes.sort()).toEqual([1, 3 * 2 ** 20]);
  });

  it('holds the file of every upload that it has a row for, while the API deletes them', async () => {
    const cell = await startCell();
    const ids = [];
    for (let count = 0; count < 30; count++)
      ids.push((await cell.http.upload('a.bin', `upload ${count}`)).body.id);
    // Larger parts are packed first, which leaves time between the database and the uploads.
    for (const name of ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'])
      cell.write(`outputs/${name}`, noise(4).toString('hex'));

    const taking = takeSnapshot(cell);
    await eventually(async () =>
      expect((await cell.http.get('/api/operations')).body.operations[0].phase).toBe('packing'),
    );
    const deleted = await Promise.all(ids.map((id) => cell.http.delete(`/api/uploads/${id}`)));
    await restore(cell, (await taking).id);

    expect(deleted.map(({ status }) => status)).toEqual(ids.map(() => 204));
    const present = cell
      .sql('SELECT filename FROM documents')
      .map(({ filename }) => existsSync(cell.path('uploads', filename)));
    expect(present).toEqual(ids.map(() => true));
  });

  describe('beside a Relay that deletes documents', () => {
    function cellWithDocuments() {
      const cell = new BareCell();
      cell.db.exec(
        'CREATE TABLE documents (id PRIMARY KEY, original_name, filename, storage_path)',
      );
      cell.addRows(100);
      return cell;
    }

    function addDocument(cell: BareCell, id: number) {
      cell.write(`uploads/${id}`, `upload ${id}`);
      cell.db.exec(`INSERT INTO documents VALUES (${id}, '', '${id}', 'uploads/${id}')`);
    }

    /** One of `count` documents goes with its file at each of the first `times` packings. */
    async function takeWhileDeleting(times: number, count: number, options = {}) {
      const cell = cellWithDocuments();
      for (let id = 1; id <= count; id++) addDocument(cell, id);
      let deleted = 0;
      const deleteOne = () => {
        if (deleted === times) return;
        rmSync(cell.path(`uploads/${++deleted}`), { force: true });
        cell.db.exec(`DELETE FROM documents WHERE id = ${deleted}`);
      };
      return { cell, snapshot: await takeWhile(cell, deleteOne, options) };
    }

    it.each([{}, { repack: true }, { safety: {} }])(
      'holds no row whose file went before it was read, with %j',
      async (options) => {
        const { cell, snapshot } = await takeWhileDeleting(1, 3, options);

        const root = restoreByHand(snapshot);
        const rows = rowsOf(join(root, 'relay.db'), 'documents').map(([id]) => String(id));
        expect(rows).toEqual(['2', '3']);
        expect(readdirSync(join(root, 'uploads')).sort()).toEqual(rows);
        expect(snapshot.warnings).toEqual([]);
        expect((await cell.verify(snapshot, { deep: true })).problems).toEqual([]);
      },
    );

    it('holds no row without its file of a document that came as the snapshot began', async () => {
      const cell = cellWithDocuments();
      // The first connection to close is the one that has listed the documents.
      const close = jest.spyOn(Database.prototype, 'close').mockImplementationOnce(function () {
        addDocument(cell, 1);
        return this.close();
      });
      cleanUp(() => close.mockRestore());

      const snapshot = await takeWhile(cell, () => {
        rmSync(cell.path('uploads/1'), { force: true });
        cell.db.exec('DELETE FROM documents');
      });

      expect(rowsOf(join(restoreByHand(snapshot), 'relay.db'), 'documents')).toEqual([]);
    });

    it('ends with a warning if that never stops', async () => {
      const { snapshot } = await takeWhileDeleting(Infinity, 50);

      expect(snapshot.warnings).toContainEqual(expect.stringMatching(/kept losing documents/));
    });
  });

  it('ends, at one point in time, while another connection commits all the time', async () => {
    const cell = await startCell();
    addLogRows(cell, 20_000);
    const other = new Database(cell.path('relay.db'));
    other.exec('CREATE TABLE debit (n); CREATE TABLE credit (n)');
    const committing = setInterval(
      () =>
        other.exec(
          'BEGIN IMMEDIATE; INSERT INTO debit VALUES (1); INSERT INTO credit VALUES (1); COMMIT',
        ),
      2,
    );
    cleanUp(() => (clearInterval(committing), other.close()));

    const snapshot = await takeSnapshot(cell);

    const saved = new Database(join(restoreByHand(snapshot), 'relay.db'));
    cleanUp(() => saved.close());
    const count = (db, table) => db.prepare(`SELECT count(*) FROM ${table}`).pluck().get();
    expect(count(saved, 'debit')).toBe(count(saved, 'credit'));
    expect(count(other, 'debit')).toBeGreaterThan(count(saved, 'debit'));
    expect(saved.pragma('integrity_check', { simple: true })).toBe('ok');
  });
});
