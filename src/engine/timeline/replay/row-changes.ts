import { closeSync, constants, copyFileSync, ftruncateSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { codeOf } from '../../base/errors.js';
import { readAt, writeAll } from '../../base/io/blocks.js';
import { makeDirectory, removeTree } from '../../base/io/durable.js';
import { withDatabase } from '../../base/sqlite/database-file.js';
import {
  cellOffsets,
  FILE_HEADER_BYTES,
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
// it changed. Tables without a rowid are not counted, nor is a change that only a row's overflow shows.

const SCHEMA_COOKIE = 40;
const TABLE_ROOTS = `SELECT name, rootpage FROM sqlite_schema
  WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'relay_ops_*'`;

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
  private roots = new Map<string, number>();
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
    for (const root of this.roots.values()) this.walk(this.after, [root], () => true);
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

  private compare(oldRoot: number | undefined, newRoot: number | undefined, touched: Set<number>) {
    const isTouched = (number: number) => touched.has(number);
    const old = this.walk(this.before, oldRoot ? [oldRoot] : [], isTouched);
    const now = this.walk(this.after, newRoot ? [newRoot] : [], isTouched);
    // A subtree that both sides have, and in which no page changed, holds the same rows.
    const only = (ends: Set<number>, others: Set<number>) =>
      [...ends].filter((number) => isTouched(number) || !others.has(number));
    const rows = new Map(this.rowsUnder(this.before, only(old, now)));
    let [added, changed] = [0, 0];
    for (const [rowid, checksum] of this.rowsUnder(this.after, only(now, old))) {
      if (!rows.has(rowid)) added++;
      else if (rows.get(rowid) !== checksum) changed++;
      rows.delete(rowid);
    }
    return { added, deleted: rows.size, changed };
  }

  /** Goes down from `starts` through the interior pages that it `enters`, and gives the pages where it ends. */
  private walk(fd: number, starts: number[], enters: (number: number) => boolean) {
    const [reached, ends] = [new Set(starts), new Set<number>()];
    for (const number of reached) {
      const page = enters(number) ? this.read(fd, number) : undefined;
      if (page?.[0] !== TABLE_INTERIOR) {
        ends.add(number);
        continue;
      }
      for (const at of [8, ...cellOffsets(page, 12)]) {
        const child = page.readUInt32BE(at);
        reached.add(child);
        if (fd === this.after) this.parents.set(child, number);
      }
    }
    return ends;
  }

  private *rowsUnder(fd: number, starts: number[]): Generator<[rowid: string, checksum: number]> {
    for (const number of this.walk(fd, starts, () => true)) {
      const page = this.read(fd, number);
      if (page[0] !== TABLE_LEAF) continue;
      for (const cell of cellOffsets(page, 8)) {
        const size = varint(page, cell);
        const start = varint(page, size.end).end;
        const end = start + localBytes(this.pageSize, size.value, TABLE_LEAF);
        yield [
          page.toString('latin1', size.end, start),
          crc32(page.subarray(start, end), size.value >>> 0),
        ];
      }
    }
  }

  private readRoots(): void {
    const header = readAt(this.after, Buffer.alloc(FILE_HEADER_BYTES), 0);
    if (header.readUInt32BE(SCHEMA_COOKIE) === this.schemaCookie) return;
    this.schemaCookie = header.readUInt32BE(SCHEMA_COOKIE);
    try {
      const list = withDatabase(this.afterPath, (db) =>
        db.prepare<[], [string, number]>(TABLE_ROOTS).raw().all(),
      );
      this.roots = new Map(list);
    } catch (error) {
      // The timeline records a damaged database faithfully, and its other moments still matter.
      if (!codeOf(error)?.startsWith('SQLITE_')) throw error;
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
