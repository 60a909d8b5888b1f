import type { Database } from 'better-sqlite3';
import { quoteName } from '../../../base/sqlite/schema.js';
import { ROWID } from '../../../base/sqlite/table-pair.js';
import { rowText, type TablePlan } from './table-plan.js';
import { isFilledByTriggers, isNamedByTrigger, mayUseNewRowids } from './triggers.js';

/** This is `new.rowid` before an insert that leaves the number to SQLite. A plan gives its own. */
const NOT_YET_NUMBERED = -1;

/**
 * A row that a trigger once added can come back twice: from the plan, and from the trigger, which
 * fires again. Where SQLite numbers the rows, no key shows that the two are one. So for each row that
 * a plan adds, one insert of the same values by a trigger is skipped. Call this before any write.
 */
export function skipDuplicateInserts(db: Database, plans: TablePlan[]): void {
  for (const [number, plan] of plans.entries()) {
    const { name, key, restoredValues, saved, isKeyedByRowid } = plan.table;
    const values = restoredValues.filter(([column]) => !key.includes(column));
    if (!isKeyedByRowid || values.length === 0 || !isNamedByTrigger(db, name)) continue;
    if (isFilledByTriggers(db, name) || mayUseNewRowids(db, name)) continue;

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
