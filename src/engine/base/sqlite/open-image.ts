import { fstatSync, realpathSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Database } from 'better-sqlite3';
import { CodedError } from '../errors.js';
import { BLOCK_BYTES, readAt, withFile, writeAll } from '../io/blocks.js';
import { scratchPath } from '../io/durable.js';
import { KeptFiles } from '../io/kept-files.js';
import { inodeOf, signatureOf } from '../io/steady-read.js';
import { askPool } from '../workers/steps.js';
import { valueOf } from '../workers/task-call.js';
import { copyCommitted } from './committed-copy.js';
import { isLocked, pinDatabase, removeDatabase, withDatabase } from './database-file.js';
import { type PageImage, readPages } from './page-image.js';
import { scrubDatabase } from './scrub.js';
import { frameOffset, WAL_HEADER_BYTES } from './wal-file.js';
import { type LogHead, readLogHead } from './wal-index.js';

const INDEX_READS = 10_000;

type Use<T> = (image: PageImage) => Promise<T>;

/** Lets `use` read a database that nobody has open. */
export async function withFileImage<T>(path: string, use: Use<T>): Promise<T> {
  // Closing the last connection also moves any log into the file.
  const size = withDatabase(path, sizeOf);
  const file = await open(path);
  return use({ fd: file.fd, ...size }).finally(() => file.close());
}

/**
 * Lets `use` read one committed state of one of the Cell's own databases. That takes a copy in
 * `folder` only if it is to be scrubbed of deleted data, or if another program keeps it locked.
 */
export async function withDatabaseImage<T>(
  path: string,
  folder: string,
  scrubbed: boolean | undefined,
  use: Use<T>,
): Promise<T> {
  const copy = scratchPath(folder, 'database');
  try {
    try {
      if (!scrubbed) return await withLiveImage(path, use);
      await withLiveImage(path, (image) => {
        writeImage(image, copy);
        return Promise.resolve();
      });
    } catch (error) {
      if (!isLocked(error)) throw error;
      await copyLockedDatabase(path, copy);
    }
    if (scrubbed) scrubDatabase(copy);
    return await withFileImage(copy, use);
  } finally {
    removeDatabase(copy);
  }
}

function writeImage(image: PageImage, path: string): void {
  const buffer = Buffer.allocUnsafe(BLOCK_BYTES);
  withFile(path, 'wx', (fd) => {
    for (let page = 1; page <= image.pageCount; page += BLOCK_BYTES / image.pageSize)
      writeAll(fd, readPages(image, page, buffer));
  });
}

/** Copies one of the Cell's own databases while a program has it open in exclusive locking mode. */
export async function copyLockedDatabase(link: string, copy: string): Promise<void> {
  const path = realpathSync(link);
  const files = new KeptFiles();
  try {
    const fd = await keepOpen(files, path);
    if (await copyCommitted({ path, fd, copy, maxCheckedBytes: 0 })) return;
  } finally {
    files.release();
  }
  const message = `Another program keeps ${link} locked, and never stops writing it.`;
  throw new CodedError('failed', 'DATABASE_BUSY', message);
}

async function keepOpen(files: KeptFiles, path: string): Promise<number> {
  const outcome = await askPool({ keepOpen: path });
  return outcome ? (valueOf(outcome) as number) : files.open(path);
}

/**
 * Lets `use` read the present state of a database that others go on writing, without a copy.
 *
 * A read transaction is held meanwhile. Under it a checkpoint copies only frames that were already
 * committed, and the log does not start over while it has frames left to copy. So those frames stay
 * where they are, and every other page stays as it is in the file.
 */
async function withLiveImage<T>(link: string, use: Use<T>): Promise<T> {
  const path = realpathSync(link);
  const files = new KeptFiles();
  const fd = await keepOpen(files, path);
  const db = pinDatabase(path);
  try {
    if (inodeOf(fstatSync(fd, { bigint: true })) !== inodeOf(statSync(path, { bigint: true })))
      throw replaced();
    const image: PageImage = { fd, ...sizeOf(db) };
    if (db.pragma('journal_mode', { simple: true }) !== 'wal') return await use(image);
    const head = steadyLogHead(await keepOpen(files, `${path}-shm`));
    if (head.frames > 0) image.pageCount = head.pageCount;
    // A commit changes the log's head, and a checkpoint the file.
    const ofFile = signatureOf(fstatSync(fd, { bigint: true }));
    image.signature =
      ofFile && [ofFile, head.salt, head.commits, head.frames, ...head.checksum].join(':');
    return await (head.checkpoint.done < head.frames
      ? withLog(`${path}-wal`, head, image, use)
      : use(image));
  } finally {
    db.close();
    files.release();
  }
}

function sizeOf(db: Database): Pick<PageImage, 'pageSize' | 'pageCount'> {
  const pragma = (name: string) => db.pragma(name, { simple: true }) as number;
  return { pageCount: pragma('page_count'), pageSize: pragma('page_size') };
}

function replaced(): CodedError {
  const message = 'Another program replaced the database or its log while it was read.';
  return new CodedError('failed', 'DATABASE_BUSY', message);
}

/** The index is read until it stands still, so that its checkpoint belongs to its last commit. */
function steadyLogHead(fd: number): LogHead {
  for (let attempt = 0; attempt < INDEX_READS; attempt++) {
    const [head, again] = [readLogHead(fd), readLogHead(fd)];
    if (head && isDeepStrictEqual(head, again)) return head;
  }
  throw new CodedError('failed', 'DATABASE_BUSY', 'The index of the database’s log is not steady.');
}

async function withLog<T>(
  path: string,
  { checkpoint: { done: copiedFrames }, frames: lastFrame, salt }: LogHead,
  image: PageImage,
  use: Use<T>,
): Promise<T> {
  // SQLite holds no lock on the log itself, so this one may be closed.
  const file = await open(path);
  const header = Buffer.alloc(WAL_HEADER_BYTES);
  const readFrameHeader = (frame: number) => {
    const { length } = readAt(file.fd, header, frameOffset(frame, image.pageSize));
    if (length < header.length || header.readBigUInt64BE(8) !== salt) throw replaced();
    return header;
  };
  try {
    const frames = new Uint32Array(new SharedArrayBuffer(4 * (image.pageCount + 1)));
    for (let frame = copiedFrames + 1; frame <= lastFrame; frame++) {
      const page = readFrameHeader(frame).readUInt32BE();
      if (page <= image.pageCount) frames[page] = frame;
    }
    const result = await use({ ...image, log: { fd: file.fd, frames } });
    // A log that starts over is overwritten from its beginning.
    readFrameHeader(copiedFrames + 1);
    return result;
  } finally {
    await file.close();
  }
}
