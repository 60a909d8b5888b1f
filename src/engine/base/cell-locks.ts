import type { CellLayout } from './cell-layout.js';
import { CodedError } from './errors.js';
import { FileLock } from './io/file-lock.js';

/** Held by the one process that serves the Cell. */
export const serverLock = (cell: CellLayout) => new FileLock(cell, 'server');

/** Shared by the worker process of whoever has claimed the Cell. It is free once that has gone too. */
export const workerLock = (cell: CellLayout) => new FileLock(cell, 'worker');

/** Shared by the commands that have the Cell open, whose scratch files are not abandoned. */
export const commandsLock = (cell: CellLayout) => new FileLock(cell, 'commands');

/** Held by whatever adds a snapshot or replaces the Cell's content: one at a time. */
export const snapshotLock = (cell: CellLayout) => new FileLock(cell, 'snapshot');

export const SNAPSHOT_BUSY = 'Another snapshot operation is already in progress';

/** Runs `work` under the snapshot lock, or refuses at once. */
export function withSnapshotLock<T>(cell: CellLayout, work: () => Promise<T>): Promise<T> {
  const busy = () =>
    new CodedError('conflict', 'SNAPSHOT_BUSY', SNAPSHOT_BUSY, { isTransient: true });
  return snapshotLock(cell).hold('exclusive', busy, work);
}

/** Held from the moment a snapshot fixes the database until its files are packed. */
export const captureLock = (cell: CellLayout) => new FileLock(cell, 'capture');

/** Held from deciding that a snapshot is spare until it is gone, so that two cannot count on each other. */
export const retentionLock = (cell: CellLayout) => new FileLock(cell, 'retention');

/** Held while a backup is compared with earlier ones, or the record of sudden losses changes. */
export const lossesLock = (cell: CellLayout) => new FileLock(cell, 'losses');

/** Held by whatever makes, reads or prunes bundles for the Cell: one at a time. */
export const recoveryLock = (cell: CellLayout) => new FileLock(cell, 'recovery');

/** Shared by all that have a throwaway copy of a database. With nobody holding it, any such copy is abandoned. */
export const scratchDatabasesLock = (cell: CellLayout) => new FileLock(cell, 'scratch-databases');

/** Shared by everything that reads one snapshot; deleting it needs the lock alone. */
export const snapshotLease = (cell: CellLayout, id: string) =>
  new FileLock(cell, `snapshot-${encodeURIComponent(id)}`);

/**
 * Resolves once no snapshot can still need a file whose row was deleted before this call. Delete
 * the row, await this, then remove the file, all inside one pass through the write gate.
 */
export async function capturesFinished(cell: CellLayout): Promise<void> {
  const release = await captureLock(cell).acquire('shared');
  release();
}
