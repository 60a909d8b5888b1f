import { closeSync, constants, copyFileSync, ftruncateSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { readAt, writeAll } from '../../base/io/blocks.js';
import { makeDirectory, removeTree } from '../../base/io/durable.js';
import { isSqliteError, withDatabase } from '../../base/sqlite/database-file.js';
import {
  cellOffsets,
  FILE_HEADER_BYTES,
  INDEX_INTERIOR,
  INDEX_LEAF,
  leadingValues,
  localBytes,
  TABLE_INTERIOR,
  TABLE_LEAF,
  varint,
} from '../../base/sqlite/page-format.js';
import type { TableChange } from '../../policy/moments.js';
import { extractDatabase } from '../../snapshots/format/extract-database.js';
import { openSnapshot } from '../../snapshots/format/stored-snapshot.js';
import { applyPages, type PageStore } from '../segment/page-changes.js';
import { parseRecord, parseStart, readRecords } from '../segment/reader.js';
import { momentSchema } from '../segment/records.js';
import type { ChainFiles } from './replay.js';

// A chain records pages, and people think in rows. Asking SQLite after each of a day's moments would
// read the whole database each time. So two copies are kept, one moment apart, and their tables'
// b-trees are compared only along the paths that lead to a changed page. A moment then costs what
// it changed. A change that only a row's overflow shows is not counted.

const SCHEMA_COOKIE = 40;
const TABLES = `SELECT name, rootpage AS root,
    iif((SELECT wr FROM pragma_table_list(s.name) WHERE schema = 'main'),
      (SELECT count(*) FROM pragma_table_info(s.name) WHERE pk), 0) AS keyColumns
  FROM sqlite_schema AS s
  WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'relay_ops_*'`;

interface Table {
  name: string;
  root: number;
  /** A table without a rowid is stored as an index, whose records begin with so many columns of key. */
  keyColumns: number;
}

/**
 * Tells what each moment of a chain did to rows. Moments that changed none are left out.
 * @param scratch A new folder, which gets two copies of the database and is then removed.
 */
export async function readRowChanges(
  chain: ChainFiles,
  scratch: string,
): Promise<[at: number, tables: TableChange[]][]> {
  let copies: TwoCopies | undefined;
  try {
    await makeDirectory(scratch, 0o700);
    const [before, after] = [join(scratch, 'before.db'), join(scratch, 'after.db')];
    await extractDatabase(await openSnapshot(chain.baseFolder), after);
    copyFileSync(after, before, constants.COPYFILE_FICLONE);
    const moments: [number, TableChange[]][] = [];
    for (const record of readRecords(chain.segmentFile, chain.durableBytes)) {
      if (record.kind === 'start')
        copies = new TwoCopies(before, after, parseStart(record).pageSize);
      if (copies && record.kind === 'pages') applyPages(record.payload(), copies);
      const tables = record.kind === 'moment' ? copies?.endMoment() : undefined;
      if (tables?.length) moments.push([parseRecord(record, momentSchema).at, tables]);
    }
    return moments;
  } finally {
    copies?.close();
    await removeTree(scratch);
  }
}

class TwoCopies implements PageStore {
  private readonly before: number;
  private readonly after: number;
  private readonly changed = new Set<number>();
  /** The page above each of a table's pages. One that is out of date only costs a further look. */
  private readonly parents = new Map<number, number>();
  private roots = new Map<string, Table>();
  private schemaCookie?: number;
  private pageCount = 0;
  private open?: { number: number; page: Buffer };

  constructor(
    beforePath: string,
    private readonly afterPath: string,
    private readonly pageSize: number,
  ) {
    [this.before, this.after] = [openSync(beforePath, 'r+'), openSync(afterPath, 'r+')];
    this.readRoots();
    for (const { root } of this.roots.values()) this.walk(this.after, [root], () => true);
  }

  resize(pageCount: number): void {
    this.flush();
    if (pageCount !== this.pageCount) ftruncateSync(this.after, pageCount * this.pageSize);
    this.pageCount = pageCount;
  }

  page(number: number): Buffer {
    this.flush();
    this.changed.add(number);
    this.open = { number, page: this.read(this.after, number) };
    return this.open.page;
  }

  /** Compares the copies, and then brings the earlier one up to date. */
  endMoment(): TableChange[] {
    this.flush();
    const touched = new Set(this.changed);
    for (const number of touched) touched.add(this.parents.get(number) ?? number);
    const oldRoots = this.roots;
    this.readRoots();
    const tables = [...new Set([...oldRoots.keys(), ...this.roots.keys()])]
      .map((name) => ({ name, ...this.compare(oldRoots.get(name), this.roots.get(name), touched) }))
      .filter(({ added, deleted, changed }) => added + deleted + changed > 0);
    for (const number of this.changed)
      writeAll(this.before, this.read(this.after, number), (number - 1) * this.pageSize);
    this.changed.clear();
    return tables;
  }

  close(): void {
    for (const fd of [this.before, this.after]) closeSync(fd);
  }

  private compare(oldTable: Table | undefined, newTable: Table | undefined, touched: Set<number>) {
    const isTouched = (number: number) => touched.has(number);
    const old = this.walk(this.before, oldTable ? [oldTable.root] : [], isTouched);
    const now = this.walk(this.after, newTable ? [newTable.root] : [], isTouched);
    // A subtree that both sides have, and in which no page changed, holds the same rows.
    const rowsOnlyIn = (
      fd: number,
      { entered, ends }: typeof old,
      other: typeof old,
      table?: Table,
    ) => {
      const own = [...ends].filter((number) => isTouched(number) || !other.ends.has(number));
      const below = this.walk(fd, own, () => true);
      return this.rowsIn(fd, [...entered, ...below.entered, ...below.ends], table?.keyColumns ?? 0);
    };

    const rows = new Map(rowsOnlyIn(this.before, old, now, oldTable));
    let [added, changed] = [0, 0];
    for (const [key, checksum] of rowsOnlyIn(this.after, now, old, newTable)) {
      if (!rows.has(key)) added++;
      else if (rows.get(key) !== checksum) changed++;
      rows.delete(key);
    }
    return { added, deleted: rows.size, changed };
  }

  /** Goes down from `starts` through the interior pages that it `enters`, and gives those and the pages where it ends. */
  private walk(fd: number, starts: number[], enters: (number: number) => boolean) {
    const [reached, ends] = [new Set(starts), new Set<number>()];
    const entered: number[] = [];
    for (const number of reached) {
      const page = enters(number) ? this.read(fd, number) : undefined;
      if (!page || (page[0] !== TABLE_INTERIOR && page[0] !== INDEX_INTERIOR)) {
        ends.add(number);
        continue;
      }
      entered.push(number);
      for (const at of [8, ...cellOffsets(page, 12)]) {
        const child = page.readUInt32BE(at);
        reached.add(child);
        if (fd === this.after) this.parents.set(child, number);
      }
    }
    return { entered, ends };
  }

  /** A table without a rowid has rows in its interior pages too, each after the number of a child. */
  private *rowsIn(
    fd: number,
    pages: number[],
    keyColumns: number,
  ): Generator<[key: string, checksum: number]> {
    for (const number of pages) {
      const page = this.read(fd, number);
      const type = page.readUInt8(0);
      if (![TABLE_LEAF, INDEX_LEAF, INDEX_INTERIOR].includes(type)) continue;
      const childBytes = type === INDEX_INTERIOR ? 4 : 0;
      for (const cell of cellOffsets(page, 8 + childBytes)) {
        const size = varint(page, cell + childBytes);
        const start = type === TABLE_LEAF ? varint(page, size.end).end : size.end;
        const record = page.subarray(start, start + localBytes(this.pageSize, size.value, type));
        yield [
          type === TABLE_LEAF
            ? page.toString('latin1', size.end, start)
            : leadingValues(record, keyColumns),
          crc32(record, size.value >>> 0),
        ];
      }
    }
  }

  private readRoots(): void {
    const header = readAt(this.after, Buffer.alloc(FILE_HEADER_BYTES), 0);
    if (header.readUInt32BE(SCHEMA_COOKIE) === this.schemaCookie) return;
    this.schemaCookie = header.readUInt32BE(SCHEMA_COOKIE);
    try {
      const list = withDatabase(this.afterPath, (db) => db.prepare<[], Table>(TABLES).all());
      this.roots = new Map(list.map((table) => [table.name, table]));
    } catch (error) {
      // The timeline records a damaged database faithfully, and its other moments still matter.
      if (!isSqliteError(error)) throw error;
    }
  }

  private read(fd: number, number: number): Buffer {
    const page = Buffer.alloc(this.pageSize);
    if (number > 0) readAt(fd, page, (number - 1) * this.pageSize);
    return page;
  }

  private flush(): void {
    if (this.open) writeAll(this.after, this.open.page, (this.open.number - 1) * this.pageSize);
    this.open = undefined;
  }
}
