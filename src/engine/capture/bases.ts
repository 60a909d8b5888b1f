import { CodedError } from '../errors.js';
import { type CurrentManifest, MANIFEST_VERSION } from '../format/manifest.js';
import { readState } from '../format/snapshot-state.js';
import { asFault, openSnapshot, type StoredSnapshot } from '../format/stored-snapshot.js';

/** An earlier snapshot that a new one may share files with. */
export interface Base extends StoredSnapshot {
  manifest: CurrentManifest;
  /** A verification found damage, so each of its files is hashed before it is shared. */
  suspect: boolean;
}

/** Those of `folders` that can be read and are of the present format. */
export async function openBases(folders: string[]): Promise<Base[]> {
  return (await Promise.all(folders.map(openBase))).filter((base) => base !== undefined);
}

async function openBase(folder: string): Promise<Base | undefined> {
  const snapshot = await openSnapshot(folder).catch(asFault);
  if (snapshot instanceof CodedError || snapshot.manifest.version !== MANIFEST_VERSION)
    return undefined;
  const state = await readState(folder).catch(asFault);
  if (state instanceof CodedError) return undefined;
  const { verification } = state;
  return {
    ...snapshot,
    manifest: snapshot.manifest,
    suspect: Boolean(verification?.problems.length),
  };
}
