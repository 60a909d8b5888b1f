import { existsSync, rmSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { BroadcastChannel } from 'node:worker_threads';
import { CodedError, ignoring, unless } from '../errors.js';
import { hashFile } from '../io/blocks.js';
import { syncPath } from '../io/durable.js';
import { linkOrCopy } from '../io/share-file.js';
import { Progress, type ProgressHandle } from '../progress.js';
import {
  copyDatabase,
  databaseBytes,
  integrityProblems,
  pinDatabase,
} from '../sqlite/database-file.js';
import { comparePages, writeChanges } from './database-changes.js';
import { type Artifact, MANIFEST_FILE } from '../format/manifest.js';

const [WHOLE_FILE, BASE_FILE, CHANGES_FILE, AUTH_FILE] = [
  'database.sqlite',
  'database.base',
  'database.wal',
  'auth.sqlite',
];

/** Below this size a whole copy costs little, and is the simpler thing to have. */
const SHARE_FROM_BYTES = 8 * 1024 * 1024;
/** Changes add up against one base; past this share of the database, a new whole copy is cheaper. */
const MAX_CHANGED_SHARE = 0.25;

const UNREADABLE_CODES = ['ENOENT', 'EACCES', 'EIO'];

export interface SavedDatabase {
  database: Artifact;
  databaseChanges: Artifact | null;
  dbSizeBytes: number;
  dbSha256: string;
  addedBytes: number;
}

/** The whole copy that an earlier snapshot holds. */
export interface DatabaseBase {
  folder: string;
  database: Artifact;
  /** A verification found damage in that snapshot. */
  suspect: boolean;
}

/**
 * Saves the database at `source` into `folder`, durably. As soon as its state is fixed, that is
 * announced on the broadcast channel named `folder`, so that the files can be scanned meanwhile.
 */
export async function saveDatabase(
  source: string,
  folder: string,
  base: DatabaseBase | undefined,
  progress: ProgressHandle,
): Promise<SavedDatabase> {
  const copy = join(folder, WHOLE_FILE);
  const pinned = pinDatabase(source);
  const pinning = new BroadcastChannel(folder);
  let pageSize, worthSharing;
  try {
    pinning.postMessage('pinned');
    pageSize = pinned.pragma('page_size', { simple: true }) as number;
    worthSharing = databaseBytes(pinned) >= SHARE_FROM_BYTES;
    await copyDatabase(pinned, copy, () => new Progress(progress).advance(0));
  } finally {
    pinning.close();
    // While a reader stays, the live log cannot be reset.
    pinned.close();
  }

  const shared = base && worthSharing && (await saveAsChanges(folder, base, pageSize));
  if (shared) {
    rmSync(copy);
    return shared;
  }
  const database = await seal(folder, WHOLE_FILE);
  return {
    database,
    databaseChanges: null,
    dbSizeBytes: database.sizeBytes,
    dbSha256: database.sha256,
    addedBytes: database.sizeBytes,
  };
}

/** Undefined where the base is damaged, or too different to be worth sharing. */
async function saveAsChanges(
  folder: string,
  base: DatabaseBase,
  pageSize: number,
): Promise<SavedDatabase | undefined> {
  const { database } = base;
  const basePath = join(base.folder, database.file);
  if (!unless(UNREADABLE_CODES, () => looksIntact(base))) return undefined;
  const copy = await open(join(folder, WHOLE_FILE));
  let earlier;
  try {
    earlier = await open(basePath).catch(ignoring(...UNREADABLE_CODES));
    const comparison =
      earlier && (await comparePages(copy.fd, earlier.fd, pageSize).catch(ignoring('EIO')));
    if (!comparison) return undefined;
    const { size } = await copy.stat();
    const differingBytes =
      comparison.changed.length * pageSize + Math.max(database.sizeBytes - size, 0);
    if (differingBytes > size * MAX_CHANGED_SHARE) return undefined;

    const changes = await writeChanges(
      join(folder, CHANGES_FILE),
      copy.fd,
      pageSize,
      comparison.changed,
    );
    const linked = await linkOrCopy(basePath, join(folder, BASE_FILE));
    return {
      database: { ...database, file: BASE_FILE },
      databaseChanges: { file: CHANGES_FILE, ...changes },
      dbSizeBytes: size,
      dbSha256: comparison.copySha256,
      addedBytes: changes.sizeBytes + (linked ? 0 : database.sizeBytes),
    };
  } finally {
    await Promise.all([copy.close(), earlier?.close()]);
  }
}

/**
 * The base is hashed only where there is a sign of damage. Rot that leaves no sign is harmless to
 * the new snapshot: a page that has rotted differs from the copy, and so is among the changes.
 */
function looksIntact({ folder, database, suspect }: DatabaseBase): boolean {
  const path = join(folder, database.file);
  const { size, mtimeMs } = statSync(path);
  const untouched = mtimeMs <= statSync(join(folder, MANIFEST_FILE)).mtimeMs;
  if (size !== database.sizeBytes) return false;
  return (untouched && !suspect) || hashFile(path).sha256 === database.sha256;
}

/** Null if the Cell has no login database, or one that has never been written to. */
export async function saveAuthDatabase(path: string, folder: string): Promise<Artifact | null> {
  if (!existsSync(path)) return null;
  const [problem] = statSync(path).size > 0 ? integrityProblems(path, 'quick') : [];
  if (problem) {
    throw new CodedError(
      'failed',
      'AUTH_DATABASE_CORRUPT',
      `${basename(path)} is damaged (${problem}). Move it away, then take or restore a snapshot.`,
    );
  }
  const db = pinDatabase(path);
  try {
    if (databaseBytes(db) === 0) return null;
    await copyDatabase(db, join(folder, AUTH_FILE));
  } finally {
    db.close();
  }
  return seal(folder, AUTH_FILE);
}

async function seal(folder: string, file: string): Promise<Artifact> {
  const path = join(folder, file);
  await syncPath(path);
  return { file, ...hashFile(path) };
}
