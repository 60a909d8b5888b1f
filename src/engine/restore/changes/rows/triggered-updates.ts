import type { Hash } from 'node:crypto';
import type { Database } from 'better-sqlite3';
import { quoteName } from '../../../base/sqlite/schema.js';
import {
  columnList,
  columnsOf,
  restorableTables,
  TablePair,
} from '../../../base/sqlite/table-pair.js';
import { rowText, slotsOf, TablePlan } from './table-plan.js';
import { isNamedByTrigger } from './triggers.js';
import { rewriteRows, writeTable } from './write-table.js';

interface Watched {
  table: TablePair;
  /** The log's columns for the key. */
  slots: string;
  /** It has a row for each write: the key, and for an update the values from before. */
  log: string;
  /** The log was this long when the table's own plan had been written. */
  writtenAt?: number;
}

const BEFORE = '"(before)"';

/**
 * Writes plans, and notes the rows that triggers update meanwhile. One whose own plan was written
 * earlier gets its planned values again, so that a count which comes back is not raised once more for
 * each row that comes back with it. The others are recorded for the undo. Rows that triggers add, such
 * as those of an audit trail, stay.
 */
export class TriggeredUpdates {
  private readonly watched = new Map<string, Watched>();

  constructor(private readonly db: Database) {
    for (const name of restorableTables(db))
      if (isNamedByTrigger(db, name) && columnsOf(db, 'main', name).length > 0) this.watch(name);
  }

  write(plan: TablePlan, start: number): void {
    writeTable(this.db, plan, start);
    const watched = this.watched.get(plan.table.name);
    if (watched)
      watched.writtenAt = this.db
        .prepare<[], number>(`SELECT count(*) FROM ${watched.log}`)
        .pluck()
        .get();
  }

  rewritePlanned(plans: TablePlan[]): void {
    for (const plan of plans) {
      const { log, slots, writtenAt } = this.watched.get(plan.table.name) ?? {};
      if (writtenAt === undefined) continue;
      const keys = `SELECT ${slots} FROM ${log} WHERE rowid > ${writtenAt}`;
      rewriteRows(this.db, plan, plan.numbersWith(keys));
    }
  }

  /**
   * Lists the rows that were there before and have been updated. Their former values go into `stamp`,
   * since the undo takes them from the safety snapshot.
   */
  list(stamp: Hash): TablePlan[] {
    return [...this.watched.values()].map(({ table, log, slots }) => {
      const updated = `FROM ${log} WHERE ${BEFORE} IS NOT NULL
        AND rowid IN (SELECT min(rowid) FROM ${log} GROUP BY ${slots}) ORDER BY rowid`;
      const values = this.db.prepare<[], string>(`SELECT ${BEFORE} ${updated}`).pluck();
      for (const row of values.iterate()) stamp.update(`${row}\n`);
      const plan = new TablePlan(this.db, table, true);
      plan.addChanged(`SELECT ${slots} ${updated}`);
      return plan;
    });
  }

  private watch(name: string): void {
    const table = new TablePair(this.db, name);
    const log = `writes_${this.watched.size}`;
    const slots = slotsOf(table.key).join(', ');
    const old = [...table.key, ...table.otherColumns].map((it) => `old.${quoteName(it)}`);
    const note = (event: string, before: string) =>
      `CREATE TEMP TRIGGER ${log}_${event} AFTER ${event} ON main.${quoteName(name)}
       BEGIN INSERT INTO ${log} VALUES (${before}, ${columnList('new', table.key)}); END`;
    this.db.exec(`CREATE TABLE temp.${log} (${BEFORE}, ${slots});
      ${note('INSERT', 'NULL')}; ${note('UPDATE', rowText(old))}`);
    this.watched.set(name, { table, slots, log: `temp.${log}` });
  }
}
