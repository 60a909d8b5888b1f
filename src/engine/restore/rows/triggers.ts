import type { Database } from 'better-sqlite3';
import { quoteName, tableNames } from '../../sqlite/schema.js';
import { columnList } from '../../sqlite/table-pair.js';
import { type SqlValue, toRowKey } from '../../sqlite/values.js';
import { type Conflict, describeRow, type RowName } from './conflicts.js';
import { keyOf } from './references.js';
import type { TablePlan } from './table-plan.js';

// Triggers run as for any write, since they keep such things as a search index true.

export function tablesWithTriggers(db: Database): string[] {
  return db
    .prepare<[], string>("SELECT DISTINCT tbl_name FROM main.sqlite_schema WHERE type = 'trigger'")
    .pluck()
    .all();
}

/** Call before any write, and the result after the last. That gives the rows which triggers deleted. */
export function watchTriggers(db: Database): (plans: TablePlan[]) => Conflict[] {
  if (tablesWithTriggers(db).length === 0) return () => [];
  const deleted = new Map<string, RowName>();
  for (const [number, table] of tableNames(db).entries()) {
    const columns = keyOf(db, table);
    db.function(`deleted_${number}`, { varargs: true, safeIntegers: true }, (...values) => {
      const row = { table, key: toRowKey(columns, values as SqlValue[]) };
      deleted.set(describeRow(row), row);
      return null;
    });
    db.exec(`CREATE TEMP TRIGGER watch_${number} AFTER DELETE ON main.${quoteName(table)}
      BEGIN SELECT deleted_${number}(${columnList('old', columns)}); END`);
  }
  return (plans) => {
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
