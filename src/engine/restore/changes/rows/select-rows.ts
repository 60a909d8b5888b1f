import type { Database } from 'better-sqlite3';
import { CodedError } from '../../../base/errors.js';
import {
  columnsOf,
  comparableTables,
  tableNotFound,
  TablePair,
  virtualTableSql,
} from '../../../base/sqlite/table-pair.js';
import { parseRowKey, type SqlValue } from '../../../base/sqlite/values.js';
import type { RecordId } from '../../../policy/records.js';
import { restoreRefused } from '../conflicts.js';
import { MergedTable } from './merged-table.js';
import { listRecordRows } from './record-rows.js';
import { allReferences } from './references.js';
import { Reversal } from './reversal.js';
import { TablePlan } from './table-plan.js';
import { isFilledByTriggers } from './triggers.js';
import { createTable } from './write-table.js';

export interface RowSelection {
  documents?: string[];
  rows?: { table: string; key: unknown }[];
  tables?: string[];
  /** Each of these two stands alone, since its rows are merged with the live ones. */
  records?: RecordId[];
  reverse?: { overwrite: boolean; isUndo: boolean };
  /** The tables whose differences are listed in `saved`. Without it, records are compared with the live rows. */
  listed?: string[];
}

/** The plans of one restore, by table. */
export class RowPlan {
  private readonly byTable = new Map<string, TablePlan>();
  /** The tables that the Cell lacked, and that were made again. */
  readonly created: string[] = [];
  private readonly known: Set<string>;

  constructor(private readonly db: Database) {
    this.known = new Set(comparableTables(db));
  }

  get tables(): TablePlan[] {
    return [...this.byTable.values()];
  }

  canRestore(table: string): boolean {
    return this.known.has(table) && columnsOf(this.db, 'saved', table).length > 0;
  }

  /** This is where a name from a request is held against the snapshot's schema. */
  of(table: string): TablePlan {
    const known = this.byTable.get(table);
    if (known) return known;
    if (!this.canRestore(table)) throw tableNotFound(table);
    const virtual =
      virtualTableSql(this.db, 'main', table) ?? virtualTableSql(this.db, 'saved', table);
    if (virtual && /\bcontent\s*=/i.test(virtual))
      throw restoreRefused(
        `${table} only indexes text that lies elsewhere, so restore that, or the whole snapshot`,
      );
    if (columnsOf(this.db, 'main', table).length === 0) {
      createTable(this.db, table);
      this.created.push(table);
    }
    const pair = new TablePair(this.db, table);
    const unknown = pair.newer.find(({ pk, dflt_value }) => pk > 0 && dflt_value === null);
    if (unknown)
      throw restoreRefused(
        `the snapshot lacks ${unknown.name}, which is now in the key of ${table}`,
      );
    const plan = new TablePlan(this.db, pair);
    this.byTable.set(table, plan);
    return plan;
  }

  /** Plans to take back the differences of a revert, of an undo or of some records. */
  reverse({ records = [], reverse, listed }: RowSelection): {
    reversal: Reversal;
    merged: MergedTable[];
  } {
    const { db } = this;
    const references = allReferences(db);
    const reversal = new Reversal(db, reverse?.overwrite ?? false);
    // A record comes back without what it held in a table that has been dropped since.
    const tables = (listed ?? listRecordRows(db, records, 'temp')).filter(
      (name) => reverse ?? columnsOf(db, 'main', name).length > 0,
    );
    const merged = reversal.resolve(tables, records, references);
    if (!reverse?.isUndo) reversal.cancelRunningTasks();
    if (!reverse) reversal.pauseSchedules();
    for (const table of merged) {
      table.dropUnchanged();
      const plan = new TablePlan(db, table);
      plan.addMerged();
      this.byTable.set(table.name, plan);
    }
    return { reversal, merged };
  }

  select({ documents = [], rows = [], tables = [] }: RowSelection): void {
    for (const table of new Set(tables)) this.of(table).addWholeTable();
    for (const id of documents) {
      if (!this.addRow('documents', id))
        throw new CodedError(
          'not_found',
          'DOCUMENT_NOT_FOUND',
          `The snapshot has no document ${id}.`,
        );
    }
    for (const { table, key } of rows) {
      if (!this.addRow(table, key)) {
        const message = `The snapshot has no row ${JSON.stringify(key)} in ${table}.`;
        throw new CodedError('not_found', 'ROW_NOT_FOUND', message);
      }
    }
    // Its rows would come back twice: from the snapshot, and through the triggers.
    const filled = [...this.byTable.keys()].find((name) => isFilledByTriggers(this.db, name));
    if (filled !== undefined && this.byTable.size > 1)
      throw restoreRefused(
        `triggers keep ${filled} up to date, so leave it out, or restore it alone`,
      );
  }

  private addRow(name: string, key: unknown): boolean {
    const plan = this.of(name);
    const { table } = plan;
    if (table.hasOtherKey)
      throw restoreRefused(
        `${name} has another key than in the snapshot, so restore the whole table`,
      );
    const values = parseRowKey(table.key, key);
    if (!values) throw keyInvalid(table);
    const found = this.db
      .prepare<SqlValue[]>(
        `SELECT 1 FROM ${table.saved} WHERE ${table.restorable} AND ${table.hasKey('s')}`,
      )
      .get(...values);
    if (found) plan.addRow(values);
    return found !== undefined;
  }
}

function keyInvalid({ name, key }: TablePair): CodedError {
  const form = key.length > 1 ? 'an object with exactly' : 'the value of';
  return new CodedError(
    'invalid',
    'KEY_INVALID',
    `A key of ${name} is ${form} ${key.join(', ')}.`,
    {
      detail: 'Write a whole number past 2^53 as {"$int":"…"}, and bytes as {"$blob":"<base64>"}.',
    },
  );
}
