import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import {
  chmodSync,
  cpSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import { Progress } from '../../src/engine/base/progress.js';
import { extractTree } from '../../src/engine/snapshots/format/extract-tree.js';
import { storedFilesFor } from '../../src/engine/snapshots/format/file-index.js';
import { openSnapshot } from '../../src/engine/snapshots/format/stored-snapshot.js';
import { storeFile } from '../../src/engine/snapshots/format/stored-file.js';
import { describeDamage } from '../../src/engine/snapshots/inspect/damage.js';
import { exportArchive } from '../../src/engine/snapshots/transfer/export-archive.js';
import { liveArchive } from '../../src/engine/snapshots/transfer/live-archive.js';
import { tempDirectory } from '../support/cleanup.js';
import { readTree } from '../support/tree.js';
import { BareCell, TO_THE_SECOND } from './bare-cell.js';
import { flipByte, manifestOf, noise, rewriteManifest, rot } from './helpers.js';
import { artifactsOf, partOf, storedBytesOf, storedPathsOf } from './parts.js';

const NAMES = Array.from({ length: 20 }, (_, n) => `outputs/tree/${n ? n : "-*[it's] ü\n"}`);
const APP = 'outputs/tree/app.db';
const SMALL = 10_000;

function sql(cell, statements: string, path = APP): void {
  new Database(cell.path(path)).exec(`PRAGMA synchronous = OFF; ${statements}`).close();
}

const addRows = (count: number) => `CREATE TABLE IF NOT EXISTS rows (text);
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})
  INSERT INTO rows SELECT hex(randomblob(500)) FROM n`;

/** Small files of noise, which is stored as it is. With `all`, also a large file and a large database. */
function cellWithTree(all = false) {
  const cell = new BareCell();
  for (const name of NAMES) cell.write(name, randomBytes(30_000));
  if (all) {
    cell.write('outputs/tree/large', noise(2));
    sql(cell, addRows(2500));
  }
  return cell;
}

const move = (cell, from: string, to: string) => {
  mkdirSync(dirname(cell.path(to)), { recursive: true });
  renameSync(cell.path(from), cell.path(to));
};
const copy = (cell, from: string, to: string) =>
  cpSync(cell.path(from), cell.path(to), { recursive: true });
const borrowersOf = (snapshot) => artifactsOf(snapshot).parts.filter(({ borrowed }) => borrowed);
const databasePartOf = (snapshot) => artifactsOf(snapshot).parts.find(({ database }) => database);

/** The script, the check of a snapshot from elsewhere, and this program's own reader. */
async function expectExact(cell, snapshot): Promise<void> {
  await cell.expectHeldBy(snapshot);
  const root = tempDirectory();
  await extractTree(await openSnapshot(snapshot.filePath), root, new Progress(), { isDrill: true });
  expect(readTree(root)).toEqual(readTree(cell.root));
}

describe('content that a snapshot has stored', () => {
  it('is not stored again when it is touched, moved or copied', async () => {
    const cell = cellWithTree(true);
    await cell.take();
    const files = [...NAMES, APP, 'outputs/tree/large'].map((name) => cell.path(name));
    const changes = {
      touch: () => files.forEach((path) => utimesSync(path, 1e9, 1e9)),
      chmod: () => files.forEach((path) => chmodSync(path, 0o750)),
      move: () => move(cell, 'outputs/tree', 'exports/moved'),
      copy: () => copy(cell, 'exports/moved', 'outputs/copied'),
      'delete the original': () => rmSync(cell.path('exports/moved'), { recursive: true }),
    };
    for (const [name, change] of Object.entries(changes)) {
      change();
      const snapshot = await cell.take();
      expect([name, snapshot.addedBytes < SMALL]).toEqual([name, true]);
      await expectExact(cell, snapshot);
    }
  });

  it('is stored once where a folder and its copy are both new', async () => {
    const cell = cellWithTree();
    copy(cell, 'outputs/tree', 'exports/tree');
    cell.write('logs/1', randomBytes(30_000));

    const snapshot = await cell.take();

    expect(snapshot.addedBytes).toBeLessThan(22 * 30_000 + SMALL);
    await expectExact(cell, snapshot);
  });

  it('lives while a copy uses it, and goes with the last', async () => {
    const cell = cellWithTree();
    const mark = readFileSync(cell.path(NAMES[3])).subarray(0, 32);
    await cell.take();
    copy(cell, NAMES[3], 'exports/copy');
    await cell.take();
    rmSync(cell.path(NAMES[3]));
    await cell.take();
    const copied = await cell.take({ days: 31 });
    await expectExact(cell, copied);
    rmSync(cell.path('exports/copy'));
    await cell.take({ days: 31 });

    const later = await cell.take({ days: 62 });

    expect(copied.addedBytes).toBeLessThan(SMALL);
    expect([copied, later].map((it) => storedBytesOf(it).includes(mark))).toEqual([true, false]);
  });

  it('keeps the name that it was packed under until a repack', async () => {
    const cell = cellWithTree();
    move(cell, NAMES[3], 'outputs/a former name');
    await cell.take();
    move(cell, 'outputs/a former name', NAMES[3]);

    const snapshots = [await cell.take(), await cell.take({ repack: true })];

    expect(snapshots.map((it) => storedBytesOf(it).includes('a former name'))).toEqual([
      true,
      false,
    ]);
    await expectExact(cell, snapshots[1]);
  });

  it('keeps the number of borrowing parts level', async () => {
    const cell = cellWithTree();
    let snapshot = await cell.take();
    for (const name of NAMES.slice(0, 9)) {
      utimesSync(cell.path(name), 1e9, 1e9);
      snapshot = await cell.take();
      expect(snapshot.addedBytes).toBeLessThan(SMALL);
      expect(borrowersOf(snapshot).length).toBeLessThanOrEqual(4);
    }
    await expectExact(cell, snapshot);
  });

  it.each(['outputs/tree/1', 'outputs/tree/large', APP])(
    'is read before a safety snapshot trusts it with a copy of %s',
    async (original) => {
      const cell = cellWithTree(true);
      const first = await cell.take();
      for (const { file, holds, pieces, database } of artifactsOf(first).parts) {
        const [stored] = pieces ?? database?.base ?? [{ file }];
        if (holds === 'file') rot(join(first.filePath, stored.file));
      }
      const path = `exports/${basename(original)}`;
      copy(cell, original, path);

      const { filePath } = await cell.take({ safety: { paths: [path] } });

      const root = tempDirectory();
      await extractTree(await openSnapshot(filePath), root, new Progress(), { paths: [path] });
      expect(readTree(root)[path]).toBe(readTree(cell.root)[path]);
    },
  );

  it('is not borrowed from an archive that is known to be damaged', async () => {
    const cell = cellWithTree();
    const first = await cell.take();
    rot(partOf(first, 'outputs'));
    await cell.verify(first);
    move(cell, 'outputs/tree', 'outputs/moved');

    await expectExact(cell, await cell.take());
  });
});

describe('a database of an application', () => {
  it('costs the pages that changed even if it is small, and one of many', async () => {
    const cell = new BareCell();
    cell.write('outputs/readme', '');
    const paths = Array.from({ length: 14 }, (_, n) => `outputs/${n}.db`);
    for (const path of paths) sql(cell, addRows(100), path);
    const first = await cell.take();
    for (const path of paths) sql(cell, "UPDATE rows SET text = 'edited' WHERE rowid = 5", path);

    const second = await cell.take();

    expect(second.addedBytes).toBeLessThan(first.addedBytes / 10);
    await expectExact(cell, second);
  });

  it('costs the pages that changed, and comes back byte for byte', async () => {
    const cell = cellWithTree();
    sql(cell, `PRAGMA auto_vacuum = FULL; ${addRows(2500)}`);
    expect((await cell.take()).addedBytes).toBeLessThan(20 * 30_000 + 1_800_000);
    const changes = [
      ["UPDATE rows SET text = 'edited' WHERE rowid % 125 = 0", true],
      [addRows(100), true],
      ['DELETE FROM rows WHERE rowid > 2400', true],
      [`PRAGMA journal_mode = WAL; ${addRows(100)}`, true],
      ['PRAGMA journal_mode = DELETE; PRAGMA page_size = 65536; VACUUM', false],
      ["UPDATE rows SET text = 'again' WHERE rowid = 5", true],
    ] as const;
    for (const [statements, asLog] of changes) {
      sql(cell, statements);
      const snapshot = await cell.take();
      const isCheap = snapshot.addedBytes < 150_000;
      expect([statements, 'log' in databasePartOf(snapshot).database, isCheap]).toEqual([
        statements,
        asLog,
        asLog,
      ]);
      await expectExact(cell, snapshot);
    }
  });

  it('takes the pieces of a plain file as its base, as after an upgrade from format 4', async () => {
    const cell = cellWithTree(true);
    flipByte(cell.path(APP), 0);
    expect(databasePartOf(await cell.take())).toBeUndefined();
    flipByte(cell.path(APP), 0);

    const snapshot = await cell.take();

    expect(snapshot.addedBytes).toBeLessThan(3 * SMALL);
    await expectExact(cell, snapshot);
  });

  it('keeps its base when it is both moved and written', async () => {
    const cell = cellWithTree(true);
    await cell.take();
    sql(cell, addRows(1));
    move(cell, APP, 'exports/app.db');

    const snapshot = await cell.take();

    expect(snapshot.addedBytes).toBeLessThan(2 * SMALL);
    await expectExact(cell, snapshot);
  });

  it.each([{ repack: true }, { days: 30.1 }])(
    'lets its replaced pages go with %j',
    async (options) => {
      const cell = new BareCell();
      const path = 'uploads/kept.db';
      mkdirSync(cell.path('uploads'));
      sql(cell, `${addRows(2500)}; INSERT INTO rows VALUES ('to be forgotten')`, path);
      await cell.take();
      sql(cell, "PRAGMA secure_delete = ON; DELETE FROM rows WHERE text LIKE 'to be%'", path);

      const snapshots = [await cell.take(), await cell.take(options)];

      expect(snapshots.map((it) => storedBytesOf(it).includes('forgotten'))).toEqual([true, false]);
      await expectExact(cell, snapshots[1]);
    },
  );
});

describe('a snapshot with borrowed files and a database’s log', () => {
  async function taken() {
    const cell = cellWithTree(true);
    sql(cell, "INSERT INTO rows VALUES ('to be forgotten')");
    const mark = readFileSync(cell.path(NAMES[3])).subarray(0, 32);
    await cell.take();
    rmSync(cell.path(NAMES[3]));
    move(cell, NAMES[4], 'outputs/moved');
    for (const name of ['one', 'two']) copy(cell, NAMES[0], `exports/${name}`);
    sql(
      cell,
      `PRAGMA secure_delete = ON; DELETE FROM rows WHERE text LIKE 'to be%'; ${addRows(600)}`,
    );
    const snapshot = await cell.take();
    expect([borrowersOf(snapshot).length, 'log' in databasePartOf(snapshot).database]).toEqual([
      2,
      true,
    ]);
    const holdsDead = (it) => [mark, 'forgotten'].map((text) => storedBytesOf(it).includes(text));
    return { cell, snapshot, holdsDead };
  }

  it('is exported, and joined for a bundle, without what is dead', async () => {
    const { cell, snapshot, holdsDead } = await taken();
    const [exportRoot, liveRoot] = [tempDirectory(), tempDirectory()];
    const archives = [
      [
        await exportArchive({ cell: cell.layout, workers: cell.workers }, snapshot.filePath),
        '-xf',
        exportRoot,
      ],
      [await liveArchive(await openSnapshot(snapshot.filePath)), '-xzpf', liveRoot],
    ];
    for (const [{ content, sizeBytes }, flags, root] of archives) {
      const input = await buffer(content);
      expect(input).toHaveLength(sizeBytes);
      execFileSync('tar', [flags, '-', '-C', root], { input });
    }

    const exported = { filePath: join(exportRoot, basename(snapshot.filePath)) };
    expect([snapshot, exported].map(holdsDead)).toEqual([
      [true, true],
      [false, false],
    ]);
    await expectExact(cell, exported);
    expect(readTree(liveRoot, TO_THE_SECOND)).toEqual(readTree(cell.root, TO_THE_SECOND));
  });

  it('gives some paths from only the stored files that they need', async () => {
    const { cell, snapshot } = await taken();
    const [partial, root, paths] = [tempDirectory(), tempDirectory(), [APP, 'exports/two']];
    const needed = await storedFilesFor(await openSnapshot(snapshot.filePath), paths);
    for (const { file } of [...needed, { file: 'manifest.json' }])
      cpSync(join(snapshot.filePath, file), join(partial, file));

    await extractTree(await openSnapshot(partial), root, new Progress(), { paths });

    expect(needed.length).toBeLessThan(storedPathsOf(snapshot).length);
    for (const path of paths) expect(readTree(root)[path]).toBe(readTree(cell.root)[path]);
  });

  it('names the files that damage to a log or to a borrowed member costs', async () => {
    const { cell, snapshot } = await taken();
    const [{ file }] = databasePartOf(snapshot).database.log.pieces;
    flipByte(join(snapshot.filePath, file));
    flipByte(join(snapshot.filePath, borrowersOf(snapshot)[0].file), 10_000);
    await cell.verify(snapshot);

    const { files } = await describeDamage(cell.layout, snapshot.filePath);

    expect(files.map(({ path }) => path)).toEqual(['exports/one', 'exports/two', NAMES[0], APP]);
  });

  it('is refused from elsewhere if its list or its page hashes are untrue', async () => {
    const { cell, snapshot } = await taken();
    const manifest = join(snapshot.filePath, 'manifest.json');
    const original = readFileSync(manifest);
    const store = (content, extension) => storeFile(snapshot.filePath, content, extension);
    const forgeries = [
      (parts) =>
        (parts.find((it) => it.borrowed).borrowed = store(
          gzipSync('0 9 644 /../out\0'),
          'list.gz',
        )),
      (parts) =>
        (parts.find((it) => it.database).database.baseHashes = [store(Buffer.alloc(20), 'pages')]),
      (parts) => delete parts.find((it) => it.database).database.log,
    ];
    for (const forge of forgeries) {
      writeFileSync(manifest, original);
      const { artifacts } = manifestOf(snapshot);
      forge(artifacts.parts);
      rewriteManifest(snapshot, { artifacts });
      expect((await cell.verify(snapshot, { deep: true })).problems).toMatchObject([
        { code: 'ARCHIVE_INVALID' },
      ]);
    }
  });
});
