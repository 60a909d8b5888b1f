import { readdirSync } from 'node:fs';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { DataSource } from 'typeorm';
import { duringDay } from '../../src/data/seed/sample.js';
import { countKey } from '../../src/data/wipe.tasks.js';
import { TASK_STATUSES } from '../../src/platform/database/entities/task.entity.js';
import { installExamplePlugin } from '../plugins/example-plugin.js';
import { startCell } from '../support/test-cell.js';

describe('POST /api/data/seed', () => {
  let cell, seeded;
  const seed = () => cell.http.post('/api/data/seed');
  const column = (query) => cell.sql(query).map((row) => Object.values(row)[0]);

  beforeAll(async () => {
    cell = await startCell();
    await cell.http.upload('old.txt', 'from before');
    seeded = (await seed()).body.seeded;
  });

  it('fills every operational table as it reports, with sound references', () => {
    const tables = cell.server.app
      .get(DataSource)
      .entityMetadatas.map(({ tableName }) => tableName)
      .filter((table) => !['settings', 'relay_ops_document_readings'].includes(table));

    for (const table of tables) {
      expect([table, ...column(`SELECT count(*) FROM ${table}`)]).toEqual([
        table,
        seeded[countKey(table)],
      ]);
    }
    expect(cell.sql('PRAGMA foreign_key_check')).toEqual([]);
    expect(column('SELECT DISTINCT status FROM tasks').sort()).toEqual(TASK_STATUSES.toSorted());
  });

  it('has extracted its documents when it answers, and keeps no other file', () => {
    const documents = cell.sql('SELECT * FROM documents');

    for (const document of documents) {
      const isPicture = document.mime_type.startsWith('image/');
      expect(document).toMatchObject({
        status: 'ready',
        processing_error: isPicture ? expect.stringContaining('To read it by OCR, install') : null,
        extracted_text: expect.stringMatching(/\w/),
      });
    }
    expect(
      documents.find(({ mime_type }) => mime_type === 'application/pdf').extracted_text,
    ).toContain('Espresso blend');
    expect(readdirSync(cell.path('uploads')).sort()).toEqual(
      documents.map(({ filename }) => filename).sort(),
    );
  });

  it('dates an uneven week of work up to now, with the log in order', () => {
    const perDay = column(
      `SELECT count(*) FROM usage_ledger GROUP BY date(finished_at, 'unixepoch', 'localtime')`,
    );
    const times = column('SELECT timestamp FROM agent_logs ORDER BY rowid');

    expect(perDay).toHaveLength(7);
    expect(new Set(perDay).size).toBeGreaterThan(3);
    expect(times).toEqual(times.toSorted((a, b) => a - b));
    expect(times.at(-1) * 1000).toBeLessThanOrEqual(Date.now());
  });

  it('keeps today’s work within today just after midnight', () => {
    expect(duringDay(new Date(2030, 0, 1, 0, 0, 10), 0, 0.5)).toEqual(
      new Date(2030, 0, 1, 0, 0, 5),
    );
  });

  it('leaves the old rows and files when it fails', async () => {
    const state = () => [cell.sql('SELECT * FROM documents'), readdirSync(cell.path('uploads'))];
    const before = state();
    cell.sql(
      `CREATE TRIGGER t BEFORE INSERT ON documents BEGIN SELECT RAISE(ABORT, 'refused'); END`,
    );

    const { status, body } = await seed();

    cell.sql('DROP TRIGGER t');
    expect([status, body]).toEqual([
      500,
      { success: false, error: expect.stringContaining('refused') },
    ]);
    expect(state()).toEqual(before);
  });

  it('blocks a restore until its running tasks are stopped', async () => {
    const { id } = (await cell.http.post('/api/snapshots')).body;
    const restore = () => cell.http.post(`/api/snapshots/${id}/restore`);

    const refused = await restore();
    for (const task of refused.body.runningTasks) {
      await cell.http.patch(`/api/tasks/${task.id}`, { status: 'cancelled' });
    }

    expect([refused.status, (await restore()).status]).toEqual([409, 200]);
  });

  it('is searchable, and no longer after a clear', async () => {
    const found = async () => (await cell.http.get('/api/documents?search=hazelnut')).body;
    expect(await found()).toMatchObject([{ originalName: 'cupping-notes.md' }]);

    await cell.http.post('/api/data/clear');

    expect(await found()).toEqual([]);
  });

  it('gives the same counts again, and reloads the plugins', async () => {
    installExamplePlugin(cell);

    expect((await seed()).body).toEqual({ success: true, seeded, snapshotId: expect.any(String) });
    expect(column('SELECT id FROM schedules')).toContain('plugin:bakery-kit:evening-plan');
  });
});
