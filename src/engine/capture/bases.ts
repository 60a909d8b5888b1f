import { join } from 'node:path';
import type { CellLayout } from '../cell-layout.js';
import { snapshotLease } from '../cell-locks.js';
import { CodedError } from '../errors.js';
import type { Release } from '../io/file-lock.js';
import { idInFolderName, listSnapshotFolders } from '../format/folders.js';
import { type CurrentManifest, MANIFEST_VERSION } from '../format/manifest.js';
import { readState } from '../format/snapshot-state.js';
import { asFault, openSnapshot, type StoredSnapshot } from '../format/stored-snapshot.js';

/** An earlier snapshot that a new one may share files with. */
export interface Base extends StoredSnapshot {
  manifest: CurrentManifest;
  imported: boolean;
  /** A verification found damage, so each of its files is hashed before it is shared. */
  suspect: boolean;
}

/**
 * Runs `work` with the newest snapshot of this Cell, leased so that it stays. If that is the safety
 * snapshot of a restore, the restored one comes before it, since the Cell now looks like that.
 */
export async function withBases<T>(
  cell: CellLayout,
  work: (bases: Base[]) => Promise<T>,
): Promise<T> {
  const leases: Release[] = [];
  const open = (name?: string) => {
    const id = name && idInFolderName(name);
    const lease = id && snapshotLease(cell, id).tryAcquire('shared');
    if (!lease) return undefined;
    leases.push(lease);
    return openBase(join(cell.snapshots, name));
  };
  try {
    const names = (await listSnapshotFolders(cell.snapshots)).reverse();
    for (const name of names) {
      const newest = await open(name);
      if (!newest || newest.imported) continue;
      const restored = await open(
        names.find((other) => idInFolderName(other) === newest.manifest.safetyFor),
      );
      return await work(restored ? [restored, newest] : [newest]);
    }
    return await work([]);
  } finally {
    for (const release of leases) release();
  }
}

async function openBase(folder: string): Promise<Base | undefined> {
  const snapshot = await openSnapshot(folder).catch(asFault);
  if (snapshot instanceof CodedError || snapshot.manifest.version !== MANIFEST_VERSION)
    return undefined;
  const state = await readState(folder).catch(asFault);
  if (state instanceof CodedError) return undefined;
  const { verification, imported = false } = state;
  return {
    ...snapshot,
    manifest: snapshot.manifest,
    imported,
    suspect: Boolean(verification?.problems.length),
  };
}
