import { createHash } from 'node:crypto';
import { UserTableColumn } from '../../platform/database/entities/user-table-column.entity.js';
import { UserTableRow } from '../../platform/database/entities/user-table-row.entity.js';
import { UserTable } from '../../platform/database/entities/user-table.entity.js';
import type { RowSet } from './row-set.js';

export type ColumnPlan = Pick<UserTableColumn, 'name' | 'displayName' | 'dataType'> & {
  required?: boolean;
  config?: Record<string, unknown>;
};

export type RecordData = Record<string, unknown>;

export interface TablePlan extends Partial<UserTable> {
  columns: ColumnPlan[];
  records: RecordData[];
  /** The pack whose sample the records are. */
  packId?: string;
}

export function columnSchemaOf(columns: ColumnPlan[]): string {
  return JSON.stringify(columns.map((column, position) => ({ ...column, position })));
}

/** Adds a table with its columns and records, and counts the records. Repeated ones are skipped. */
export function addUserTable(
  rows: RowSet,
  { columns, records, packId, ...table }: TablePlan,
): number {
  const byHash = new Map(records.map((record) => [hashOf(record, columns), record]));
  const tableId = rows.add(UserTable, {
    ...table,
    source: 'template',
    columnSchema: columnSchemaOf(columns),
    rowCount: byHash.size,
  });
  columns.forEach(({ config, ...column }, position) =>
    rows.add(UserTableColumn, {
      ...column,
      tableId,
      position,
      config: config && JSON.stringify(config),
    }),
  );
  [...byHash].forEach(([dataHash, record], position) =>
    rows.add(UserTableRow, {
      tableId,
      position,
      dataHash,
      data: JSON.stringify(record),
      ...(packId && {
        createdBy: `pack:${packId}`,
        sampleSource: packId,
        sampleState: 'sample',
        sampleSeedHash: dataHash,
      }),
    }),
  );
  return byHash.size;
}

/** As Relay computes it, which tells by the hash whether a sample row has been edited. */
function hashOf(record: RecordData, columns: ColumnPlan[]): string {
  const cells = columns.map(({ name }) => {
    const value = Object.hasOwn(record, name) ? (record[name] ?? '') : '';
    return [name, typeof value === 'string' ? value : JSON.stringify(value)];
  });
  return createHash('sha256')
    .update(JSON.stringify(Object.fromEntries(cells)))
    .digest('hex');
}
