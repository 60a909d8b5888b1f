// This is all that code outside the engine may import of making a snapshot, or some of it, the live state or a new Cell.

export { type Resolution, RESOLUTIONS } from './changes/conflicts.js';
export type { ItemReport, Items } from './changes/items.js';
export type { ItemsResult } from './changes/restore.js';
export { RESTORE_SCOPES, RESTORE_STATUSES } from './history.js';
export type { Cloned } from './new-cell/clone.js';
export { Restores } from './restores.js';
export type { Host } from './run.js';
export { promoteStandIn, withStandInDatabase } from './whole/rescue.js';
export { RESTORE_MESSAGE } from './whole/restore.js';
export { hasJournal } from './journal.js';
