import { join } from 'node:path';
import { CodedError } from '../errors.js';
import { listSnapshotFolders } from './folders.js';
import { type CurrentManifest, MANIFEST_VERSION } from './manifest.js';
import { readState } from './snapshot-state.js';
import { asDamage, openSnapshot, type StoredSnapshot } from './stored-snapshot.js';

/** An earlier snapshot that a new one may share files with. */
export interface Base extends StoredSnapshot {
  manifest: CurrentManifest;
  /** A verification found damage, so each of its files is hashed before it is shared. */
  suspect: boolean;
}

/**
 * The newest snapshot of this Cell. If that is the safety snapshot of a restore, the restored one
 * comes before it, since the Cell now looks like that.
 */
export async function findBases(snapshots: string): Promise<Base[]> {
  const names = (await listSnapshotFolders(snapshots)).reverse();
  for (const name of names) {
    const newest = await openBase(join(snapshots, name));
    if (!newest || (await readState(newest.folder)).imported) continue;
    const { safetyFor } = newest.manifest;
    const restoredName = safetyFor && names.find((other) => other.endsWith(`_${safetyFor}`));
    const restored = restoredName && (await openBase(join(snapshots, restoredName)));
    return restored ? [restored, newest] : [newest];
  }
  return [];
}

async function openBase(folder: string): Promise<Base | undefined> {
  const snapshot = await openSnapshot(folder).catch(asDamage);
  if (snapshot instanceof CodedError || snapshot.manifest.version !== MANIFEST_VERSION)
    return undefined;
  const { verification } = await readState(folder);
  return {
    ...snapshot,
    manifest: snapshot.manifest,
    suspect: Boolean(verification?.problems.length),
  };
}
