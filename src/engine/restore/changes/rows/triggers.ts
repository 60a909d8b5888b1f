import type { Database } from 'better-sqlite3';
import { hasCode, messageOf } from '../../../base/errors.js';
import { quoteName, tableNames } from '../../../base/sqlite/schema.js';
import { columnList, columnsOf, virtualTableSql } from '../../../base/sqlite/table-pair.js';
import { type SqlValue, toRowKey } from '../../../base/sqlite/values.js';
import { type Conflict, describeRow, type RowName } from '../conflicts.js';
import { keyOf } from './references.js';
import { slotsOf, type TablePlan } from './table-plan.js';

// Triggers run as for any write, since they keep such things as a search index true.

const TRIGGERS = "SELECT 1 FROM main.sqlite_schema WHERE type = 'trigger'";

export function hasTriggers(db: Database, table: string): boolean {
  return db.prepare(`${TRIGGERS} AND tbl_name = ? COLLATE NOCASE`).get(table) !== undefined;
}

/** Whether a trigger that meets `condition` may write to it. It errs towards yes. */
export function isNamedByTrigger(db: Database, table: string, condition = 'true'): boolean {
  const found = db.prepare(`${TRIGGERS} AND instr(lower(sql), lower(:table)) AND (${condition})`);
  return found.get({ table }) !== undefined;
}

/**
 * Gives a table that was made again its saved triggers, and returns a warning for each that no
 * longer fits the schema. Call it once the rows are written, since they fired those long ago.
 */
export function createTriggers(db: Database, table: string): string[] {
  const saved = db.prepare<[string], { name: string; sql: string }>(
    "SELECT name, sql FROM saved.sqlite_schema WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE",
  );
  const live = `main.${quoteName(table)}`;
  const columns = columnsOf(db, 'main', table).map(({ name }) => `${quoteName(name)} = NULL`);
  const create = db.transaction((sql: string) => {
    db.prepare(sql).run();
    // SQLite looks up what a trigger names only when it prepares a write, and then fails that write.
    db.prepare(`INSERT INTO ${live} DEFAULT VALUES`);
    db.prepare(`UPDATE ${live} SET ${columns.join(', ')}`);
    db.prepare(`DELETE FROM ${live}`);
  });
  return saved.all(table).flatMap(({ name, sql }) => {
    try {
      create(sql);
      return [];
    } catch (error) {
      if (!hasCode(error, 'SQLITE_ERROR')) throw error;
      return `The trigger ${name} of ${table} stays out: ${messageOf(error)}.`;
    }
  });
}

/** Whether it is a virtual table, such as a full-text index, that a trigger names. */
export function isFilledByTriggers(db: Database, table: string): boolean {
  return isNamedByTrigger(db, table) && virtualTableSql(db, 'main', table) !== undefined;
}

/** After this text, a name is the target of a write or of a trigger, or the end of a longer name. */
const BEFORE_UNREAD_NAME = /(\b(into|update|on|delete\s+from)\s+["'`[]?|\w)$/;
/** Before this text, a name only qualifies a column, or is the start of a longer name. */
const AFTER_UNREAD_NAME = /^(["'`\]]?\.|\w)/;

/** Whether a trigger may use a row that it has added to it, by a query or by its number. It errs towards yes. */
export function isReadByTriggers(db: Database, table: string): boolean {
  if (isNamedByTrigger(db, table, "sql LIKE '%last_insert_rowid%'")) return true;
  const statements = db
    .prepare<[], string>("SELECT sql FROM main.sqlite_schema WHERE type IN ('trigger', 'view')")
    .pluck()
    .all();
  return statements.some((sql) => {
    const around = sql.toLowerCase().split(table.toLowerCase());
    return around
      .slice(1)
      .some(
        (after, index) =>
          !BEFORE_UNREAD_NAME.test(around[index] ?? '') && !AFTER_UNREAD_NAME.test(after),
      );
  });
}

/** Whether a trigger may write to it with REPLACE, by its own clause or by the table's. It errs towards yes. */
function mayHaveRowsReplaced(db: Database, table: string): boolean {
  const byTable = "SELECT 1 FROM main.sqlite_schema WHERE name = :table AND sql LIKE '%replace%'";
  return isNamedByTrigger(db, table, `sql LIKE '%replace%' OR EXISTS (${byTable})`);
}

/** REPLACE deletes without firing a trigger, so the keys are compared. The result reports those that are gone. */
function watchKeys(db: Database, table: string, columns: string[], report: string): () => void {
  const [live, copy] = [`main.${quoteName(table)} AS o`, `temp.keys_for_${report}`];
  const keys = `SELECT ${columnList('o', columns)} FROM ${live}`;
  db.exec(`CREATE TABLE ${copy} AS ${keys}`);
  const names = slotsOf(columns).join(', ');
  const gone = `WITH gone (${names}) AS (SELECT * FROM ${copy} EXCEPT ${keys}) SELECT ${report}(${names}) FROM gone`;
  return () => void db.prepare(gone).all();
}

/** Call before any write, and the result after the last. That gives the rows which triggers deleted. */
export function watchTriggers(db: Database): (plans: TablePlan[]) => Conflict[] {
  if (!db.prepare(TRIGGERS).get()) return () => [];
  const deleted = new Map<string, RowName>();
  const comparisons: (() => void)[] = [];
  for (const [number, table] of tableNames(db).entries()) {
    const columns = keyOf(db, table);
    db.function(`deleted_${number}`, { varargs: true, safeIntegers: true }, (...values) => {
      const row = { table, key: toRowKey(columns, values as SqlValue[]) };
      deleted.set(describeRow(row), row);
      return null;
    });
    db.exec(`CREATE TEMP TRIGGER watch_${number} AFTER DELETE ON main.${quoteName(table)}
      BEGIN SELECT deleted_${number}(${columnList('old', columns)}); END`);
    if (mayHaveRowsReplaced(db, table))
      comparisons.push(watchKeys(db, table, columns, `deleted_${number}`));
  }
  return (plans) => {
    for (const compare of comparisons) compare();
    for (const plan of plans) {
      const intended = `change = 'removed' OR EXISTS (SELECT 1 FROM ${plan.table.other} WHERE ${plan.names('o')})`;
      for (const row of plan.find(intended)) deleted.delete(describeRow(row));
    }
    return [...deleted.values()].map((row) => ({
      ...row,
      problem: 'would be deleted by a trigger',
    }));
  };
}
