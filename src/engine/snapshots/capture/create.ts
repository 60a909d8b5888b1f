import { existsSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Database } from 'better-sqlite3';
import { parentOf, within } from '../../base/archive/entry.js';
import { type CellLayout, searchIndexFile } from '../../base/cell-layout.js';
import { captureLock } from '../../base/cell-locks.js';
import { allFinished } from '../../base/concurrency.js';
import {
  type DocumentFile,
  documentIds,
  listDocuments,
  possiblePaths,
} from '../../base/document-files.js';
import { publish, removeTree, scratchPath, sweepScratch } from '../../base/io/durable.js';
import { pathExists } from '../../base/io/paths.js';
import { Progress, type ProgressHandle } from '../../base/progress.js';
import { ifReadable, READ_WAIT_MS, removeDatabase } from '../../base/sqlite/database-file.js';
import { withDatabaseImage } from '../../base/sqlite/open-image.js';
import { vacuumDatabase } from '../../base/sqlite/scrub.js';
import { PARTIAL, snapshotFolderName } from '../format/folders.js';
import { NO_RULES, type SaveRules } from '../format/rules.js';
import { type Base, openBases } from './bases.js';
import { Draft } from './draft.js';
import {
  type CreatedSnapshot,
  finishSnapshot,
  type SnapshotContent,
  type SnapshotIdentity,
} from './finish.js';
import type { Warning } from './live-file.js';
import { saveAuthDatabase, saveDatabase } from './save-database.js';
import { type Covering, saveFiles } from './save-files.js';
import { Room } from './space-check.js';

export type { CreatedSnapshot };

export interface SnapshotRequest extends SnapshotIdentity {
  cell: CellLayout;
  /** The folders of earlier snapshots to share files with, best first. The caller keeps them there. */
  bases: string[];
  rules?: SaveRules;
  /** Hold no deleted or replaced data, and clear it from the Cell's own databases too. */
  repack?: boolean;
  /**
   * It goes into this folder instead of the Cell's snapshots. Deleting an upload does not wait for
   * such a snapshot.
   */
  into?: string;
  /**
   * Makes it the safety snapshot of a restore. That may become the only copy of what the restore
   * replaces, so all of that is hashed, and none of it is shared unread.
   */
  safety?: {
    /** The id of the snapshot to be restored. Clearing the Cell has none. */
    restoring?: string;
    covering?: Covering;
    /** What the restore may replace, if not everything. */
    paths?: string[];
    database?: boolean;
    /** Live files outside `paths` are hashed too, so that one which has rotted is found. */
    hashesAll?: boolean;
  };
}

/**
 * Takes a snapshot of the live Cell. The databases are saved as pages (`save-database.ts`) while the
 * files are scanned, shared with earlier snapshots or packed (`save-files.ts`). All of it goes into
 * a `Draft`, a hidden folder that gets its name only when all of it is durable.
 *
 * The caller ensures that no other snapshot is being written into the same parent folder.
 */
export async function createSnapshot(
  request: SnapshotRequest,
  progress: ProgressHandle,
): Promise<CreatedSnapshot> {
  const { cell, time, id, safety, into = cell.snapshots } = request;
  await sweepScratch(into, PARTIAL);
  const folder = scratchPath(into, PARTIAL);
  try {
    const draft = await Draft.begin(folder, time, new Progress(progress));
    if (request.repack) removeDatabase(searchIndexFile(cell));
    const warnings = request.repack ? await vacuumOwnDatabases(cell) : [];
    const release = request.into ? undefined : await captureLock(cell).acquire();
    const content = await capture(draft, request).finally(release);
    content.files.set.warnings.push(...warnings);
    const created = await finishSnapshot(draft, request, content, safety?.restoring);
    await publish(folder, join(into, snapshotFolderName(time, id)));
    return created;
  } catch (error) {
    // If even this fails, the next snapshot sweeps it up.
    await removeTree(folder).catch(() => undefined);
    throw error;
  }
}

/**
 * Without a vacuum the next snapshot, such as the one behind a push, would copy the deleted rows
 * again.
 */
async function vacuumOwnDatabases({
  root,
  database,
  authDatabase,
}: CellLayout): Promise<Warning[]> {
  const warnings: Warning[] = [];
  for (const path of [database, authDatabase]) {
    const bytes = statSync(path, { throwIfNoEntry: false })?.size;
    if (!bytes) continue;
    // All of it passes through a temporary file and the log.
    (await Room.at(root)).take(2 * bytes);
    const obstacle = vacuumDatabase(path);
    if (obstacle === undefined) continue;
    const problem = `still holds deleted data, which this snapshot lacks but later ones will copy: ${obstacle}`;
    warnings.push({ path: basename(path), problem });
  }
  return warnings;
}

const MAX_ROUNDS = 4;

/**
 * The database is fixed before the files are scanned, and our own deletions wait for the capture
 * lock, so each row in the snapshot has its file. Relay does not wait. If it has deleted a document
 * meanwhile, all is saved again. A file that has vanished since the scan may only have been moved,
 * so the files are then saved again. Each round shares what the one before has stored.
 */
async function capture(draft: Draft, request: SnapshotRequest): Promise<SnapshotContent> {
  const { cell, repack } = request;
  const [earlier, room] = await Promise.all([openBases(request.bases), Room.at(draft.folder)]);
  let { saved, files, documents } = await captureAll(draft, request, earlier, room);
  for (let round = 1; ; round++) {
    const isOutdated = isAnyDeleted(cell, documents);
    const vanished = files.set.warnings.filter((warning) => warning.vanished);
    if ((!isOutdated && vanished.length === 0) || round === MAX_ROUNDS) {
      // Single files come and go in a busy Cell. One that went with its folder is likely elsewhere.
      for (const warning of vanished)
        warning.unsaved ||= !pathExists(join(cell.root, parentOf(warning.path)));
      const problem = 'kept losing documents while it was saved, so the last may lack their files';
      if (isOutdated) files.set.warnings.push({ path: basename(cell.database), problem });
      const auth = await saveAuthDatabase(cell.authDatabase, draft.folder, repack);
      return { saved, files, auth };
    }
    const database = { ...saved.database, sizeBytes: saved.sizeBytes };
    const bases = [{ ...files.set.asBase(), database }, ...earlier];
    if (isOutdated) ({ saved, files, documents } = await captureAll(draft, request, bases, room));
    else files = await captureFiles(draft, request, bases, room);
  }
}

/** The result's `documents` are those from just before and just after the database was fixed. */
async function captureAll(draft: Draft, request: SnapshotRequest, bases: Base[], room: Room) {
  const { cell, repack, safety } = request;
  draft.progress.begin('scanning');
  const isAtStake = safety !== undefined && safety.database !== false;

  const before = readLive(cell, listDocuments) ?? [];
  let onFixed: () => void;
  const fixed = new Promise<void>((resolve) => (onFixed = resolve));
  // The image is given up as soon as it is saved: while a reader stays, the live log cannot start over.
  const savingDatabase = withDatabaseImage(cell.database, draft.folder, repack, (image) => {
    onFixed();
    const base = bases.find(({ database }) => database);
    return saveDatabase(draft, { image, base, room, repack, isAtStake });
  });
  await Promise.race([fixed, savingDatabase]);
  const documents = before.concat(readLive(cell, listDocuments) ?? []);
  const [saved, files] = await allFinished([
    savingDatabase,
    captureFiles(draft, request, bases, room),
  ]);
  return { saved, files, documents };
}

function captureFiles(draft: Draft, request: SnapshotRequest, bases: Base[], room: Room) {
  const { cell, rules = NO_RULES, repack, safety } = request;
  return saveFiles(draft, {
    root: cell.root,
    rules,
    bases,
    room,
    repack,
    isAtStake: safety && (safety.paths ? within(safety.paths) : () => true),
    hashesAll: safety?.hashesAll,
    covering: safety?.covering,
  });
}

/** Whether one of `documents` has lost both its row and its file. */
function isAnyDeleted(cell: CellLayout, documents: DocumentFile[]): boolean {
  const ids = documents.length > 0 ? readLive(cell, documentIds) : undefined;
  const left = new Set(ids);
  const hasFile = (document: DocumentFile) =>
    possiblePaths(document).some((path) => existsSync(join(cell.root, path)));
  return ids !== undefined && documents.some((one) => !left.has(one.id) && !hasFile(one));
}

function readLive<T>({ database }: CellLayout, read: (db: Database) => T): T | undefined {
  return ifReadable(database, read, { readonly: true, timeout: READ_WAIT_MS });
}
