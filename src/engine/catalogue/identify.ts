import { createHash } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { z } from 'zod';
import { type CellLayout, fileStamp } from '../cell-layout.js';
import { CodedError, codeOf, ignoring } from '../errors.js';
import { withDatabase } from '../sqlite/database-file.js';
import { withDatabaseCopy } from '../format/extract-database.js';
import { idInFolderName } from '../format/folders.js';
import { type Manifest, MANIFEST_VERSION, totalBytes } from '../format/manifest.js';
import { readState } from '../format/snapshot-state.js';
import { asDamage, openSnapshot, type StoredSnapshot } from '../format/stored-snapshot.js';

/** A snapshot's row, as far as its folder tells. */
export interface CatalogueFacts extends SnapshotSizes {
  id: string;
  label: string;
  type: Manifest['type'];
  createdAt: Date;
}

export interface SnapshotSizes {
  sizeBytes: number;
  dbSizeBytes: number;
  filesSizeBytes: number;
  fileCount: number;
}

/** As in Relay's rows, `filesSizeBytes` is the size in the archive, where the manifest's is the plain size. */
export function sizesOf(manifest: Manifest): SnapshotSizes {
  const { dbSizeBytes, totalSizeBytes } = manifest;
  const archives =
    manifest.version === 1
      ? undefined
      : manifest.version === 2
        ? [manifest.artifacts.files]
        : manifest.artifacts.parts;
  return {
    sizeBytes: totalSizeBytes,
    dbSizeBytes,
    filesSizeBytes: archives ? totalBytes(archives) : Math.max(totalSizeBytes - dbSizeBytes, 0),
    fileCount: Object.values(manifest.dirStats).reduce((sum, { fileCount }) => sum + fileCount, 0),
  };
}

/** Undefined for a folder that is no snapshot, or one that Relay is still writing. */
export async function identifySnapshot(
  cell: CellLayout,
  folder: string,
): Promise<CatalogueFacts | undefined> {
  const snapshot = await openSnapshot(folder).catch(asDamage);
  if (snapshot instanceof CodedError) return identifyUnreadable(folder);
  const { manifest } = snapshot;
  const { label = manifest.label, imported } = await readState(folder);
  return {
    id:
      manifest.version === MANIFEST_VERSION
        ? manifest.id
        : (idInFolderName(basename(folder)) ?? (await relayId(cell, snapshot))),
    label,
    // Someone brought it here on purpose, so retention leaves it alone.
    type: imported ? 'manual' : manifest.type,
    createdAt: new Date(manifest.timestamp),
    ...sizesOf(manifest),
  };
}

/** One of ours stays listed, as damaged, so that its loss is seen and it can be deleted. */
async function identifyUnreadable(folder: string): Promise<CatalogueFacts | undefined> {
  const id = idInFolderName(basename(folder));
  const stats = await stat(folder).catch(ignoring('ENOENT'));
  if (!id || !stats) return undefined;
  const sizes = { sizeBytes: 0, dbSizeBytes: 0, filesSizeBytes: 0, fileCount: 0 };
  return { id, label: 'Unreadable snapshot', type: 'manual', createdAt: stats.mtime, ...sizes };
}

/** Relay's manifest has no id, but its database holds the snapshot's own row, still in progress. */
async function relayId(cell: CellLayout, snapshot: StoredSnapshot): Promise<string> {
  const OWN_ROW =
    "SELECT id FROM snapshots WHERE status = 'in_progress' AND instr(file_path, ?) > 0";
  const { timestamp } = snapshot.manifest;
  const stored = await withDatabaseCopy(snapshot, cell.state, (path) =>
    withDatabase(path, (db) =>
      db
        .prepare(OWN_ROW)
        .pluck()
        .get(fileStamp(new Date(timestamp))),
    ),
  ).catch((error: unknown) =>
    /^(SQLITE_|ENOENT)/.test(codeOf(error) ?? '') ? undefined : asDamage(error),
  );
  return z.uuid().safeParse(stored).data ?? derivedId(timestamp);
}

/** The same at every start, for a snapshot whose database does not tell. */
function derivedId(seed: string): string {
  const hex = createHash('sha256').update(seed).digest('hex');
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-8$3-8$4-$5');
}
