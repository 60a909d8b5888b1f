import type { Hash } from 'node:crypto';
import type { Database } from 'better-sqlite3';
import { quoteName } from '../../../base/sqlite/schema.js';
import {
  type Change,
  columnList,
  differsFrom,
  keyEquals,
  ROWID,
  type TablePair,
} from '../../../base/sqlite/table-pair.js';
import { type SqlValue, toRowKey } from '../../../base/sqlite/values.js';
import { describeRow, nameOfRow, type RowDiff } from '../../../snapshots/inspect/row-diff.js';
import type { RowName } from '../conflicts.js';

/** Only a changed row has `columns`. */
export type NamedRow = RowDiff & { table: string };

/** The names of the columns that hold a key in a temporary table. */
export const slotsOf = (key: string[]) => key.map((_, index) => `k${index}`);

/** The SQL for one text that stands for all `values`, types included. */
export const rowText = (values: string[]) =>
  `concat_ws(',', ${values.map((value) => `quote(${value})`).join(', ')})`;

/**
 * The rows of one table that a restore writes. Their keys are kept in a temporary table, `p` in
 * the SQL, so that a million of them take no memory and no value passes through JavaScript.
 */
export class TablePlan {
  /** For FROM. */
  readonly rows: string;
  private readonly list: string;
  private readonly slots: string[];

  /** @param isTriggered It lists what triggers have written, and is never carried out. */
  constructor(
    private readonly db: Database,
    readonly table: TablePair,
    readonly isTriggered = false,
  ) {
    this.list = `temp.${quoteName(`${isTriggered ? 'triggered in' : 'plan of'} ${table.name}`)}`;
    this.rows = `${this.list} AS p`;
    this.slots = slotsOf(table.key);
    const slots = this.slots.join(', ');
    db.exec(
      `CREATE TABLE ${this.list} (n INTEGER PRIMARY KEY, newRowid, isParent, change, ${slots}, UNIQUE (${slots}))`,
    );
  }

  /** The condition that `alias` is the row that `p` names. */
  names(alias: string): string {
    if (this.table.goesByRowid && alias !== 's')
      return keyEquals(alias, ROWID, 'coalesce(p.newRowid, p.k0)');
    return this.table.key.map((name, index) => keyEquals(alias, name, `p.k${index}`)).join(' AND ');
  }

  /** Records where the row with this number went, since another has its rowid. */
  renumber(n: number, rowid: number | bigint): void {
    if (this.table.goesByRowid)
      this.db.prepare(`UPDATE ${this.list} SET newRowid = ? WHERE n = ?`).run(rowid, n);
  }

  /** The same for the row of the plan whose number is bound as `:n`. */
  numbers(alias: string): string {
    const value = (index: number) => `(SELECT k${index} FROM ${this.list} WHERE n = :n)`;
    return this.table.key.map((name, index) => keyEquals(alias, name, value(index))).join(' AND ');
  }

  /** The number of the row that was planned last. */
  get end(): number {
    return this.db.prepare<[], number>(`SELECT max(n) FROM ${this.list}`).pluck().get() ?? 0;
  }

  /** For SELECT: the key that `p` holds. */
  get keyValues(): string {
    return this.slots.map((slot) => `p.${slot}`).join(', ');
  }

  /** The table is a `MergedTable`, whose rows say themselves what is to be done. */
  addMerged(): void {
    const { saved, key } = this.table;
    for (const isParent of [false, true])
      this.add(
        isParent,
        `SELECT "(change)", ${columnList('s', key)} FROM ${saved} WHERE ("(reason)" IS 'along') = ${isParent}`,
      );
  }

  addWholeTable(): void {
    this.add(false, this.table.changes);
  }

  addRow(key: SqlValue[]): void {
    const { table } = this;
    this.add(
      false,
      `SELECT ${table.goesByRowid ? changeWithoutKey(table) : table.changeOfSaved} AS "(change)", ${columnList('s', table.key)}
       FROM ${table.saved} WHERE ${table.hasKey('s')}`,
      key,
    );
  }

  /** Adds the saved rows that meet `condition` and that the Cell lacks. */
  addParents(condition: string): void {
    const { table } = this;
    const isThere = table.goesByRowid ? 'false' : table.sameKey;
    this.add(
      true,
      `SELECT 'added' AS "(change)", ${columnList('s', table.key)} FROM ${table.saved}
       WHERE ${table.restorable} AND ${condition}
         AND NOT EXISTS (SELECT 1 FROM ${table.other} WHERE ${isThere})`,
    );
  }

  /** @param keys A query. */
  addChanged(keys: string): void {
    this.add(false, `SELECT 'changed' AS "(change)", * FROM (${keys})`);
  }

  /** The numbers of the rows that stay, and whose live key the query `keys` gives. */
  numbersWith(keys: string): number[] {
    const key = this.table.goesByRowid ? 'coalesce(p.newRowid, p.k0)' : this.keyValues;
    return this.db
      .prepare<[], number>(
        `SELECT n FROM ${this.rows} WHERE change <> 'removed' AND (${key}) IN (${keys})`,
      )
      .pluck()
      .all();
  }

  /** Those of the numbered rows that the Cell has by now. */
  present(numbers: number[]): Set<number> {
    const find = this.db.prepare(`SELECT 1 FROM ${this.table.other} WHERE ${this.numbers('o')}`);
    return new Set(numbers.filter((n) => find.get({ n })));
  }

  /** The numbers of the rows after `start` that get this change. */
  numbersOf(change: Change, start = 0): number[] {
    return this.db
      .prepare<[Change, number], number>(`SELECT n FROM ${this.list} WHERE change = ? AND n > ?`)
      .pluck()
      .all(change, start);
  }

  count(change: Change): number {
    return (
      this.db
        .prepare<[Change], number>(`SELECT count(*) FROM ${this.list} WHERE change = ?`)
        .pluck()
        .get(change) ?? 0
    );
  }

  /** For FROM: the saved rows `s` whose numbers are bound as the JSON array `:numbers`. */
  get numberedRows(): string {
    return `json_each(:numbers) AS j CROSS JOIN ${this.rows} ON p.n = j.value
      CROSS JOIN ${this.table.saved} ON ${this.names('s')}`;
  }

  /** @param condition On `p`. */
  find(condition: string, limit = -1): (RowName & { change: Change })[] {
    return this.select(condition, limit).map(([change, ...key]) => ({
      table: this.table.name,
      key: toRowKey(this.table.key, key),
      change,
    }));
  }

  /** Names the first rows that get `change`. A live row must not have been written yet. */
  name(change: Change, limit: number): NamedRow[] {
    const { db, table } = this;
    return this.select(`change = '${change}'`, limit).map(([, ...key]) => ({
      table: table.name,
      ...(change === 'changed'
        ? describeRow(db, table, change, key)
        : {
            key: toRowKey(table.key, key),
            change,
            name: nameOfRow(db, table, change, key),
            columns: {},
          }),
    }));
  }

  private select(condition: string, limit: number) {
    return this.db
      .prepare<[number], [Change, ...SqlValue[]]>(
        `SELECT change, ${this.slots.join(', ')} FROM ${this.rows} WHERE ${condition} ORDER BY n LIMIT ?`,
      )
      .raw()
      .safeIntegers()
      .all(limit);
  }

  /** Adds the plan, and the live rows that it replaces, to `hash`. */
  describeTo(hash: Hash): void {
    const { otherColumns, other } = this.table;
    const key = rowText(this.slots.map((slot) => `p.${slot}`));
    const live = rowText(otherColumns.map((name) => `o.${quoteName(name)}`));
    // A row that is added replaces none.
    const rows = this.db.prepare<[], string>(
      `SELECT concat_ws(',', change, ${key},
         iif(change = 'added', NULL, (SELECT ${live} FROM ${other} WHERE ${this.names('o')})))
       FROM ${this.rows} ORDER BY n`,
    );
    for (const row of rows.pluck().iterate()) hash.update(`${row}\n`);
  }

  private add(isParent: boolean, query: string, parameters: SqlValue[] = []): void {
    this.db
      .prepare(
        `INSERT OR IGNORE INTO ${this.list}
         SELECT NULL, NULL, ${Number(isParent)}, * FROM (${query}) WHERE "(change)" IS NOT NULL`,
      )
      .run(...parameters);
  }
}

/**
 * The live row with a saved row's rowid may be unrelated, so it is overwritten only if their unique
 * values agree. Otherwise the saved row is added, unless the Cell has it as often as the snapshot.
 */
function changeWithoutKey(table: TablePair): string {
  const equalToSaved = table.shared.map(
    (name) => `NOT (${differsFrom(name, `s.${quoteName(name)}`)})`,
  );
  const copiesIn = (schema: string) =>
    `(SELECT count(*) FROM ${schema}.${quoteName(table.name)} AS o WHERE ${equalToSaved.join(' AND ') || 'false'})`;
  return `CASE
    WHEN (SELECT ${table.sameUniqueValues} FROM ${table.other} WHERE ${table.sameKey}) THEN ${table.changeOfSaved}
    WHEN ${copiesIn('main')} < ${copiesIn('saved')} THEN 'added' END`;
}
