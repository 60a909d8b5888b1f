import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { type CodedError, ignoring } from '../errors.js';
import { fileIdentity } from '../io/share-file.js';
import type { Manifest } from '../format/manifest.js';
import { readState, type SnapshotState } from '../format/snapshot-state.js';
import {
  artifactDamaged,
  artifactMissing,
  asFault,
  openSnapshot,
  SNAPSHOT_UNREADABLE,
  storedFiles,
  type StoredFile,
} from '../format/stored-snapshot.js';

/** What a snapshot's folder shows without reading its content. */
export interface Inspection {
  manifest?: Manifest;
  state: SnapshotState;
  filesMissing: boolean;
  /** The system refused a file, so the snapshot may yet be whole, and may be pinned. */
  unreadable: boolean;
  /** What is plain to see, and what the last verification found. */
  problems: string[];
  /** The size of each file by its identity, which is the same in all snapshots that share it. */
  sizes: Map<string, number>;
}

export async function inspectSnapshot(folder: string, open = openSnapshot): Promise<Inspection> {
  const faults: CodedError[] = [];
  const noteFault = (error: unknown) => void faults.push(asFault(error));
  const snapshot = await open(folder).catch(noteFault);
  const state = (await readState(folder).catch(noteFault)) ?? {};

  const sizes = new Map<string, number>();
  const look = async ({ file, sizeBytes }: StoredFile) => {
    const stats = await stat(join(folder, file)).catch(ignoring('ENOENT', 'ENOTDIR'));
    if (stats) sizes.set(fileIdentity(stats), stats.size);
    if (!stats) faults.push(artifactMissing(file));
    else if (stats.size !== (sizeBytes ?? stats.size)) faults.push(artifactDamaged(file));
  };
  if (snapshot) await Promise.all(storedFiles(snapshot).map((file) => look(file).catch(noteFault)));

  return {
    manifest: snapshot?.manifest,
    state,
    filesMissing: faults.some(({ code }) => code === 'SNAPSHOT_ARTIFACT_MISSING'),
    unreadable: faults.some(({ code }) => code === SNAPSHOT_UNREADABLE),
    problems: [
      ...new Set([
        ...faults.map(({ message }) => message),
        ...(state.verification?.problems ?? []),
      ]),
    ],
    sizes,
  };
}
