import type { Database } from 'better-sqlite3';
import { CodedError } from '../errors.js';
import { withDatabase } from './database-file.js';
import { RELAYS_BACKUP_KEYS, quoteName, tableNames } from './schema.js';

// A snapshot's database is attached as `saved` to the one that it is compared with or restored
// into. In the SQL built here, `s` is a saved row and `o` a row of that other side. Every name
// comes from a schema, never from a request.

export const CHANGES = ['added', 'removed', 'changed'] as const;
/** What a restore would do to a row or a file. */
export type Change = (typeof CHANGES)[number];

export const ROWID = '_rowid_';

type Side = 'main' | 'saved';

interface Column {
  name: string;
  type: string;
  notnull: number;
  dflt_value: string | null;
  /** The column's position in the primary key, from 1. */
  pk: number;
}

export function withSavedAttached<T>(other: string, saved: string, use: (db: Database) => T): T {
  return withDatabase(other, (db) => {
    db.prepare('ATTACH ? AS saved').run(saved);
    return use(db);
  });
}

/** The ordinary tables of either side, without those that no restore rolls back. */
export function restorableTables(db: Database): string[] {
  return [...new Set([...tableNames(db), ...tableNames(db, 'saved')])]
    .filter((name) => !/^(snapshots|relay_ops_.*)$/.test(name))
    .sort();
}

/** The restorable tables and the virtual ones, such as full-text indexes. */
export function comparableTables(db: Database): string[] {
  const virtual = db
    .prepare<[], string>(
      "SELECT name FROM pragma_table_list WHERE type = 'virtual' AND schema IN ('main', 'saved')",
    )
    .pluck()
    .all();
  return [...new Set([...restorableTables(db), ...virtual])].sort();
}

/** The statement that made a virtual table; undefined for any other. */
export function virtualTableSql(db: Database, schema: Side, table: string): string | undefined {
  return db
    .prepare<[string], string>(
      `SELECT sql FROM ${schema}.sqlite_schema
       WHERE name = ? COLLATE NOCASE AND sql LIKE 'CREATE VIRTUAL TABLE%'`,
    )
    .pluck()
    .get(table);
}

export function tableNotFound(name: string): CodedError {
  return new CodedError('not_found', 'TABLE_NOT_FOUND', `Table not found: ${name}`);
}

/** A view has no columns here. A migration may have put one where a table was. */
export function columnsOf(db: Database, schema: Side, table: string): Column[] {
  const TABLE = `SELECT 1 FROM ${schema}.sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE`;
  if (!db.prepare(TABLE).get(table)) return [];
  return db
    .prepare<[string, string], Column>('SELECT * FROM pragma_table_info(?, ?)')
    .all(table, schema);
}

/** The condition that a column of a key has a value. A virtual table finds a rowid only by `=`. */
export function keyEquals(alias: string, column: string, sql: string): string {
  return `${alias}.${quoteName(column)} ${column === ROWID ? '=' : 'IS'} ${sql}`;
}

export function primaryKey(columns: Column[]): string[] {
  return columns
    .filter(({ pk }) => pk > 0)
    .sort((a, b) => a.pk - b.pk)
    .map(({ name }) => name);
}

export function columnList(alias: string, names: string[]): string {
  return names.map((name) => `${alias}.${quoteName(name)}`).join(', ');
}

/** One table as both sides have it. Either may lack it, and their columns may differ. */
export class TablePair {
  readonly savedColumns: string[];
  readonly otherColumns: string[];
  readonly shared: string[];
  /** The columns that tell which rows of the two sides are the same row. */
  readonly key: string[];
  /** Whether rows have a number apart from their columns, which gives the order of insertion. */
  readonly hasOwnRowid: boolean;
  /** Whether the key is the rowid, under any name, so that SQLite can choose it. */
  readonly isKeyedByRowid: boolean;
  /** The condition for the rows that a restore may write. */
  readonly restorable: string;
  /** The two sides declare different primary keys, so no key names the same row on both. */
  readonly hasOtherKey: boolean;
  /** The columns that only the other side has. */
  readonly newer: Column[];

  constructor(
    private readonly db: Database,
    readonly name: string,
  ) {
    const other = columnsOf(db, 'main', name);
    // To SQLite, a name in another letter case is the same name.
    const saved = columnsOf(db, 'saved', name).map((column) => ({
      ...column,
      name:
        other.find((live) => foldCase(live.name) === foldCase(column.name))?.name ?? column.name,
    }));
    this.savedColumns = saved.map((column) => column.name);
    this.otherColumns = other.map((column) => column.name);
    this.shared = this.savedColumns.filter((column) => this.otherColumns.includes(column));
    this.newer = other.filter((column) => !this.savedColumns.includes(column.name));
    const keepsBackupSettings =
      name === 'settings' &&
      [saved, other].every((side) => side.length === 0 || side.some((it) => it.name === 'key'));
    this.restorable = keepsBackupSettings ? `NOT coalesce(${RELAYS_BACKUP_KEYS}, false)` : 'true';

    const hasRowid = !db.prepare('SELECT 1 FROM pragma_table_list(?) WHERE wr').get(name);
    const keys = other.filter(({ pk }) => pk > 0);
    this.hasOwnRowid = hasRowid && !(keys.length === 1 && /^integer$/i.test(keys[0]?.type ?? ''));
    this.hasOtherKey = String(primaryKey(saved)) !== String(primaryKey(other));
    this.key = this.commonKey(saved, other) ?? (hasRowid ? [ROWID] : this.shared);
    this.isKeyedByRowid = hasRowid && (!this.hasOwnRowid || this.key[0] === ROWID);
  }

  /** For FROM. A side without the table has no rows. */
  get saved(): string {
    return `${this.savedColumns.length > 0 ? `saved.${quoteName(this.name)}` : this.noRows} AS s`;
  }

  get other(): string {
    return `${this.otherColumns.length > 0 ? `main.${quoteName(this.name)}` : this.noRows} AS o`;
  }

  get sameKey(): string {
    return this.key.map((name) => keyEquals('o', name, `s.${quoteName(name)}`)).join(' AND ');
  }

  /** SQLite gives a deleted row's rowid to the next, and VACUUM renumbers them, so it proves nothing. */
  get goesByRowid(): boolean {
    return this.key[0] === ROWID && this.hasOwnRowid;
  }

  /** The condition that `o` and `s` agree in all that is unique, if anything is. */
  get sameUniqueValues(): string {
    const columns = this.db
      .prepare<[string], string | null>(
        `SELECT c.name FROM pragma_index_list(?, 'main') AS i, pragma_index_info(i.name, 'main') AS c
         WHERE i."unique" AND NOT i.partial`,
      )
      .pluck()
      .all(this.name);
    const agrees = (name: string | null) =>
      name !== null && this.shared.includes(name)
        ? `o.${quoteName(name)} = s.${quoteName(name)}`
        : 'false';
    return columns.map(agrees).join(' AND ') || 'false';
  }

  /** What each column of the other side holds once `s` is restored: a newer one gets its default. */
  get restoredValues(): [column: string, sql: string][] {
    return [
      ...this.shared.map((name): [string, string] => [name, `s.${quoteName(name)}`]),
      ...this.newer.map((column): [string, string] => [column.name, defaultOf(column)]),
    ];
  }

  /** For a saved row: 'added', 'changed', or NULL if the other side has it as it is. */
  get changeOfSaved(): string {
    const differs = this.restoredValues.map(([name, sql]) => differsFrom(name, sql));
    return `CASE (SELECT ${differs.join(' OR ') || 'false'} FROM ${this.other} WHERE ${this.sameKey})
      WHEN 0 THEN NULL WHEN 1 THEN 'changed' ELSE 'added' END`;
  }

  /** A query for the rows that differ, as `change` and then the key's values. */
  get changes(): string {
    return this.changesAmong(() => 'true');
  }

  /** The same, for the rows that meet a condition. */
  changesAmong(condition: (alias: 's' | 'o') => string): string {
    return `
      SELECT * FROM (
        SELECT ${this.changeOfSaved} AS "(change)", ${columnList('s', this.key)}
        FROM ${this.saved} WHERE ${condition('s')} AND ${this.restorable} ${EVALUATE_ONCE}
      ) WHERE "(change)" IS NOT NULL
      UNION ALL
      SELECT 'removed', ${columnList('o', this.key)} FROM ${this.other}
      WHERE ${condition('o')} AND ${this.restorable}
        AND NOT EXISTS (SELECT 1 FROM ${this.saved} WHERE ${this.sameKey})`;
  }

  /** The condition that `alias` has the key whose values are bound in order. */
  hasKey(alias: 's' | 'o'): string {
    return this.key.map((name) => keyEquals(alias, name, '?')).join(' AND ');
  }

  private get noRows(): string {
    const names = new Set([...this.key, ...this.savedColumns, ...this.otherColumns]);
    return `(SELECT ${[...names].map((name) => `NULL AS ${quoteName(name)}`).join(', ')} WHERE false)`;
  }

  private commonKey(saved: Column[], other: Column[]): string[] | undefined {
    const sides = Object.entries({ saved, main: other }).filter(([, side]) => side.length > 0);
    const [key = [], second = key] = sides.map(([, side]) => primaryKey(side));
    if (key.length === 0 || String(key) !== String(second)) return undefined;
    // SQLite lets a primary key hold NULL, any number of times.
    const isAmbiguous = ([schema, side]: [string, Column[]]) =>
      side.some(
        ({ name, pk, notnull }) =>
          pk > 0 &&
          !notnull &&
          this.db
            .prepare(
              `SELECT 1 FROM ${schema}.${quoteName(this.name)} WHERE ${quoteName(name)} IS NULL LIMIT 1 OFFSET 1`,
            )
            .get(),
      );
    return sides.some(isAmbiguous) ? undefined : key;
  }
}

const foldCase = (name: string) => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

/** Stops SQLite from merging a subquery into its user, which would compute its columns once per use. */
export const EVALUATE_ONCE = 'LIMIT -1 OFFSET 0';

/** This compares byte for byte, whatever the column's collation. */
export function differsFrom(column: string, sql: string): string {
  return `o.${quoteName(column)} IS NOT ${sql} COLLATE BINARY`;
}

/** Returns the default as an expression. After DEFAULT, SQLite takes a name, bare or in double quotes, for text. */
function defaultOf({ dflt_value: sql }: Column): string {
  const [, quoted, bare] =
    /^(?:"(.*)"|(?!(?:null|true|false|current_\w+)$)([a-z_]\w*))$/is.exec(sql ?? '') ?? [];
  const text = quoted?.replaceAll('""', '"') ?? bare;
  return text === undefined ? `(${sql ?? 'NULL'})` : `'${text.replaceAll("'", "''")}'`;
}
