import { rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import type { Database } from 'better-sqlite3';
import { z } from 'zod';
import { AUTH_DATABASE_FILE, type CellLayout } from '../../base/cell-layout.js';
import { codeOf, ignoring } from '../../base/errors.js';
import { sha256Hex } from '../../base/io/blocks.js';
import { listDirectory, makeDirectory } from '../../base/io/durable.js';
import { readJsonIfValid } from '../../base/io/json-file.js';
import { Progress } from '../../base/progress.js';
import { isCorruption, withDatabase } from '../../base/sqlite/database-file.js';
import { quoteName, tableNames } from '../../base/sqlite/schema.js';
import { withScratchDatabase } from '../../base/sqlite/scratch-database.js';
import { columnsOf, primaryKey } from '../../base/sqlite/table-pair.js';
import { type Drop, LEAST_GONE } from '../../policy/sudden-loss.js';
import type { Entry } from '../../base/archive/entry.js';
import { extractAuthDatabase, extractDatabase } from '../format/extract-database.js';
import { writeEntries } from '../format/extract-tree.js';
import { databaseIdentity, type StoredSnapshot } from '../format/stored-snapshot.js';

const SAMPLE_SIZE = 1024;
/** Fewer keys than this say nothing of the rest. */
const LEAST_SAMPLE = 16;
/** Within this share of a table, an estimate may be mere chance, so the exact counts are believed. */
const SAMPLING_ERROR = 0.06;
/** The values of so many of the sampled rows are compared. */
const VALUES_SAMPLED = 128;
/** A longer value goes by its length, which SQLite knows without reading it. */
const MAX_VALUE_BYTES = 1000;
/** One statement rightly gives many rows the same time. */
const TIME_COLUMN = /(_at|At|[tT]ime|[tT]imestamp|[mM]odified)$/;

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
  /** By column, short hashes of the values in the sample's first rows. */
  values: z.array(z.object({ column: z.string(), hashes: z.array(z.number()) })),
});
type Table = z.infer<typeof tableSchema>;
export type Census = Table[];

/** What each table of a snapshot's `relay.db` holds. */
export function censusOf(cell: CellLayout, snapshot: StoredSnapshot): Promise<Census> {
  return cachedCensus(cell, databaseIdentity(snapshot) ?? snapshot.folder, (path) =>
    extractDatabase(snapshot, path),
  );
}

/** It is empty if the snapshot has no login database. */
export async function censusOfLogins(cell: CellLayout, snapshot: StoredSnapshot): Promise<Census> {
  if (!snapshot.auth) return [];
  const identity = `logins:${snapshot.auth.sha256 ?? snapshot.folder}`;
  return cachedCensus(cell, identity, (path) => extractAuthDatabase(snapshot, path)).catch(
    emptyIfNoDatabase,
  );
}

/** The census of an application's database, which lies in the stored file `part`. */
export function censusOfFile(
  cell: CellLayout,
  snapshot: StoredSnapshot,
  part: string,
  entry: Entry,
): Promise<Census> {
  const write = (destination: string) =>
    writeEntries(
      snapshot,
      [{ part, entry: { ...entry, mode: 0o600 }, destination }],
      new Progress(),
    );
  return cachedCensus(cell, `file:${entry.sha256}`, write).catch(emptyIfNoDatabase);
}

function emptyIfNoDatabase(error: unknown): Census {
  if (isCorruption(error)) return [];
  throw error;
}

/** A census is taken once for each `identity`, of the copy that `write` makes. */
async function cachedCensus(
  cell: CellLayout,
  identity: string,
  write: (path: string) => Promise<void>,
): Promise<Census> {
  const cache = join(cell.state, 'census');
  const file = join(cache, `${sha256Hex(identity)}.json`);
  const cached = await readJsonIfValid(file, z.array(tableSchema));
  if (cached) {
    await utimes(file, new Date(), new Date()).catch(ignoring('ENOENT'));
    return cached;
  }
  const census = await withScratchDatabase(cell, async (path) => {
    await write(path);
    return withDatabase(path, takeCensus);
  });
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
        return { name, rows: null, key: '', sample: [], values: [] };
      }
    });
}

function countTable(db: Database, name: string): Table {
  const table = quoteName(name);
  const rows = db.prepare<[], number>(`SELECT count(*) FROM ${table}`).pluck().get() ?? 0;
  const columns = primaryKey(columnsOf(db, 'main', name));
  if (columns.length === 0) return { name, rows, key: '', sample: [], values: [] };

  const keyText = columns.map((column) => `quote(${quoteName(column)})`).join(` || ',' || `);
  // Twice as many hashes as are needed are expected below this, so the rest need not be held.
  const limit = (2 ** 32 * 2 * SAMPLE_SIZE) / rows;
  const low: { hash: number; key: string }[] = [];
  for (const key of db.prepare<[], string>(`SELECT ${keyText} FROM ${table}`).pluck().iterate()) {
    const hash = scatter(crc32(key));
    if (hash < limit) low.push({ hash, key });
  }
  const sample = low.sort((a, b) => a.hash - b.hash).slice(0, SAMPLE_SIZE);
  const keys =
    rows < LEAST_GONE.values / 2 ? [] : sample.slice(0, VALUES_SAMPLED).map(({ key }) => key);
  const values = sampleValues(db, name, columns, keys);
  return { name, rows, key: columns.join(), sample: sample.map(({ hash }) => hash), values };
}

/** @param keys Each is a list of SQL literals, as `quote` made them. */
function sampleValues(db: Database, table: string, key: string[], keys: string[]): Table['values'] {
  const columns = columnsOf(db, 'main', table)
    .map(({ name }) => name)
    .filter((name) => !key.includes(name) && !TIME_COLUMN.test(name));
  if (columns.length === 0 || keys.length === 0) return [];
  const texts = columns
    .map(quoteName)
    .map(
      (name) =>
        `iif(octet_length(${name}) > ${MAX_VALUE_BYTES}, 'long ' || octet_length(${name}), quote(${name}))`,
    );
  const select = `SELECT ${texts.join(', ')} FROM ${quoteName(table)} WHERE (${key.map(quoteName).join(', ')})`;
  const rows = keys.map((values) =>
    db.prepare<[], string[]>(`${select} = (${values})`).raw().get(),
  );
  return columns.map((column, index) => ({
    column,
    hashes: rows.map((row) => crc32(row?.[index] ?? '') & 0xffff),
  }));
}

/** A CRC is linear, so without this, consecutive keys would not be sampled evenly. */
function scatter(hash: number): number {
  const mixed = Math.imul(hash ^ (hash >>> 16), 0x45d9f3b);
  return Math.imul(mixed ^ (mixed >>> 16), 0x45d9f3b) >>> 0;
}

/** The rows that went, by table. A table that is gone may have been renamed to one that is new. */
export function rowDrops(before: Census, after: Census, leastRows = LEAST_GONE.rows): Drop[] {
  const added = after.filter(({ name }) => !before.some((table) => table.name === name));
  return before.flatMap((table): Drop[] => {
    const { name, rows: total } = table;
    if (total === null || total < leastRows) return [];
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

/**
 * The rows in which a value of their own gave way to one that many now share, as after an `UPDATE` without
 * a `WHERE`. Edits give each row another value, and a change of status replaces a value that was shared already.
 */
export function valueDrops(before: Census, after: Census): Drop[] {
  return before.flatMap((table): Drop[] => {
    const { name, rows: total, key } = table;
    const later = after.find((other) => other.name === name && other.key === key);
    if (!later || total === null || total < LEAST_GONE.values) return [];
    const gone = Math.round(
      total * Math.max(0, ...table.values.map((values) => shareOverwritten(table, values, later))),
    );
    return gone > 0 ? [{ kind: 'values', name, gone, total }] : [];
  });
}

function shareOverwritten(
  before: Table,
  { column, hashes }: Table['values'][number],
  after: Table,
): number {
  const later = after.values.find((values) => values.column === column)?.hashes ?? [];
  const now = new Map(later.map((hash, row) => [after.sample[row], hash]));
  const pairs = hashes
    .map((was, row) => ({ was, is: now.get(before.sample[row]) }))
    .filter(({ is }) => is !== undefined);
  const counts = new Map<number | undefined, number>();
  for (const { was, is } of pairs)
    if (is !== was && hashes.indexOf(was) === hashes.lastIndexOf(was))
      counts.set(is, (counts.get(is) ?? 0) + 1);
  const most = Math.max(0, ...counts.values());
  return most < LEAST_SAMPLE ? 0 : most / pairs.length;
}

const rowsIn = (census: Census) => census.reduce((sum, { rows }) => sum + (rows ?? 0), 0);

/** An application's database counts as a whole, since a table of it may be a queue or a cache. */
export function databaseDrop(path: string, before: Census, after: Census): Drop {
  const total = rowsIn(before);
  const drops = total < LEAST_GONE.rows ? [] : rowDrops(before, after, 1);
  return {
    kind: 'database',
    name: path,
    gone: drops.reduce((sum, { gone }) => sum + gone, 0),
    total,
  };
}

/** Logins are few, so they count only when none is left. Sessions expire by themselves. */
export function loginDrop(before: Census, after: Census): Drop {
  const logins = (census: Census) =>
    rowsIn(census.filter(({ name }) => !/session|verification|migration/i.test(name)));
  const total = logins(before);
  return {
    kind: 'database',
    name: AUTH_DATABASE_FILE,
    gone: logins(after) === 0 ? total : 0,
    total,
  };
}
