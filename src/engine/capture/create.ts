import { join } from 'node:path';
import { type CellLayout, INCLUDED_DIRS } from '../cell-layout.js';
import {
  makeDirectory,
  publish,
  removeTree,
  scratchPath,
  sweepScratch,
  syncPath,
  writeDurably,
} from '../io/durable.js';
import { RELAY_VERSION, SCHEMA_CONTRACT_VERSION } from '../package-info.js';
import { Progress, type ProgressHandle } from '../progress.js';
import { openBases } from './bases.js';
import { type Capture, captureCell } from './capture.js';
import { PARTIAL, snapshotFolderName } from '../format/folders.js';
import {
  type CurrentManifest,
  formatManifest,
  MANIFEST_FILE,
  MANIFEST_VERSION,
  type Provenance,
  totalBytes,
} from '../format/manifest.js';

const MAX_WARNINGS = 100;

export interface SnapshotRequest extends Pick<CurrentManifest, 'id' | 'label' | 'type' | 'cellId'> {
  cell: CellLayout;
  time: Date;
  provenance?: Provenance;
  /** The folders of earlier snapshots to share files with, best first. The caller keeps them there. */
  bases: string[];
  /**
   * Makes it the safety snapshot of a restore. That may become the only copy of the Cell, so it
   * shares no part unread, except those that the restore has just verified.
   */
  safety?: { restoring: string; verifiedFiles: string[] };
}

export interface CreatedSnapshot {
  manifest: CurrentManifest;
  /** Paths that hold data which could not be read. */
  unsaved: string[];
}

/** The caller holds the snapshot lock. The folder gets its name only when all of it is durable. */
export async function createSnapshot(
  request: SnapshotRequest,
  progress: ProgressHandle,
): Promise<CreatedSnapshot> {
  const { cell, safety } = request;
  await sweepScratch(cell.snapshots, PARTIAL);
  const folder = scratchPath(cell.snapshots, PARTIAL);
  const destination = join(cell.snapshots, snapshotFolderName(request.time, request.id));
  try {
    await makeDirectory(join(folder, 'files'), 0o700);
    const onlyTrusted = safety && new Set(safety.verifiedFiles);
    const bases = await openBases(request.bases);
    const capture = await captureCell({
      cell,
      folder,
      bases,
      onlyTrusted,
      progress: new Progress(progress),
    });
    const manifest = describeSnapshot(request, capture);
    await syncPath(join(folder, 'files'));
    await writeDurably(join(folder, MANIFEST_FILE), formatManifest(manifest));
    await publish(folder, destination);
    return {
      manifest,
      unsaved: capture.findings.filter(({ unsaved }) => unsaved).map(({ path }) => path),
    };
  } catch (error) {
    // If even this fails, the next snapshot sweeps it up.
    await removeTree(folder).catch(() => undefined);
    throw error;
  }
}

function describeSnapshot(request: SnapshotRequest, capture: Capture): CurrentManifest {
  const { saved, auth, index, parts, findings } = capture;
  const { database, databaseChanges } = saved;
  const dirStats: CurrentManifest['dirStats'] = {};
  for (const { directory, holds, entryCount, contentBytes } of parts) {
    const stats = (dirStats[directory] ??= { fileCount: 0, sizeBytes: 0 });
    if (holds === 'file') stats.fileCount += entryCount;
    stats.sizeBytes += contentBytes;
  }
  // What the snapshot lacks comes first, so that the limit cuts off lesser warnings.
  const warnings = [...findings]
    .sort((a, b) => Number(b.unsaved ?? false) - Number(a.unsaved ?? false))
    .slice(0, MAX_WARNINGS)
    .map(({ path, problem }) => `${path} ${problem}`);
  if (findings.length > MAX_WARNINGS) warnings.push(`and ${findings.length - MAX_WARNINGS} more`);

  return {
    version: MANIFEST_VERSION,
    id: request.id,
    timestamp: request.time.toISOString(),
    label: request.label,
    type: request.type,
    cellId: request.cellId,
    provenance: request.provenance,
    relayVersion: RELAY_VERSION,
    schemaContractVersion: SCHEMA_CONTRACT_VERSION,
    includedDirs: INCLUDED_DIRS.filter((directory) => directory in dirStats),
    excludedDirs: ['backups', 'snapshots'],
    coveredDirs: [...INCLUDED_DIRS],
    dirStats,
    dbSizeBytes: saved.dbSizeBytes,
    dbSha256: saved.dbSha256,
    filesSizeBytes: totalBytes(Object.values(dirStats)),
    totalSizeBytes: totalBytes([database, databaseChanges, auth, index, ...parts]),
    addedBytes: saved.addedBytes + capture.addedPartBytes + totalBytes([auth, index]),
    warnings,
    unsavedCount: findings.filter(({ unsaved }) => unsaved).length,
    safetyFor: request.safety?.restoring ?? null,
    artifacts: { database, databaseChanges, auth, index, parts },
  };
}
