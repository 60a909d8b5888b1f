import type { Database } from 'better-sqlite3';
import { quoteName } from '../../../base/sqlite/schema.js';
import { columnList, ROWID, TablePair } from '../../../base/sqlite/table-pair.js';
import { type SqlValue, toRowKey } from '../../../base/sqlite/values.js';
import { isBookkeeping, nameColumnOf } from '../../../policy/records.js';
import { MAX_CONFLICTS, restoreRefused, type RowConflict } from '../conflicts.js';
import {
  columnsWithRowid,
  createCopy,
  laterList,
  PRESENT,
  sameKey,
  TRIGGERED,
} from './later-rows.js';

/** What is done to the live row. NULL means that it was considered, and stays as it is. */
export const CHANGE = '"(change)"';
/** Either 'asked' or 'along'. Such a row gets its missing parents back too. */
export const REASON = '"(reason)"';

/** This compares byte for byte, whatever the column's collation. */
const differ = (a: string, b: string, column: string) =>
  `${a}.${quoteName(column)} IS NOT ${b}.${quoteName(column)} COLLATE BINARY`;
export const differIn = (a: string, b: string, columns: string[]) =>
  `(${columns.map((column) => differ(a, b, column)).join(' OR ') || 'false'})`;

/**
 * The rows of one table as they are to be, `m` in the SQL. They are merged from three states: the
 * earlier `s`, the later `l` and the live `o`. To the code that writes rows, they are the saved side.
 */
export class MergedTable extends TablePair {
  readonly list: string;
  readonly columns = columnsWithRowid(this);

  constructor(
    private readonly connection: Database,
    name: string,
    private readonly conflicts: RowConflict[],
  ) {
    super(connection, name);
    if (this.otherColumns.length === 0) throw restoreRefused(`the table ${name} is gone`);
    if (this.hasOtherKey && this.savedColumns.length > 0)
      throw restoreRefused(`${name} has another key by now`);
    const copy = { schema: 'temp', name: `merged ${name}`, own: [CHANGE, REASON] };
    createCopy(connection, this, { ...copy, columns: this.columns });
    this.list = `temp.${quoteName(copy.name)}`;
  }

  /** For FROM: the earlier state, as `s`. */
  get earlier(): string {
    return super.saved;
  }

  override get saved(): string {
    return `${this.list} AS s`;
  }

  override get restoredValues(): [column: string, sql: string][] {
    return this.otherColumns.map((name) => [name, `s.${quoteName(name)}`]);
  }

  /** The values of `columns` for a row that comes back from the earlier state. */
  get earlierValues(): string {
    const rowid = this.columns[0] === ROWID ? [`s.${ROWID}`] : [];
    const values = new Map(super.restoredValues);
    return [...rowid, ...this.otherColumns.map((name) => values.get(name))].join(', ');
  }

  /** The condition that the live row `alias` is neither replaced nor removed. */
  isUnplanned(alias: string): string {
    return `NOT EXISTS (SELECT 1 FROM ${this.list} AS u WHERE ${sameKey(this, 'u', alias)} AND u.${CHANGE} IS NOT NULL)`;
  }

  /** Takes back each listed difference where the live value is still the later one. */
  merge(overwrite: boolean): void {
    const later = this.connection.prepare(`SELECT * FROM ${laterList(this.name)}`).columns();
    const known = this.otherColumns.filter((name) => later.some((it) => it.name === name));
    const compared = this.shared.filter((name) => known.includes(name));
    const telling = (names: string[]) => names.filter((name) => !isBookkeeping(this.name, name));
    const marker = quoteName(this.hasOwnRowid ? ROWID : (this.key[0] ?? ROWID));
    const was = this.savedColumns.length > 0 ? `s.${marker} IS NOT NULL` : 'false';
    const [became, is] = [`l.${PRESENT}`, `o.${marker} IS NOT NULL`];
    const edited = differIn('o', 'l', telling(known));
    // Triggers go on writing such a row, as with a count, so a later change is theirs and no conflict.
    const hasMovedOn = `${became} = ${TRIGGERED} AND (NOT ${was} OR NOT ${is} OR ${edited})`;
    const rows = (condition: string) =>
      `FROM ${laterList(this.name)} AS l
       LEFT JOIN ${this.earlier} ON ${sameKey(this, 's', 'l')}
       LEFT JOIN ${this.other} ON ${sameKey(this, 'o', 'l')} WHERE NOT (${hasMovedOn}) AND ${condition}`;
    const plan = (change: string, values: string, condition: string) =>
      this.connection.exec(
        `INSERT OR IGNORE INTO ${this.list} SELECT '${change}', NULL, ${values} ${rows(condition)}`,
      );
    const live = columnList('o', this.columns);

    // The row was created.
    const created = `NOT ${was} AND ${became} AND ${is}`;
    this.report('o', rows(`${created} AND ${edited}`), 'was edited since it was created');
    plan('removed', live, overwrite ? created : `${created} AND NOT ${edited}`);
    if (this.savedColumns.length === 0) return;

    // The row was deleted. Without a key, another row that has its rowid is no rival.
    const deleted = `${was} AND NOT ${became}`;
    const rival = `${is} AND ${differIn('o', 's', telling(this.shared))}`;
    plan(
      'added',
      this.earlierValues,
      `${deleted} AND (NOT ${is} OR (${rival} AND ${this.goesByRowid}))`,
    );
    if (!this.goesByRowid) {
      this.report('o', rows(`${deleted} AND ${rival}`), 'was created again, with other values');
      const values = this.columns.map(
        (name) => (this.shared.includes(name) ? 's' : 'o') + `.${quoteName(name)}`,
      );
      if (overwrite) plan('changed', values.join(', '), `${deleted} AND ${rival}`);
    }

    // The row was edited.
    const lost = `${was} AND ${became} AND NOT ${is} AND ${differIn('s', 'l', telling(compared))}`;
    this.report('s', rows(lost), 'was deleted since');
    if (overwrite) plan('added', this.earlierValues, lost);
    const stands = `${was} AND ${became} AND ${is}`;
    const clashes = (name: string) =>
      `(${differ('s', 'l', name)} AND ${differ('o', 'l', name)} AND ${differ('o', 's', name)})`;
    const clashing = rows(
      `${stands} AND (${telling(compared).map(clashes).join(' OR ') || 'false'})`,
    );
    if (this.connection.prepare(`SELECT 1 ${clashing}`).get())
      for (const name of telling(compared))
        this.report(
          'o',
          rows(`${stands} AND ${clashes(name)}`),
          `has had its ${name} changed again`,
          name,
        );
    const values = this.columns.map((name) => {
      const column = quoteName(name);
      if (!compared.includes(name)) return `o.${column}`;
      const stays = overwrite && !isBookkeeping(this.name, name) ? 'false' : differ('o', 'l', name);
      return `iif(${differ('s', 'l', name)} AND NOT (${stays}), s.${column}, o.${column})`;
    });
    plan('changed', values.join(', '), stands);
  }

  /** Drops the changes that have come to nothing. */
  dropUnchanged(): void {
    this.connection
      .exec(`DELETE FROM ${this.list} AS m WHERE ${CHANGE} IS NULL OR (${CHANGE} = 'changed' AND
      (SELECT NOT ${differIn('o', 'm', this.otherColumns)} FROM ${this.other} WHERE ${sameKey(this, 'o', 'm')}))`);
  }

  /**
   * Records a conflict for each row `alias` that the query finds. True if there is any.
   * @param rows FROM and WHERE.
   */
  report(alias: string, rows: string, problem: string, column?: string): boolean {
    const nameColumn = this.shared.find((name) => name === nameColumnOf(this.name));
    const name = nameColumn ? `${alias}.${quoteName(nameColumn)}` : 'NULL';
    const found = this.connection
      .prepare<[], SqlValue[]>(
        `SELECT ${name}, ${columnList(alias, this.key)} ${rows} LIMIT ${MAX_CONFLICTS}`,
      )
      .raw()
      .safeIntegers()
      .all();
    for (const [name, ...key] of found)
      this.conflicts.push({
        table: this.name,
        key: toRowKey(this.key, key),
        ...(typeof name === 'string' && { name }),
        ...(column !== undefined && { column }),
        problem,
      });
    return found.length > 0;
  }
}
