import { appendFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import { cleanUp } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { startCell } from '../support/test-cell.js';
import { addLogRows, noise, restore, takeSnapshot } from './helpers.js';
import { restoreByHand } from './parts.js';

/** Text, because compressing it keeps the packer busy long enough to be caught in the act. */
const slowToPack = () => noise(24).toString('hex');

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
