import { type Plugin, ROW_ID_PREFIX } from '../loading/plugin.js';

export const ROWS_KEPT = 'Stored tables and schedules are kept until all files can be read';

/** Whether a row that no file defines may yet belong to a file that could not be read. */
export function mayBeUnread(rowId: string, plugins: Plugin[]): boolean {
  const owners = plugins.filter(({ id }) => rowId.startsWith(`${ROW_ID_PREFIX}${id}:`));
  if (owners.length > 0) return owners.some(({ unread }) => unread !== undefined);
  // A folder's name need not be its plugin's id.
  return plugins.some(({ unread }) => unread === 'manifest');
}
