import { createHash } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, it } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { describeWithSamples, sampleJson, unpackRelayCell } from '../support/optional.js';
import { startCell } from '../support/test-cell.js';
import { flipByte, listSnapshots, manifestOf, restore } from './helpers.js';

describeWithSamples('a Cell that Relay wrote at another path', () => {
  const countRows = (cell, tables) =>
    Object.fromEntries(
      tables.map((table) => [table, cell.sql(`SELECT count(*) n FROM ${table}`)[0].n]),
    );

  function downgradeToVersion1(snapshot) {
    const manifest = { ...manifestOf(snapshot), version: 1 };
    for (const field of ['cellId', 'relayVersion', 'schemaContractVersion', 'artifacts'])
      delete manifest[field];
    writeFileSync(join(snapshot.filePath, 'manifest.json'), JSON.stringify(manifest));
  }

  it('opens with every row, and every table as Relay defined it', async () => {
    const { cell: expected } = sampleJson('expected.json');
    const schemaOf = (cell) =>
      cell.sql(
        "SELECT name, sql FROM sqlite_schema WHERE name NOT LIKE '%relay_ops%' ORDER BY name",
      );
    const original = schemaOf(new CellFolder(unpackRelayCell()));

    const cell = await startCell({}, unpackRelayCell());

    expect(countRows(cell, Object.keys(expected.rowCounts))).toEqual(expected.rowCounts);
    expect(schemaOf(cell)).toEqual(original);
  });

  it('gives a new Cell’s tables the very columns that Relay’s have', async () => {
    const [ours, relays] = [await startCell(), new CellFolder(unpackRelayCell())];
    const columns = (cell, table) =>
      cell.sql(
        'SELECT name, type, "notnull", dflt_value FROM pragma_table_info(?) ORDER BY name',
        table,
      );
    const tables = ours.sql(
      "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'relay_ops*' AND name NOT GLOB 'sqlite*'",
    );

    expect(tables).toHaveLength(17);
    for (const { name } of tables)
      expect({ [name]: columns(ours, name) }).toEqual({ [name]: columns(relays, name) });
  });

  it.each([2, 1])(
    'lists and restores a version %i snapshot, replacing only Relay’s directories',
    async (version) => {
      const { snapshot: expected, uploads, longPath } = sampleJson('expected.json');
      const cell = await startCell({}, unpackRelayCell());
      const [listed] = await listSnapshots(cell);
      if (version === 1) downgradeToVersion1(listed);
      await cell.http.delete(`/api/uploads/${uploads[0].id}`);
      rmSync(cell.path('outputs'), { recursive: true });
      cell.write('screenshots/later.png', 'later');
      cell.write('exports/later.csv', 'later');

      const preview = (await cell.http.get(`/api/snapshots/${listed.id}/diff`)).body;
      await restore(cell, listed.id);

      expect(listed).toMatchObject({
        id: expected.id,
        sizeBytes: expected.sizeBytes,
        filesMissing: false,
        filePath: cell.path('snapshots', basename(expected.filePath)),
      });
      expect(preview.files).toMatchObject({
        added: [longPath, `uploads/${uploads[0].filename}`],
        removed: ['screenshots/later.png'],
      });
      for (const { id, sha256 } of uploads) {
        expect(
          createHash('sha256')
            .update((await cell.http.get(`/api/uploads/${id}`)).bytes)
            .digest('hex'),
        ).toBe(sha256);
      }
      expect(countRows(cell, ['documents', 'tasks', 'agent_logs'])).toEqual({
        documents: 5,
        tasks: 6,
        agent_logs: 12,
      });
      expect([readFileSync(cell.path(longPath)).length, cell.read('exports/later.csv')]).toEqual([
        30,
        'later',
      ]);
      expect(() => cell.read('screenshots/later.png')).toThrow('ENOENT');
      expect(await listSnapshots(await cell.restart())).toMatchObject([
        { status: 'completed' },
        { id: listed.id, status: 'completed' },
      ]);
    },
  );

  it.each([2, 1])('refuses a damaged version %i snapshot', async (version) => {
    const cell = await startCell({}, unpackRelayCell());
    const [listed] = await listSnapshots(cell);
    if (version === 1) downgradeToVersion1(listed);
    flipByte(join(listed.filePath, 'files.tar.gz'));

    expect((await cell.http.post(`/api/snapshots/${listed.id}/restore`)).status).toBe(500);
    expect(await listSnapshots(cell)).toMatchObject([{ id: listed.id, damaged: true }]);
  });

  it('finds the snapshot’s id again without its row, and in another Cell', async () => {
    const [cell, other] = [await startCell({}, unpackRelayCell()), await startCell()];
    const [{ id, label }] = await listSnapshots(cell);
    cell.sql('DELETE FROM snapshots');
    await cell.restart();

    const archive = await cell.http.get(`/api/snapshots/${id}/archive`);

    expect(
      (await other.http.postFile('/api/snapshots/import', 'a.tar', archive.bytes)).body,
    ).toMatchObject({ id, label, fileCount: 7 });
  });
});
