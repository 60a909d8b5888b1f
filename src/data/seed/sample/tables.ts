import { UserTableTemplate } from '../../../platform/database/entities/user-table-template.entity.js';
import type { RowSet } from '../row-set.js';
import { addUserTable, type ColumnPlan, columnSchemaOf } from '../user-table.js';
import type { Business } from './business.js';

const STOCK_COLUMNS: ColumnPlan[] = [
  { name: 'lot', displayName: 'Lot', dataType: 'text', required: true },
  { name: 'process', displayName: 'Process', dataType: 'text' },
  { name: 'kilos', displayName: 'Kilos left', dataType: 'number' },
];

/** A template, and a table that was made from it. */
export function addTables(rows: RowSet, { projects }: Business): void {
  const templateId = rows.add(UserTableTemplate, {
    name: 'Stock by lot',
    description: 'What is left of each lot in the storeroom.',
    category: 'business',
    scope: 'user',
    icon: 'Table',
    columnSchema: columnSchemaOf(STOCK_COLUMNS),
  });
  addUserTable(rows, {
    projectId: projects.sourcing,
    templateId,
    name: 'Green coffee stock',
    columns: STOCK_COLUMNS,
    records: [
      { lot: 'Brazil Cerrado', process: 'Natural', kilos: 540 },
      { lot: 'Colombia Huila', process: 'Washed', kilos: 210 },
      { lot: 'Ethiopia Guji', process: 'Natural', kilos: 95 },
      { lot: 'Peru Cajamarca decaf', process: 'Washed', kilos: 40 },
    ],
  });
}
