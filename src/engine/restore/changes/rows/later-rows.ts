import type { Database } from 'better-sqlite3';
import type { RowidRange } from '../../../base/sqlite/changed-ranges.js';
import { quoteName } from '../../../base/sqlite/schema.js';
import { columnList, keyEquals, ROWID, type TablePair } from '../../../base/sqlite/table-pair.js';
import type { TablePlan } from './table-plan.js';

// The differences that are to be taken back are held as a list for each table, `l` in the SQL. It
// has the later state of each row that differs, or only its key if that state lacks it. The earlier
// state is the database attached as `saved`.

export const LATER_PREFIX = 'relay_ops_later ';
export const PRESENT = '"(present)"';
/** This stands for true in that column where a restore's triggers updated the row. */
export const TRIGGERED = 2;

/** The list may lie in any attached database, so its name has no schema. */
export const laterList = (table: string) => quoteName(LATER_PREFIX + table);

/** The columns of a copy of the table's rows, in which the rowid is an ordinary column. */
export function columnsWithRowid({ hasOwnRowid, key, otherColumns }: TablePair): string[] {
  return hasOwnRowid || key[0] === ROWID ? [ROWID, ...otherColumns] : otherColumns;
}

/** The condition that the row `sought` has the key of the row `given`. */
export function sameKey({ key }: TablePair, sought: string, given: string): string {
  return key.map((name) => keyEquals(sought, name, `${given}.${quoteName(name)}`)).join(' AND ');
}

/**
 * Makes an empty table with some of the columns of `table`, and its key. It is made by a query,
 * since that keeps each column's affinity and drops its constraints.
 * @param own Further columns, which come first.
 */
export function createCopy(
  db: Database,
  table: TablePair,
  {
    schema,
    name,
    own,
    columns,
  }: Record<'schema' | 'name', string> & Record<'own' | 'columns', string[]>,
): void {
  const list = [
    ...own.map((column) => `NULL AS ${column}`),
    ...columns.map((column) => `o.${quoteName(column)} AS ${quoteName(column)}`),
  ];
  db.exec(`
    CREATE TABLE ${schema}.${quoteName(name)} AS SELECT ${list.join(', ')} FROM ${table.other} WHERE false;
    CREATE UNIQUE INDEX ${schema}.${quoteName(`${name} key`)}
      ON ${quoteName(name)} (${table.key.map(quoteName).join(', ')})`);
}

export function createLaterList(db: Database, schema: string, table: TablePair): void {
  const name = LATER_PREFIX + table.name;
  createCopy(db, table, { schema, name, own: [PRESENT], columns: columnsWithRowid(table) });
}

/**
 * Lists rows as the main database has them.
 * @param keys A table with the key's columns.
 */
export function addLaterRows(db: Database, table: TablePair, keys: string): void {
  const list = laterList(table.name);
  db.exec(`
    INSERT OR IGNORE INTO ${list} SELECT true, ${columnList('o', columnsWithRowid(table))}
      FROM ${keys} AS k CROSS JOIN ${table.other} ON ${sameKey(table, 'o', 'k')};
    INSERT OR IGNORE INTO ${list} (${PRESENT}, ${table.key.map(quoteName).join(', ')})
      SELECT false, ${columnList('k', table.key)} FROM ${keys} AS k`);
}

/**
 * Lists, in `saved`, all rows in which the main database differs from it. False if there are none.
 * @param ranges If given, no row outside them differs.
 * @param ids If given, only the rows with these values of `id` are listed.
 */
export function listDifferences(
  db: Database,
  table: TablePair,
  ranges?: RowidRange[],
  ids?: string[],
): boolean {
  if (ranges?.length === 0) return false;
  db.exec(`DROP TABLE IF EXISTS temp.differing; DROP TABLE IF EXISTS temp.ranges;
    CREATE TABLE temp.ranges (low, high)`);
  const addRange = db.prepare('INSERT INTO temp.ranges VALUES (?, ?)');
  for (const range of ranges ?? []) addRange.run(range);
  const isInRange = (alias: 's' | 'o') =>
    `${alias}.${ROWID} IN (SELECT ${alias}.${ROWID} FROM temp.ranges AS r
      CROSS JOIN ${alias === 's' ? table.saved : table.other} ON ${alias}.${ROWID} BETWEEN r.low AND r.high)`;
  db.exec(`CREATE TABLE temp.differing AS
    WITH d ("(change)", ${table.key.map(quoteName).join(', ')})
    AS (${ranges ? table.changesAmong(isInRange) : table.changes}) SELECT * FROM d`);
  if (ids)
    db.prepare('DELETE FROM temp.differing WHERE id NOT IN (SELECT value FROM json_each(?))').run(
      JSON.stringify(ids),
    );
  if (!db.prepare('SELECT 1 FROM temp.differing').get()) return false;
  createLaterList(db, 'saved', table);
  addLaterRows(db, table, 'temp.differing');
  return true;
}

/**
 * Copies the rows that a restore has just written, as lists in `record`. That is a connection of its
 * own, because it must be durable before the restore commits.
 */
export function copyWrittenRows(db: Database, plan: TablePlan, record: Database): void {
  const { table, rows } = plan;
  const list = laterList(table.name);
  const copy = (columns: string[], query: string) => {
    const names = [PRESENT, ...columns.map(quoteName)];
    const insert = record.prepare(
      `INSERT INTO ${list} (${names.join(', ')}) VALUES (${names.map(() => '?').join(', ')})`,
    );
    for (const row of db.prepare<[], unknown[]>(query).raw().safeIntegers().iterate())
      insert.run(row);
  };
  const columns = columnsWithRowid(table);
  record.exec(
    `CREATE TABLE IF NOT EXISTS ${list} (${PRESENT}, ${columns.map(quoteName).join(', ')})`,
  );
  copy(
    columns,
    `SELECT ${plan.isTriggered ? TRIGGERED : true}, ${columnList('o', columns)} FROM ${rows} CROSS JOIN ${table.other} ON ${plan.names('o')}
     WHERE p.change <> 'removed'`,
  );
  copy(table.key, `SELECT false, ${plan.keyValues} FROM ${rows} WHERE p.change = 'removed'`);
}
