import type { Stats } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { CodedError, ignoring } from '../errors.js';
import { fileIdentity } from '../io/share-file.js';
import type { Manifest } from './manifest.js';
import { readState, type SnapshotState } from './snapshot-state.js';
import {
  artifactDamaged,
  artifactMissing,
  asDamage,
  openSnapshot,
  storedFiles,
  type StoredFile,
} from './stored-snapshot.js';

/** What a snapshot's folder shows without reading its content. */
export interface Inspection {
  manifest?: Manifest;
  state: SnapshotState;
  filesMissing: boolean;
  /** What is plain to see, and what the last verification found. */
  problems: string[];
  /** The size of each file by its identity, which is the same in all snapshots that share it. */
  sizes: Map<string, number>;
}

export async function inspectSnapshot(folder: string): Promise<Inspection> {
  const [snapshot, state] = await Promise.all([
    openSnapshot(folder).catch(asDamage),
    readState(folder),
  ]);
  const sizes = new Map<string, number>();
  const faults: CodedError[] = [];
  const look = ({ file, sizeBytes }: StoredFile, stats?: Stats) => {
    if (stats) sizes.set(fileIdentity(stats), stats.size);
    if (!stats) faults.push(artifactMissing(file));
    else if (stats.size !== (sizeBytes ?? stats.size)) faults.push(artifactDamaged(file));
  };

  if (snapshot instanceof CodedError) faults.push(snapshot);
  else {
    await Promise.all(
      storedFiles(snapshot).map(async (stored) =>
        look(stored, await stat(join(folder, stored.file)).catch(ignoring('ENOENT', 'ENOTDIR'))),
      ),
    );
  }
  return {
    manifest: snapshot instanceof CodedError ? undefined : snapshot.manifest,
    state,
    filesMissing: faults.some(({ code }) => code === 'SNAPSHOT_ARTIFACT_MISSING'),
    problems: [
      ...new Set([
        ...faults.map(({ message }) => message),
        ...(state.verification?.problems ?? []),
      ]),
    ],
    sizes,
  };
}
