import { statSync } from 'node:fs';
import { join } from 'node:path';
import { CodedError, unless } from '../../base/errors.js';
import { steps } from '../../base/workers/steps.js';
import type { Artifact, Part, StoredDatabase } from '../format/artifacts.js';
import { readState } from '../format/folders.js';
import { isCurrentFormat, MANIFEST_FILE } from '../format/manifest.js';
import type * as StoredFiles from '../format/stored-file.js';
import { asFault, openSnapshot } from '../format/stored-snapshot.js';

const step = steps<typeof StoredFiles>('engine/snapshots/format/stored-file.js');

const DAY_MS = 86_400_000;
/** Times can lie and disks can rot, so all that is shared unread is read once in this time. */
const REREAD_MS = 30 * DAY_MS;
/** Deleted data is carried along no longer than this. */
const MAX_DEAD_MS = 30 * DAY_MS;

/** An earlier snapshot that a new one may share files with. */
export interface Base {
  folder: string;
  parts: Part[];
  database?: StoredDatabase & { sizeBytes: number };
  takenMs: number;
  warnings: string[];
  /** A file of it that is newer than this has been written to, or found damaged. */
  trustedUntilMs: number;
}

/** Opens those of `folders` that can be read and are of the present format. */
export async function openBases(folders: string[]): Promise<Base[]> {
  const bases = await Promise.all(folders.map((folder) => openBase(folder).catch(asFault)));
  return bases.filter((base): base is Base => base !== undefined && !(base instanceof CodedError));
}

async function openBase(folder: string): Promise<Base | undefined> {
  const { manifest } = await openSnapshot(folder);
  if (!isCurrentFormat(manifest)) return undefined;
  const { verification, imported } = await readState(folder);
  const { parts, database } = manifest.artifacts;
  return {
    folder,
    parts,
    // No check shows that page hashes from elsewhere are those of the pages.
    database: imported ? undefined : { ...database, sizeBytes: manifest.dbSizeBytes },
    warnings: manifest.warnings,
    takenMs: Date.parse(manifest.timestamp),
    trustedUntilMs: verification?.problems.length
      ? -Infinity
      : statSync(join(folder, MANIFEST_FILE)).mtimeMs,
  };
}

/** Content has a turn in each period, set by its hash, so that every snapshot rereads a share. */
export function isDueForReading(sha256: string, { takenMs }: Base, now: Date): boolean {
  const turn = (parseInt(sha256.slice(0, 8), 16) / 2 ** 32) * REREAD_MS;
  const period = (time: number) => Math.floor((time - turn) / REREAD_MS);
  return period(takenMs) !== period(now.getTime());
}

export function hasBeenDeadTooLong(deadSince: string | undefined, now: Date): boolean {
  return deadSince !== undefined && Math.abs(now.getTime() - Date.parse(deadSince)) >= MAX_DEAD_MS;
}

/**
 * Whether files of a base may be shared. Each is read if there is a sign of damage, or on its turn.
 * @param isAtStake They may become the only copy, so each is read.
 */
export async function areIntact(
  base: Base,
  files: Artifact[],
  now: Date,
  isAtStake = false,
): Promise<boolean> {
  for (const file of files) {
    const stats = unless(['ENOENT', 'EACCES', 'EIO'], () => statSync(join(base.folder, file.file)));
    if (stats?.size !== file.sizeBytes) return false;
    const trusted =
      !isAtStake &&
      stats.mtimeMs <= base.trustedUntilMs &&
      !isDueForReading(file.sha256, base, now);
    if (!trusted && (await step('findDamaged', base.folder, [file])).length > 0) return false;
  }
  return true;
}
