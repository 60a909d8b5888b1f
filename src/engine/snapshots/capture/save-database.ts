import { open } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { allFinished } from '../../base/concurrency.js';
import { CodedError } from '../../base/errors.js';
import { hashFile, sha256Hex } from '../../base/io/blocks.js';
import {
  copyDatabase,
  databaseBytes,
  isLocked,
  pinDatabase,
} from '../../base/sqlite/database-file.js';
import { checkIntegrity } from '../../base/sqlite/integrity.js';
import { copyLockedDatabase } from '../../base/sqlite/open-image.js';
import { type PageImage, readPages } from '../../base/sqlite/page-image.js';
import { scrubDatabase } from '../../base/sqlite/scrub.js';
import { FRAME_HEADER_BYTES, WAL_HEADER_BYTES, WalEncoder } from '../../base/sqlite/wal-file.js';
import { steps } from '../../base/workers/steps.js';
import {
  type Artifact,
  filesOfDatabase,
  type Piece,
  type StoredDatabase,
} from '../format/artifacts.js';
import { PIECE_BYTES, piecesBytes } from '../format/pieces.js';
import type * as Pieces from '../format/pieces.js';
import { asFault } from '../format/stored-snapshot.js';
import { areIntact, type Base, hasBeenDeadTooLong, isDueForReading } from './bases.js';
import { type Draft, SharedBuffers } from './draft.js';
import { statThroughLink } from './live-file.js';
import {
  differingPages,
  PAGE_HASH_BYTES,
  readPageHashes,
  storePageHashes,
} from '../format/page-hashes.js';
import type * as Pages from '../format/page-hashes.js';
import { Room } from './space-check.js';

const step = steps<typeof Pages>('engine/snapshots/format/page-hashes.js');
const pieceStep = steps<typeof Pieces>('engine/snapshots/format/pieces.js');

/** Once this share of the pages differs from the base, a new base costs little more than a log. */
const MAX_CHANGED_SHARE = 0.5;
/** A log of more transactions than this, or longer than the database, is written anew as one. */
const MAX_TRANSACTIONS = 48;

export interface DatabaseRequest {
  image: PageImage;
  base?: Base;
  room: Room;
  /** Keep no page that has been replaced. */
  repack?: boolean;
  /** A restore is to replace it, so it is hashed, and the base's files are read before they are shared. */
  isAtStake?: boolean;
}

export interface SavedDatabase {
  database: StoredDatabase;
  sizeBytes: number;
}

/** Its first steps are under way when it returns, so the caller may keep its thread busy meanwhile. */
export async function saveDatabase(draft: Draft, request: DatabaseRequest): Promise<SavedDatabase> {
  const { pageSize, pageCount, signature } = request.image;
  const database = { ...(await savePages(draft, request)), signature };
  return { database, sizeBytes: pageSize * pageCount };
}

/** Like `saveDatabase`, for a file of whole pages that nobody writes. SQLite does not open it, so it may be damaged. */
export async function saveDatabaseFile(
  draft: Draft,
  path: string,
  pageSize: number,
  request: Pick<DatabaseRequest, 'base' | 'repack'> = {},
): Promise<StoredDatabase> {
  const room = await Room.at(draft.folder);
  const file = await open(path);
  try {
    const image = { fd: file.fd, pageSize, pageCount: (await file.stat()).size / pageSize };
    return (await saveDatabase(draft, { ...request, image, room })).database;
  } finally {
    await file.close();
  }
}

async function savePages(draft: Draft, request: DatabaseRequest): Promise<StoredDatabase> {
  const { image, base } = request;
  const hashes = Buffer.from(new SharedArrayBuffer(image.pageCount * PAGE_HASH_BYTES));
  if (base?.database?.pageSize !== image.pageSize || mustDropLog(draft, request, base.database))
    return saveWhole(draft, request, hashes, true);

  const { sizeBytes, ...earlier } = base.database;
  const isUnchanged = isUntouched(draft, request, base, earlier);
  const hashing = isUnchanged
    ? []
    : pieceStarts(image).map((page) => step('hashPages', image, page, hashes));
  const [isIntact] = await allFinished([
    areIntact(base, filesOfDatabase(earlier), draft.time, request.isAtStake),
    allFinished(hashing),
  ]);
  if (!isIntact) return saveWhole(draft, request, hashes, isUnchanged);

  let before;
  try {
    before = isUnchanged ? undefined : readPageHashes(base.folder, earlier, sizeBytes);
  } catch (error) {
    asFault(error);
    return saveWhole(draft, request, hashes, false);
  }
  if (before && !before.hashes.equals(hashes)) {
    const changed = await saveChanges(
      draft,
      request,
      { ...earlier, folder: base.folder },
      before,
      hashes,
    );
    return changed ?? saveWhole(draft, request, hashes, false);
  }
  await draft.share(base.folder, filesOfDatabase(earlier));
  return earlier;
}

function mustDropLog({ time }: Draft, { repack }: DatabaseRequest, { log }: StoredDatabase) {
  return log !== undefined && (repack === true || hasBeenDeadTooLong(log.deadSince, time));
}

/** As with a file, its signature is believed except on its turn, and before a restore. */
function isUntouched(
  { time }: Draft,
  { image, isAtStake }: DatabaseRequest,
  base: Base,
  { signature }: StoredDatabase,
): boolean {
  if (signature === undefined || signature !== image.signature || isAtStake) return false;
  return !isDueForReading(sha256Hex(signature), base, time);
}

function pieceStarts({ pageSize, pageCount }: PageImage): number[] {
  const pages = PIECE_BYTES / pageSize;
  return Array.from({ length: Math.ceil(pageCount / pages) }, (_, number) => number * pages + 1);
}

async function saveWhole(
  draft: Draft,
  { image, room }: DatabaseRequest,
  hashes: Buffer,
  needsHashing: boolean,
): Promise<StoredDatabase> {
  const { pageSize, pageCount } = image;
  const { folder, progress } = draft;
  room.take(pageSize * pageCount);
  const base = await allFinished(
    pieceStarts(image).map(async (page) => {
      const piece = await step(
        'storePages',
        folder,
        image,
        page,
        progress.handle,
        needsHashing ? hashes : undefined,
      );
      draft.flush([piece]);
      return piece;
    }),
  );
  return { pageSize, base, baseHashes: storePageHashes(folder, hashes) };
}

/**
 * Stores the changed pages in the log, or gives undefined where the base is no longer worth
 * sharing.
 */
async function saveChanges(
  draft: Draft,
  { image, room, repack }: DatabaseRequest,
  { folder, ...earlier }: StoredDatabase & { folder: string },
  before: ReturnType<typeof readPageHashes>,
  hashes: Buffer,
): Promise<StoredDatabase | undefined> {
  const { pageSize, pageCount } = image;
  const { log } = earlier;
  // The first page is always among them, so that a database which only shrank gets its commit.
  const changed = [...new Set([1, ...differingPages(before.hashes, hashes)])];
  const sinceBase = [...new Set([...changed, ...before.logged])].filter(
    (page) => page <= pageCount,
  );
  const cutOff = Math.max(piecesBytes(earlier.base) / pageSize - pageCount, 0);
  if (repack || sinceBase.length + cutOff > pageCount * MAX_CHANGED_SHARE) return undefined;

  const goesOn =
    log &&
    log.hashes.length < MAX_TRANSACTIONS &&
    piecesBytes(log.pieces) / pageSize + changed.length <= pageCount;
  const kept = { ...earlier, log: goesOn ? log : undefined };
  const pages = goesOn ? changed : sinceBase.sort((a, b) => a - b);
  room.take(pages.length * pageSize);
  await draft.share(folder, filesOfDatabase(kept));
  const empty = { pieces: [], hashes: [], deadSince: log?.deadSince ?? draft.time.toISOString() };
  return { ...kept, log: await appendToLog(draft, image, hashes, pages, kept.log ?? empty) };
}

/** Pieces of the log are small, so that a day's pages are compressed on all cores. */
const LOG_PIECE_BYTES = 2 * 1024 * 1024;

type Log = NonNullable<StoredDatabase['log']>;

/**
 * Writes `pages` as one transaction of a SQLite write-ahead log, so that `cat` and any SQLite tool
 * are enough to apply them.
 * @param log What it goes on from. Without `end`, it begins.
 */
export async function appendToLog(
  draft: Draft,
  image: PageImage,
  hashes: Buffer,
  pages: number[],
  log: Omit<Log, 'end'> & { end?: string },
): Promise<Log> {
  const { pageSize, pageCount } = image;
  const frameBytes = FRAME_HEADER_BYTES + pageSize;
  const encoder = new WalEncoder(log.end);
  const buffers = new SharedBuffers(LOG_PIECE_BYTES);
  const pieces: Promise<Piece>[] = [];
  const store = async (frames: Buffer) => {
    const piece = await pieceStep('storePiece', draft.folder, frames, true);
    draft.flush([piece]);
    return piece;
  };

  await buffers.settling(async () => {
    let buffer = await buffers.next();
    let length = log.end ? 0 : WAL_HEADER_BYTES;
    if (!log.end) encoder.writeHeader(buffer, pageSize);
    for (const page of pages) {
      const frame = buffer.subarray(length, (length += frameBytes));
      const isLast = page === pages.at(-1);
      readPages(image, page, frame.subarray(FRAME_HEADER_BYTES));
      encoder.finishFrame(frame, page, isLast ? pageCount : 0);
      if (!isLast && length + frameBytes <= buffer.length) continue;
      pieces.push(buffers.holdUntil(store(buffer.subarray(0, length))));
      draft.progress.advance(0);
      if (!isLast) [buffer, length] = [await buffers.next(), 0];
    }
  });
  return {
    pieces: [...log.pieces, ...(await Promise.all(pieces))],
    hashes: [...log.hashes, ...storePageHashes(draft.folder, hashes, pages)],
    end: encoder.end,
    deadSince: log.deadSince,
  };
}

const AUTH_FILE = 'auth.sqlite';

/**
 * Copies the login database. It gives null if the Cell has none, or one that has never been
 * written to.
 */
export async function saveAuthDatabase(
  path: string,
  folder: string,
  repack = false,
): Promise<Artifact | null> {
  const stats = statThroughLink(path);
  if (!stats) return null;
  const [problem] = stats.size > 0 ? checkIntegrity(path, 'quick').problems : [];
  if (problem) {
    throw new CodedError(
      'failed',
      'AUTH_DATABASE_CORRUPT',
      `${basename(path)} is damaged (${problem}). Move it away, then take or restore a snapshot.`,
    );
  }
  const copy = join(folder, AUTH_FILE);
  try {
    if (!(await copyUnlessEmpty(path, copy))) return null;
  } catch (error) {
    if (!isLocked(error)) throw error;
    await copyLockedDatabase(path, copy);
  }
  if (repack) scrubDatabase(copy);
  return { file: AUTH_FILE, ...hashFile(copy) };
}

async function copyUnlessEmpty(path: string, copy: string): Promise<boolean> {
  const db = pinDatabase(path);
  try {
    if (databaseBytes(db) === 0) return false;
    await copyDatabase(db, copy);
    return true;
  } finally {
    db.close();
  }
}
