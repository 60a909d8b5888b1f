import type { CellLayout } from './cell-layout.js';
import { FileLock } from './io/file-lock.js';

/** Held by the one process that serves the Cell. */
export const serverLock = (cell: CellLayout) => new FileLock(cell, 'server');

/** Held by whatever adds a snapshot or replaces the Cell's content: one at a time. */
export const snapshotLock = (cell: CellLayout) => new FileLock(cell, 'snapshot');

/** Held from the moment a snapshot fixes the database until its files are packed. */
export const captureLock = (cell: CellLayout) => new FileLock(cell, 'capture');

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
