import type { CellLayout } from '../../../engine/cell-layout.js';
import { RowSet } from '../row-set.js';
import { addActivity } from './activity.js';
import { addBusiness } from './business.js';
import { addConversations } from './conversations.js';
import { addDocuments, type SampleFile } from './documents.js';
import { addTables } from './tables.js';

/** The sample business as of `now`. Its counts do not depend on the time. */
export function planSample(cell: CellLayout, now: Date): { rows: RowSet; files: SampleFile[] } {
  const rows = new RowSet(now);
  const business = addBusiness(rows);
  addActivity(rows, business);
  addConversations(rows, business);
  addTables(rows, business);
  return { rows, files: addDocuments(rows, business, cell) };
}
