import { createHash } from 'node:crypto';
import { appendFileSync, closeSync, existsSync, openSync, statSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import { describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { Restores } from '../../src/engine/restore/index.js';
import { DATABASE_WORK, STAGED_DATABASE, swapFiles } from '../../src/engine/restore/journal.js';
import { commitDatabase } from '../../src/engine/restore/whole/apply.js';
import { OutgoingFiles } from '../../src/engine/restore/whole/other-writers.js';
import { succeeds } from '../recovery/support.js';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { startCell } from '../support/test-cell.js';
import { rowsOf } from './bare-cell.js';
import { heldAtCapture, heldAtPause, projectNames, takeSnapshot } from './helpers.js';

describe('a whole restore beside another program', () => {
  /** Calls `meanwhile` once the restore has begun to catch up, and unpacks its safety snapshot afterwards. */
  async function restoreWhile(cell, id: string, meanwhile: () => void) {
    cell.write('outputs/differs', '');
    const pause = await heldAtPause(cell, id);
    cell.write('outputs/differs', 'since the first safety snapshot');
    const finish = await heldAtCapture(cell, pause);
    let answer;
    try {
      meanwhile();
    } finally {
      answer = await finish();
    }
    expect(answer.body).toMatchObject({ success: true });
    const safety = new CellFolder();
    await cell.server.app.get(Restores).extract(answer.body.preRestoreSnapshotId, safety.root);
    return safety;
  }

  it('saves the rows that it has committed, and lets it commit no more until the end', async () => {
    const cell = await startCell();
    const { id } = await takeSnapshot(cell);
    const other = new Database(cell.path('relay.db'), { timeout: 0 });
    cleanUp(() => void other.close());
    const insert = other.prepare(
      'INSERT INTO projects (id, name, created_at, updated_at) VALUES (:name, :name, 1, 1)',
    );
    insert.run({ name: 'before' });

    const safety = await restoreWhile(cell, id, () =>
      expect(() => insert.run({ name: 'during' })).toThrow('database is locked'),
    );
    insert.run({ name: 'after' });

    expect([projectNames(safety), projectNames(cell)]).toEqual([['before'], ['after']]);
  });

  it('saves the files that it writes meanwhile, and its commits to a database of its own', async () => {
    const cell = await startCell();
    const { id } = await takeSnapshot(cell);
    cell.write('apps/a.db', '');
    const app = new Database(cell.path('apps/a.db'));
    cleanUp(() => void app.close());
    app.exec("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 'before'");

    const safety = await restoreWhile(cell, id, () => {
      cell.write('outputs/run/log', 'during');
      app.exec("INSERT INTO t VALUES ('during')");
    });

    expect(safety.read('outputs/run/log')).toBe('during');
    expect(rowsOf(safety.path('apps/a.db'), 't').flat()).toEqual(['before', 'during']);
    expect(existsSync(cell.path('outputs/run'))).toBe(false);
  });

  (process.platform === 'linux' ? it : it.skip)(
    'is refused while a file that it would replace is open for writing',
    async () => {
      const cell = await startCell();
      const { id } = await takeSnapshot(cell);
      await cell.stop();
      cell.write('logs/agent.log', 'a');
      const restore = () => cell.run(['snapshot', 'restore', id, '--yes']);

      const writing = openSync(cell.path('logs/agent.log'), 'a');
      expect((await restore()).stderr).toMatch(
        `FILE_IN_USE: Nothing was restored: process ${process.pid} has logs/agent.log open`,
      );
      closeSync(writing);

      const reading = openSync(cell.path('logs/agent.log'), 'r');
      succeeds(await restore());
      closeSync(reading);
    },
  );
});

describe('the last moments of a whole restore', () => {
  const RELEASE_WHEN_ASKED = `const h = require('worker_threads').workerData; Atomics.wait(h, 0, 0); Atomics.store(h, 0, 2); Atomics.notify(h, 0)`;

  it.each([
    ['has committed', 'INSERT INTO t VALUES (1)'],
    ['holds the lock', 'BEGIN IMMEDIATE'],
  ])('move nothing if another program %s in the handover', async (_case, sql) => {
    const cell = new CellFolder();
    cell.write(STAGED_DATABASE, '');
    new Database(cell.path(STAGED_DATABASE)).exec('CREATE TABLE restored (v)').close();
    const other = new Database(cell.path('relay.db')).exec(
      'PRAGMA journal_mode = WAL; CREATE TABLE t (v)',
    );
    cleanUp(() => void other.close());
    const handover = new Int32Array(new SharedArrayBuffer(4));
    const holder = new Worker(RELEASE_WHEN_ASKED, { eval: true, workerData: handover });
    let swapped = false;

    const committing = commitDatabase(
      cellLayout(cell.root),
      handover,
      async () => void (swapped = true),
    );
    other.exec(sql);

    await expect(committing).rejects.toMatchObject({ code: 'CELL_CHANGED' });
    expect([swapped, cell.sql('SELECT name FROM sqlite_schema')]).toEqual([false, [{ name: 't' }]]);
    await holder.terminate();
  });

  it('commit no row before the swap has succeeded, though the pages are in the log by then', async () => {
    const cell = new CellFolder();
    cell.write(STAGED_DATABASE, '');
    new Database(cell.path(STAGED_DATABASE))
      .exec('CREATE TABLE restored AS SELECT zeroblob(30e6)')
      .close();
    const other = new Database(cell.path('relay.db')).exec(
      'PRAGMA journal_mode = WAL; CREATE TABLE t (v)',
    );
    cleanUp(() => void other.close());
    const tables = () => other.prepare('SELECT name FROM sqlite_schema').pluck().all();
    const commit = (end) => {
      const handover = new Int32Array(new SharedArrayBuffer(4));
      new Worker(RELEASE_WHEN_ASKED, { eval: true, workerData: handover });
      return commitDatabase(cellLayout(cell.root), handover, async () => {
        await eventually(() =>
          expect(statSync(cell.path('relay.db-wal')).size).toBeGreaterThan(9e6),
        );
        expect(tables()).toEqual(['t']);
        await end();
      });
    };

    await expect(commit(() => Promise.reject(new Error('no rename')))).rejects.toThrow('no rename');
    expect(tables()).toEqual(['t']);
    await commit(() => undefined);
    expect([tables(), other.pragma('quick_check', { simple: true })]).toEqual([['restored'], 'ok']);
  });

  it('keep what is written after the files were checked', async () => {
    const cell = new CellFolder();
    const layout = cellLayout(cell.root);
    for (const path of ['outputs/run/log', `${DATABASE_WORK}/new/report`]) cell.write(path, '');
    const moves = [
      ['outputs/run', `${DATABASE_WORK}/old-0`],
      [`${DATABASE_WORK}/new/report`, 'outputs/report'],
    ];
    const journal = {
      version: 1,
      id: 'r',
      workDirectories: [DATABASE_WORK],
      moves,
      before: [],
      after: [],
    };
    const outgoing = new OutgoingFiles(layout, journal);
    expect(() => outgoing.assertSaved(new Map(), Date.now())).toThrow(
      'keeps writing outputs/run/log',
    );
    const sha256 = createHash('sha256').digest('hex');
    outgoing.assertSaved(new Map([['outputs/run/log', { sha256 }]]), 0);

    appendFileSync(cell.path('outputs/run/log'), 'appended');
    cell.write('outputs/run/new', 'new');
    cell.write('outputs/report', 'in the way');
    const madeWay = await swapFiles(layout, journal);
    const kept = (await outgoing.keepLateWrites()).map((warning) => /as (.*)\.$/.exec(warning)[1]);

    expect([...madeWay, ...kept.sort()].map((path) => [path, cell.read(path)])).toEqual([
      [expect.stringMatching(/^outputs\/report\.before-restore-/), 'in the way'],
      [expect.stringMatching(/^outputs\/run\/log\.before-restore-/), 'appended'],
      ['outputs/run/new', 'new'],
    ]);
  });
});
