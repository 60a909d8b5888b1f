import { randomBytes } from 'node:crypto';
import {
  appendFileSync,
  cpSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import Database from 'better-sqlite3';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { withDatabase } from '../../src/engine/base/sqlite/database-file.js';
import { listChains } from '../../src/engine/timeline/chains.js';
import { cleanUp, tempDirectory } from '../support/cleanup.js';
import { startCell } from '../support/test-cell.js';
import { settled, treeOf, unpackMoment } from './timeline-client.js';

test('a move, a copy and a database’s rows cost what changed, and each moment is exact', async () => {
  const cell = await startCell();
  const [move, copy] = [renameSync, (from, to) => cpSync(from, to, { recursive: true })].map(
    (act) => (from, to) => act(cell.path('outputs', from), cell.path('outputs', to)),
  );
  const sql = (path, statements) =>
    new Database(cell.path('outputs', path)).exec(statements).close();
  const editRows = (path) =>
    sql(path, 'UPDATE rows SET body = randomblob(10) WHERE rowid % 500 = 0');
  for (const name of ['a', 'b']) cell.write(`outputs/base/${name}`, randomBytes(200_000));
  sql(
    'base/app.db',
    `CREATE TABLE rows AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
     SELECT randomblob(900) AS body FROM n`,
  );
  await cell.http.put('/api/timeline/settings', { enabled: true });
  await settled(cell.http);
  cell.write('outputs/later', randomBytes(200_000));
  await settled(cell.http);
  const [{ segmentFile }] = await listChains(cellLayout(cell.root));

  const changes = [
    () => {
      editRows('base/app.db');
      move('later', 'base/later');
      copy('base/a', 'copy');
    },
    () => {
      move('base', 'moved');
      appendFileSync(cell.path('outputs/copy'), 'more');
    },
    () => {
      editRows('moved/app.db');
      // Two files swap their names, and one takes the place of the file that it was copied from.
      move('moved/a', 'swap');
      move('moved/b', 'moved/a');
      move('swap', 'moved/b');
      move('copy', 'base');
      truncateSync(cell.path('outputs/moved/later'), 70_000);
    },
    () => {
      copy('base', 'last');
      rmSync(cell.path('outputs/base'));
    },
  ];
  const moments = [];
  for (const [number, change] of changes.entries()) {
    const before = statSync(segmentFile).size;
    change();
    moments.push({ at: await settled(cell.http), tree: treeOf(cell.root) });
    expect([number, statSync(segmentFile).size - before < 50_000]).toEqual([number, true]);
  }

  for (const { at, tree } of moments) {
    const root = join(tempDirectory(), 'cell');
    await unpackMoment(cell.http, at, root);
    expect(treeOf(root)).toEqual(tree);
  }
});

test('an application’s busy database costs its changed bytes, whatever becomes of its log', async () => {
  const cell = await startCell();
  let folder = 'outputs/app';
  cell.write(`${folder}/readme`, '');
  const open = () => new Database(cell.path(folder, 'app.db'));
  let app = open().exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
    CREATE TABLE rows AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 800)
    SELECT randomblob(8) AS tag, randomblob(900) AS body FROM n; PRAGMA wal_checkpoint(TRUNCATE)`);
  cleanUp(() => void app.close());
  const edit = (nth) => app.exec(`UPDATE rows SET tag = randomblob(8) WHERE rowid % 16 = ${nth}`);
  const rowsOf = (db) => db.prepare('SELECT hex(tag) FROM rows').pluck().all();
  await cell.http.put('/api/timeline/settings', { enabled: true });
  await settled(cell.http);
  const [{ segmentFile }] = await listChains(cellLayout(cell.root));

  // Each edit touches 50 pages, which would be 200 KB if they were stored whole.
  const [FEW_BYTES, SOME_PAGES] = [10_000, 500_000];
  const changes = [
    [SOME_PAGES, () => edit(0)],
    [FEW_BYTES, () => edit(4)],
    [
      FEW_BYTES,
      () => {
        app.pragma('wal_checkpoint(RESTART)');
        renameSync(cell.path(folder), cell.path((folder = 'outputs/moved')));
        edit(8);
      },
    ],
    [Infinity, () => app.exec('DELETE FROM rows WHERE rowid > 600; VACUUM')],
    [
      SOME_PAGES,
      () => {
        // SQLite would look for the side files where they were.
        renameSync(cell.path(folder), cell.path((folder = 'outputs/app')));
        app.close();
        app = open();
        edit(1);
      },
    ],
    [
      SOME_PAGES,
      () => {
        // An application in exclusive mode leaves the index of an earlier run as it is.
        const index = readFileSync(cell.path(folder, 'app.db-shm'));
        app.close();
        cell.write(`${folder}/app.db-shm`, index);
        app = open().exec('PRAGMA locking_mode = EXCLUSIVE');
        edit(2);
      },
    ],
    [SOME_PAGES, () => edit(3)],
  ];
  const moments = [];
  for (const [number, [limit, change]] of changes.entries()) {
    const before = statSync(segmentFile).size;
    change();
    moments.push({ at: await settled(cell.http), folder, rows: rowsOf(app) });
    expect([number, statSync(segmentFile).size - before < limit]).toEqual([number, true]);
  }

  for (const { at, folder, rows } of [moments[2], moments[3], moments[6]]) {
    const root = join(tempDirectory(), 'cell');
    await unpackMoment(cell.http, at, root);
    expect(withDatabase(join(root, folder, 'app.db'), rowsOf)).toEqual(rows);
  }
});
