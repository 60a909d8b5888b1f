import type { Database, RunResult } from 'better-sqlite3';
import { codeOf, messageOf } from '../../../base/errors.js';
import { quoteName } from '../../../base/sqlite/schema.js';
import { ROWID } from '../../../base/sqlite/table-pair.js';
import { MAX_CONFLICTS, refuseConflicts, restoreRefused } from '../conflicts.js';
import type { TablePlan } from './table-plan.js';
import { hasTriggers, isNamedByTrigger } from './triggers.js';

type IsDone = (n: number, result: RunResult) => boolean;

/** These are the pieces of SQL that write a plan's row, whose number is bound as `:n`. */
function statementsOf(db: Database, plan: TablePlan) {
  const { table } = plan;
  const target = `main.${quoteName(table.name)} AS o`;
  const columns = table.restoredValues.map(([name]) => quoteName(name)).join(', ');
  const values = table.restoredValues.map(([, sql]) => sql).join(', ');
  const source = `FROM ${table.saved} WHERE ${plan.numbers('s')}`;
  const or = conflictClause(db, table.name);
  const update = `UPDATE ${or} ${target} SET (${columns}) = (SELECT ${values} ${source}) WHERE ${plan.numbers('o')}`;

  /** Returns the reason for each row that is refused. */
  const run = (
    sql: string,
    numbers: number[],
    isDone: IsDone = (_n, { changes }) => changes > 0,
  ) => {
    const statement = db.prepare(sql).safeIntegers();
    const refused = new Map<number, string>();
    for (const n of numbers) {
      try {
        if (!isDone(n, statement.run({ n })))
          refused.set(n, 'a trigger skips it, or its key has changed its type');
      } catch (error) {
        if (!isRefusal(error)) throw error;
        // A trigger's RAISE(ROLLBACK) has ended the transaction, so a further write would be for real.
        if (!db.inTransaction)
          throw restoreRefused(`a trigger on ${table.name} refuses it (${messageOf(error)})`);
        refused.set(n, messageOf(error));
      }
    }
    return refused;
  };
  return { target, columns, values, source, or, update, run };
}

/** Gives rows that have been written their planned values again. */
export function rewriteRows(db: Database, plan: TablePlan, numbers: number[]): void {
  const { run, update } = statementsOf(db, plan);
  refuse(plan, run(update, numbers));
}

/** Carries out the plan's rows after number `start`. A refusal names its row. */
export function writeTable(db: Database, plan: TablePlan, start: number): void {
  const { table } = plan;
  const { target, columns, values, source, or, update, run } = statementsOf(db, plan);
  const remove = (numbers: number[]) => {
    const rows = `FROM ${target} WHERE ${plan.numbers('o')}`;
    const find = db.prepare(`SELECT 1 ${rows}`);
    refuse(
      plan,
      run(`DELETE ${rows}`, numbers, (n, { changes }) => changes > 0 || !find.get({ n })),
    );
  };

  remove(plan.numbersOf('removed', start));
  // A trigger may have made a row that is to be added, which then only needs its values.
  const added = plan.numbersOf('added', start);
  const made = plan.present(isNamedByTrigger(db, table.name) && !table.goesByRowid ? added : []);
  const blocked = run(update, [...plan.numbersOf('changed', start), ...made]);
  // Unique values that have shifted along the rows go back in one of the two directions.
  const notUpdated = run(update, [...blocked.keys()].reverse());
  // Rows that have traded unique values cannot be updated in any order, so they are put in anew.
  // A trigger would take that for a real deletion.
  const isWatched = hasTriggers(db, table.name);
  const mayPutAnew = (reason: string) => reason.startsWith('UNIQUE') && !isWatched;
  refuse(plan, new Map([...notUpdated].filter(([, reason]) => !mayPutAnew(reason))));
  remove([...notUpdated.keys()]);

  const missing = [...notUpdated.keys(), ...added.filter((n) => !made.has(n))];
  if (missing.length === 0) return;
  const insert = (rowid: string, rows = source) =>
    table.hasOwnRowid
      ? `INSERT ${or} INTO ${target} (${ROWID}, ${columns}) SELECT ${rowid}, ${values} ${rows}`
      : `INSERT ${or} INTO ${target} (${columns}) SELECT ${values} ${rows}`;
  const { numbers, rowid } = inOrderOfInsertion(db, plan, missing);
  const insertAll = insert(rowid, `FROM ${plan.numberedRows} ORDER BY j.rowid`);
  if (!isWatched && !table.goesByRowid && succeeds(db, insertAll, numbers)) return;

  const displaced = run(insert(rowid), numbers);
  const isRenumbered: IsDone = (n, { changes, lastInsertRowid }) => {
    if (changes > 0) plan.renumber(n, lastInsertRowid);
    return changes > 0;
  };
  // With a number of its own, the row is not taken for a trigger's duplicate of itself.
  const next = `(SELECT coalesce(max(${ROWID}), 0) + 1 FROM ${table.other})`;
  refuse(plan, run(insert(table.goesByRowid ? next : 'NULL'), [...displaced.keys()], isRenumbered));
}

/**
 * Relay reads a chat's messages in the order of their rowids, and SQLite gives those of deleted rows
 * to new ones. So rows keep their old rowids up to the first that is taken, and the rest follow in order.
 */
function inOrderOfInsertion(db: Database, plan: TablePlan, numbers: number[]) {
  const { hasOwnRowid, goesByRowid, other } = plan.table;
  const saved = `s.${ROWID}`;
  if (!hasOwnRowid || goesByRowid) return { numbers, rowid: saved };
  const bound = { numbers: JSON.stringify(numbers) };
  const firstTaken = db
    .prepare<[object], bigint | null>(
      `SELECT min(${saved}) FROM ${plan.numberedRows} CROSS JOIN ${other} ON o.${ROWID} = ${saved}`,
    )
    .pluck()
    .safeIntegers()
    .get(bound);
  return {
    numbers: db
      .prepare<[object], number>(`SELECT p.n FROM ${plan.numberedRows} ORDER BY ${saved}`)
      .pluck()
      .all(bound),
    rowid: `iif(${saved} >= ${firstTaken ?? 'NULL'}, NULL, ${saved})`,
  };
}

/** One statement for all rows is several times as fast. If it is refused, SQLite has taken all of it back. */
function succeeds(db: Database, sql: string, numbers: number[]): boolean {
  try {
    db.prepare(sql).run({ numbers: JSON.stringify(numbers) });
    return true;
  } catch (error) {
    if (isRefusal(error)) return false;
    throw error;
  }
}

const isRefusal = (error: unknown) => /^SQLITE_(CONSTRAINT|MISMATCH)/.test(codeOf(error) ?? '');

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

/**
 * A table's own ON CONFLICT REPLACE would delete the row in the way. Only then is it overridden,
 * since that also overrides the clauses of the statements in its triggers.
 */
function conflictClause(db: Database, table: string): string {
  const sql = db
    .prepare<[string], string>(
      "SELECT sql FROM main.sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE",
    )
    .pluck()
    .get(table);
  return /\bCONFLICT\b/i.test(sql ?? '') ? 'OR ABORT' : '';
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
