import { fstatSync } from 'node:fs';
import type { Database } from 'better-sqlite3';
import { messageOf } from '../errors.js';
import { readAt, withFile, writeAll } from '../io/blocks.js';
import { isSqliteError, withDatabase } from './database-file.js';
import { checkIntegrity } from './integrity.js';
import {
  FILE_HEADER_BYTES,
  INDEX_INTERIOR,
  localBytes,
  TABLE_INTERIOR,
  TABLE_LEAF,
  varint,
} from './page-format.js';
import { quoteName } from './schema.js';

/** These are offsets in the file's header. */
const [PAGE_SIZE, RESERVED_BYTES, FIRST_TRUNK] = [16, 20, 32];

/**
 * Rids a database that is in use of its deleted data, in one transaction that changes no row.
 * @returns Why that could not be done, if so.
 */
export function vacuumDatabase(path: string): string | undefined {
  try {
    return withDatabase(path, (db) => {
      const table = renumberedTable(db);
      if (table !== undefined) return `VACUUM would renumber the rows of ${table}`;
      db.exec(
        'PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; VACUUM',
      );
      db.exec('PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)');
      return undefined;
    });
  } catch (error) {
    if (!isSqliteError(error)) throw error;
    return messageOf(error);
  }
}

/** `VACUUM` closes the gaps between the rowids of a table that has neither a key nor an index. */
function renumberedTable(db: Database): string | undefined {
  const UNKEYED = `SELECT name FROM pragma_table_list AS t
    WHERE schema = 'main' AND type IN ('table', 'shadow') AND name NOT GLOB 'sqlite_*'
      AND NOT EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE pk)
      AND NOT EXISTS (SELECT 1 FROM pragma_index_list(t.name))`;
  const hasGaps = (table: string) =>
    db
      .prepare(`SELECT min(_rowid_) <> 1 OR max(_rowid_) <> count(*) FROM ${quoteName(table)}`)
      .pluck()
      .get() === 1;
  return db.prepare<[], string>(UNKEYED).pluck().all().find(hasGaps);
}

/**
 * Zeroes every byte that a database does not use: free pages, and the room that deleted rows left
 * inside pages. Unlike `VACUUM`, it needs none of the application's functions and collations.
 * A database that is damaged, or whose pages an extension seals, is left as it is.
 * @param path A copy that has no log, and that nobody has open.
 * @returns Whether it was scrubbed.
 */
export function scrubDatabase(path: string): boolean {
  if (checkIntegrity(path, 'quick').problems.length > 0) return false;
  const roots = withDatabase(path, (db) =>
    db.prepare<[], number>('SELECT rootpage FROM sqlite_schema WHERE rootpage > 0').pluck().all(),
  );
  return withFile(path, 'r+', (fd) => {
    const header = readAt(fd, Buffer.alloc(FILE_HEADER_BYTES), 0);
    if (header[RESERVED_BYTES] !== 0) return false;
    const sizeField = header.readUInt16BE(PAGE_SIZE);
    const scrubber = new Scrubber(fd, sizeField === 1 ? 65536 : sizeField);
    scrubber.freeList(header.readUInt32BE(FIRST_TRUNK));
    for (const root of [1, ...roots]) scrubber.tree(root);
    return true;
  });
}

/** Keeps the bytes from the first offset up to the second. */
type Keep = (start: number, end: number) => void;

class Scrubber {
  private pagesLeft: number;

  constructor(
    private readonly fd: number,
    private readonly pageSize: number,
  ) {
    this.pagesLeft = fstatSync(fd).size / pageSize;
  }

  freeList(trunk: number): void {
    while (trunk !== 0)
      trunk = this.rewrite(trunk, (page, keep) => {
        const end = 8 + 4 * page.readUInt32BE(4);
        keep(0, end);
        for (let at = 8; at < end; at += 4) this.rewrite(page.readUInt32BE(at), () => undefined);
        return page.readUInt32BE(0);
      });
  }

  tree(number: number): void {
    this.rewrite(number, (page, keep) => {
      const start = number === 1 ? FILE_HEADER_BYTES : 0;
      const type = page.readUInt8(start);
      const isInterior = type === INDEX_INTERIOR || type === TABLE_INTERIOR;
      const pointers = start + (isInterior ? 12 : 8);
      const end = pointers + 2 * page.readUInt16BE(start + 3);
      keep(0, end);
      for (let block = page.readUInt16BE(start + 1); block !== 0; block = page.readUInt16BE(block))
        keep(block, block + 4);
      for (let pointer = pointers; pointer < end; pointer += 2) {
        const cell = page.readUInt16BE(pointer);
        keep(cell, this.cellEnd(page, isInterior ? cell + 4 : cell, type));
        if (isInterior) this.tree(page.readUInt32BE(cell));
      }
      if (isInterior) this.tree(page.readUInt32BE(start + 8));
    });
  }

  /** It also scrubs the pages that the cell's payload overflows into. */
  private cellEnd(page: Buffer, start: number, type: number): number {
    const { value: payload, end } = varint(page, start);
    // Such a cell has only a rowid.
    if (type === TABLE_INTERIOR) return end;
    const content = type === TABLE_LEAF ? varint(page, end).end : end;
    const local = localBytes(this.pageSize, payload, type);
    if (local === payload) return content + payload;
    this.overflow(page.readUInt32BE(content + local), payload - local);
    return content + local + 4;
  }

  private overflow(number: number, bytes: number): void {
    for (let left = bytes; left > 0; left -= this.pageSize - 4)
      number = this.rewrite(number, (page, keep) => {
        keep(0, 4 + left);
        return page.readUInt32BE(0);
      });
  }

  /** Zeroes all of a page that `visit` does not keep. */
  private rewrite<T>(number: number, visit: (page: Buffer, keep: Keep) => T): T {
    if (--this.pagesLeft < 0) throw new Error('The database uses one of its pages twice');
    const position = (number - 1) * this.pageSize;
    const page = readAt(this.fd, Buffer.allocUnsafe(this.pageSize), position);
    const clean = Buffer.alloc(this.pageSize);
    const result = visit(page, (start, end) => page.copy(clean, start, start, end));
    if (!clean.equals(page)) writeAll(this.fd, clean, position);
    return result;
  }
}
