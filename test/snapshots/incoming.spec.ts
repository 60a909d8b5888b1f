import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import { Progress } from '../../src/engine/base/progress.js';
import { extractSnapshot } from '../../src/engine/restore/new-cell/extract.js';
import { announceIncoming, extractionOrder } from '../../src/engine/snapshots/format/incoming.js';
import { openSnapshot } from '../../src/engine/snapshots/format/stored-snapshot.js';
import { tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { startCell, type TestCell } from '../support/test-cell.js';
import { readTree } from '../support/tree.js';

describe('a snapshot that is extracted while it arrives', () => {
  let cell: TestCell, source: string, order: string[];

  // Copies make several entries read one archive, one piece, or one database's log.
  beforeAll(async () => {
    cell = await startCell();
    const [small, large] = [randomBytes(50_000), randomBytes(2_200_000)];
    cell.write('outputs/small.bin', small);
    for (const path of ['outputs/large.bin', 'uploads/large.bin']) cell.write(path, large);
    const database = new Database(cell.path('outputs/app.db'));
    database.exec('CREATE TABLE t (b); INSERT INTO t VALUES (randomblob(2200000))');
    await cell.http.post('/api/snapshots');
    database.exec('INSERT INTO t VALUES (1)').close();
    cell.write('uploads/copy.bin', small);
    source = (await cell.http.post('/api/snapshots')).body.filePath;
    order = extractionOrder(await openSnapshot(source)).map(({ file }) => file);
  });

  async function begin() {
    const [folder, target] = [tempDirectory(), join(tempDirectory(), 'cell')];
    const deliver = (files: string[]) => {
      for (const file of files) linkSync(join(source, file), join(folder, file));
    };
    mkdirSync(join(folder, 'data'));
    deliver(['manifest.json']);
    const [end, progress] = [await announceIncoming(folder), new Progress()];
    const extracted = extractSnapshot({ folder, target, isIncoming: true }, progress.handle);
    deliver(order.slice(0, -1));
    await eventually(() => expect(existsSync(join(target, 'uploads/copy.bin'))).toBe(true));
    return { folder, target, deliver, end, progress, extracted };
  }

  it('has files before its last piece comes, and keeps only its indexes', async () => {
    const { folder, target, deliver, extracted } = await begin();
    deliver(order.slice(-1));
    await extracted;
    expect(readTree(target)).toEqual(readTree(cell.root));
    expect(readdirSync(join(folder, 'data')).filter((name) => !name.endsWith('.json.gz'))).toEqual(
      [],
    );
  });

  it.each([
    ['the download ends early', 'SNAPSHOT_ARTIFACT_MISSING', ({ end }) => end()],
    ['it is cancelled', 'CANCELLED', ({ progress }) => progress.cancel()],
  ])('leaves no target if %s', async (_, code, stop) => {
    const run = await begin();
    await Promise.all([expect(run.extracted).rejects.toMatchObject({ code }), stop(run)]);
    expect(existsSync(run.target)).toBe(false);
  });
});
