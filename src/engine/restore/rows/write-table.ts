import type { Database } from 'better-sqlite3';
import { CodedError, codeOf, messageOf } from '../../errors.js';
import { quoteName } from '../../sqlite/schema.js';
import { ROWID } from '../../sqlite/table-pair.js';
import { MAX_CONFLICTS, refuseConflicts } from './conflicts.js';
import type { TablePlan } from './table-plan.js';

/**
 * Carries out the plan's rows after number `start`, one by one, so that a refusal names its row.
 * `OR ABORT` overrides a table's own ON CONFLICT REPLACE, which would delete the row in the way.
 */
export function writeTable(db: Database, plan: TablePlan, start: number): void {
  const { table } = plan;
  const target = `main.${quoteName(table.name)} AS o`;
  const columns = table.restoredValues.map(([name]) => quoteName(name)).join(', ');
  const values = table.restoredValues.map(([, sql]) => sql).join(', ');
  const source = `FROM ${table.saved} WHERE ${plan.numbers('s')}`;

  const run = (sql: string, numbers: number[]) => {
    const statement = db.prepare(sql);
    const refused = new Map<number, string>();
    for (const n of numbers) {
      try {
        statement.run({ n });
      } catch (error) {
        if (!/^SQLITE_(CONSTRAINT|MISMATCH)/.test(codeOf(error) ?? '')) throw error;
        // A trigger's RAISE(ROLLBACK) has ended the transaction, so a further write would be for real.
        if (!db.inTransaction) throw rolledBack(table.name, error);
        refused.set(n, messageOf(error));
      }
    }
    return refused;
  };
  const remove = (numbers: number[]) =>
    refuse(plan, run(`DELETE FROM ${target} WHERE ${plan.numbers('o')}`, numbers));

  remove(plan.numbersOf('removed', start));
  const notUpdated = run(
    `UPDATE OR ABORT ${target} SET (${columns}) = (SELECT ${values} ${source}) WHERE ${plan.numbers('o')}`,
    plan.numbersOf('changed', start),
  );
  refuse(plan, new Map([...notUpdated].filter(([, reason]) => !reason.startsWith('UNIQUE'))));
  // Rows that have traded unique values cannot be updated in any order.
  remove([...notUpdated.keys()]);

  const missing = [...notUpdated.keys(), ...plan.numbersOf('added', start)];
  const insert = (rowid: string) =>
    table.hasOwnRowid
      ? `INSERT OR ABORT INTO ${target} (${ROWID}, ${columns}) SELECT ${rowid}, ${values} ${source}`
      : `INSERT OR ABORT INTO ${target} (${columns}) SELECT ${values} ${source}`;
  // A row gets its old place in the order of insertion, unless another has taken it.
  const displaced = run(insert(`s.${ROWID}`), missing);
  refuse(plan, run(insert('NULL'), [...displaced.keys()]));
}

function refuse(plan: TablePlan, refused: Map<number, string>): void {
  refuseConflicts(
    [...refused]
      .slice(0, MAX_CONFLICTS)
      .flatMap(([n, reason]) =>
        plan
          .find(`n = ${n}`)
          .map(({ table, key }) => ({ table, key, problem: `cannot be written (${reason})` })),
      ),
  );
}

function rolledBack(table: string, error: unknown): CodedError {
  const message = `Nothing was restored: a trigger on ${table} refuses it (${messageOf(error)}).`;
  return new CodedError('conflict', 'ROWS_CONFLICT', message, { fields: { conflicts: [] } });
}

/** Makes a table that was dropped since the snapshot, with its indexes. */
export function createTable(db: Database, name: string): void {
  const statements = db
    .prepare<[string], string>(
      `SELECT sql FROM saved.sqlite_schema
       WHERE tbl_name = ? AND type IN ('table', 'index') AND sql GLOB 'CREATE *'
         AND name NOT IN (SELECT name FROM main.sqlite_schema WHERE type = 'index')
       ORDER BY type DESC`,
    )
    .pluck()
    .all(name);
  for (const sql of statements) db.prepare(sql).run();
}
