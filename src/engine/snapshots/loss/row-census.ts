import { rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import type { Database } from 'better-sqlite3';
import { z } from 'zod';
import type { CellLayout } from '../../base/cell-layout.js';
import { codeOf, ignoring } from '../../base/errors.js';
import { sha256Hex } from '../../base/io/blocks.js';
import { listDirectory, makeDirectory } from '../../base/io/durable.js';
import { readJsonIfValid } from '../../base/io/json-file.js';
import { withDatabase } from '../../base/sqlite/database-file.js';
import { quoteName, tableNames } from '../../base/sqlite/schema.js';
import { columnsOf, primaryKey } from '../../base/sqlite/table-pair.js';
import { type Drop, LEAST_GONE } from '../../policy/sudden-loss.js';
import { withDatabaseCopy } from '../format/extract-database.js';
import { databaseIdentity, type StoredSnapshot } from '../format/stored-snapshot.js';

const SAMPLE_SIZE = 1024;
/** Fewer keys than this say nothing of the rest. */
const LEAST_SAMPLE = 16;
/** Within this share of a table, an estimate may be mere chance, so the exact counts are believed. */
const SAMPLING_ERROR = 0.06;
const MAX_CACHED = 256;
const OWN_TABLES = /^(snapshots|relay_ops_.*)$/;

const tableSchema = z.object({
  name: z.string(),
  /** Null where only the application can read the table. */
  rows: z.number().nullable(),
  /** The primary key's columns. Without one, rows are only counted. */
  key: z.string(),
  /** The lowest hashes of its keys, in order. Two censuses so sample the same rows, and hold no data. */
  sample: z.array(z.number()),
});
type Table = z.infer<typeof tableSchema>;
export type Census = Table[];

/** What each table of a snapshot's database holds. It is taken once for each database, and cached. */
export async function censusOf(cell: CellLayout, snapshot: StoredSnapshot): Promise<Census> {
  const cache = join(cell.state, 'census');
  const file = join(cache, `${sha256Hex(databaseIdentity(snapshot) ?? snapshot.folder)}.json`);
  const cached = await readJsonIfValid(file, z.array(tableSchema));
  if (cached) {
    await utimes(file, new Date(), new Date()).catch(ignoring('ENOENT'));
    return cached;
  }
  const census = await withDatabaseCopy(snapshot, cell, (path) => withDatabase(path, takeCensus));
  await makeDirectory(cache, 0o700);
  await trim(cache);
  await writeFile(file, JSON.stringify(census), { mode: 0o600 });
  return census;
}

async function trim(cache: string): Promise<void> {
  const files = (await listDirectory(cache)).map((name) => join(cache, name));
  if (files.length < MAX_CACHED) return;
  const used = await Promise.all(
    files.map(async (file) => ({ file, at: (await stat(file)).mtimeMs })),
  );
  for (const { file } of used.sort((a, b) => b.at - a.at).slice(MAX_CACHED / 2)) await rm(file);
}

function takeCensus(db: Database): Census {
  // Each table is read once and in order, so a cache would only cost memory.
  db.pragma('cache_size = -1000');
  return tableNames(db)
    .filter((name) => !OWN_TABLES.test(name))
    .map((name) => {
      try {
        return countTable(db, name);
      } catch (error) {
        // The table needs a collation or a function of the application's.
        if (!codeOf(error)?.startsWith('SQLITE_ERROR')) throw error;
        return { name, rows: null, key: '', sample: [] };
      }
    });
}

function countTable(db: Database, name: string): Table {
  const table = quoteName(name);
  const rows = db.prepare<[], number>(`SELECT count(*) FROM ${table}`).pluck().get() ?? 0;
  const columns = primaryKey(columnsOf(db, 'main', name));
  if (columns.length === 0) return { name, rows, key: '', sample: [] };

  const keyText = columns.map((column) => `quote(${quoteName(column)})`).join(` || ',' || `);
  // Twice as many hashes as are needed are expected below this, so the rest need not be held.
  const limit = (2 ** 32 * 2 * SAMPLE_SIZE) / rows;
  const low: number[] = [];
  for (const key of db.prepare<[], string>(`SELECT ${keyText} FROM ${table}`).pluck().iterate()) {
    const hash = scatter(crc32(key));
    if (hash < limit) low.push(hash);
  }
  const sample = low.sort((a, b) => a - b).slice(0, SAMPLE_SIZE);
  return { name, rows, key: columns.join(), sample };
}

/** A CRC is linear, so without this, consecutive keys would not be sampled evenly. */
function scatter(hash: number): number {
  const mixed = Math.imul(hash ^ (hash >>> 16), 0x45d9f3b);
  return Math.imul(mixed ^ (mixed >>> 16), 0x45d9f3b) >>> 0;
}

/** The rows that went, by table. A table that is gone may have been renamed to one that is new. */
export function rowDrops(before: Census, after: Census): Drop[] {
  const added = after.filter(({ name }) => !before.some((table) => table.name === name));
  return before.flatMap((table): Drop[] => {
    const { name, rows: total } = table;
    if (total === null || total < LEAST_GONE.rows) return [];
    const same = after.find((other) => other.name === name);
    const heirs = same ? [same] : added.filter(({ key }) => key === table.key);
    const gone = Math.min(total, ...heirs.map((heir) => rowsGone(table, total, heir)));
    return gone > 0 ? [{ kind: 'rows', name, gone, total }] : [];
  });
}

/** New rows must not hide the loss of old ones, so the keys are compared as well as the counts. */
function rowsGone(before: Table, total: number, after: Table): number {
  const fewer = Math.max(total - (after.rows ?? total), 0);
  if (before.key !== after.key) return fewer;
  const reach = after.sample.length === after.rows ? Infinity : (after.sample.at(-1) ?? 0);
  const sample = before.sample.filter((hash) => hash <= reach);
  if (sample.length < LEAST_SAMPLE) return fewer;
  const left = new Set(after.sample);
  const missing = sample.filter((hash) => !left.has(hash)).length;
  if (sample.length === total) return missing;
  const estimate = Math.round((total * missing) / sample.length);
  return estimate > fewer + SAMPLING_ERROR * total ? estimate : fewer || estimate;
}
