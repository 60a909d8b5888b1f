import type { Database } from 'better-sqlite3';
import { quoteName } from '../../../base/sqlite/schema.js';
import { columnsOf, ROWID } from '../../../base/sqlite/table-pair.js';
import { rowText, type TablePlan } from './table-plan.js';
import { isFilledByTriggers, isNamedByTrigger, isReadByTriggers } from './triggers.js';

/** This is `new.rowid` before an insert that leaves the number to SQLite. A plan gives its own. */
const NOT_YET_NUMBERED = -1;
/** Such a default, like the time, differs from one insert to the next. */
const COMPUTED_DEFAULT = /^(current_|[^']*\()/i;

/**
 * A row that a trigger once added can come back twice: from the plan, and from the trigger, which
 * fires again. Where SQLite numbers the rows, no key shows that the two are one. So for each row that
 * a plan adds, one insert of the same values by a trigger is skipped. Call this before any write.
 */
export function skipDuplicateInserts(db: Database, plans: TablePlan[]): void {
  for (const [number, plan] of plans.entries()) {
    const { name, key, restoredValues, saved } = plan.table;
    if (!maySkipInserts(db, plan)) continue;
    const generated = columnsOf(db, 'main', name)
      .filter(({ dflt_value }) => COMPUTED_DEFAULT.test(dflt_value ?? ''))
      .map((column) => column.name);
    const values = restoredValues.filter(([column]) => ![...key, ...generated].includes(column));
    if (values.length === 0) continue;

    const list = `planned_${number}`;
    const inserted = rowText(values.map(([column]) => `new.${quoteName(column)}`));
    const same = `(SELECT rowid FROM ${list} WHERE content = ${inserted})`;
    db.exec(`CREATE TABLE temp.${list} AS SELECT ${rowText(values.map(([, sql]) => sql))} AS content
        FROM ${plan.rows} CROSS JOIN ${saved} ON ${plan.names('s')} WHERE p.change = 'added';
      CREATE INDEX temp.${list}_content ON ${list} (content);
      CREATE TEMP TRIGGER ${list}_skip BEFORE INSERT ON main.${quoteName(name)}
      WHEN new.${ROWID} = ${NOT_YET_NUMBERED} AND EXISTS ${same}
      BEGIN DELETE FROM ${list} WHERE rowid = ${same}; SELECT RAISE(IGNORE); END`);
  }
}

function maySkipInserts(db: Database, plan: TablePlan): boolean {
  const { name, isKeyedByRowid } = plan.table;
  return (
    isKeyedByRowid &&
    isNamedByTrigger(db, name) &&
    !isFilledByTriggers(db, name) &&
    // The rest of the trigger would miss the row.
    !isReadByTriggers(db, name) &&
    // The plan's own insert would look like a trigger's.
    plan.find(`${plan.keyValues} = ${NOT_YET_NUMBERED}`, 1).length === 0
  );
}
