import { closeSync, fstatSync, openSync, realpathSync, statSync } from 'node:fs';
import type { Database } from 'better-sqlite3';
import { CodedError, unless } from '../../base/errors.js';
import { readAt } from '../../base/io/blocks.js';
import { openDatabase } from '../../base/sqlite/database-file.js';
import { pageSizeOf, READ_LIVE_FILE } from '../../base/sqlite/side-files.js';
import {
  FRAME_HEADER_BYTES,
  frameOffset,
  WAL_HEADER_BYTES,
  type WalSums,
} from '../../base/sqlite/wal-file.js';
import { type LogHead, type LogPosition, readLogHead } from '../../base/sqlite/wal-index.js';
import { Pace } from './pace.js';

const TORN_READS_ALLOWED = 100_000;
const FRAMES_PER_STEP = 256;

export const DATABASE_REPLACED = 'DATABASE_REPLACED';

export function databaseReplaced(how: string): CodedError {
  return new CodedError('failed', DATABASE_REPLACED, `The database ${how}.`);
}

/**
 * The three files of a live database, read beside SQLite and without it. Their application cannot
 * notice that, and may close the database or change its journal mode at any time.
 */
export class LiveLog {
  readonly pageSize: number;
  readonly databaseFd: number;
  readonly logFd: number;
  private readonly indexFd: number;
  private readonly path: string;
  private checkedCommits?: number;

  constructor(private readonly link: string) {
    // SQLite keeps the log beside the file that a link leads to.
    const path = (this.path = realpathSync(link));
    const opened: number[] = [];
    const open = (suffix: string) => {
      const fd = openSync(path + suffix, READ_LIVE_FILE);
      opened.push(fd);
      if (!fstatSync(fd).isFile()) throw databaseReplaced('has no write-ahead log');
      return fd;
    };
    try {
      [this.indexFd, this.logFd, this.databaseFd] = [open('-shm'), open('-wal'), open('')];
      const pageSize = pageSizeOf(this.databaseFd);
      if (!pageSize) throw databaseReplaced('was overwritten');
      this.pageSize = pageSize;
    } catch (error) {
      for (const fd of opened) closeSync(fd);
      throw error;
    }
  }

  head(): LogHead {
    for (let reads = 1; reads <= TORN_READS_ALLOWED; reads++) {
      const head = readLogHead(this.indexFd);
      if (head) return head;
      if (reads % 1000 === 0 && !this.repairIndex()) break;
    }
    throw databaseReplaced('has a log whose index cannot be read');
  }

  /** Without a connection nothing keeps the log from starting again. */
  pin<T>(read: () => T): T {
    return read();
  }

  get isPinned(): boolean {
    return false;
  }

  unpin(): void {
    // There is no pin to end.
  }

  /** Returns false if it has no means to. */
  protected repairIndex(): boolean {
    return false;
  }

  /**
   * SQLite trusts an index only while a connection keeps it up. One that a crash or a copy has left
   * may be out of date, so unless it is seen to move, it must end where the log does.
   * Resolves with false if it moves: the log may then hold a commit that it is yet to show.
   */
  async checkIndex(pace: Pace): Promise<boolean> {
    const head = this.head();
    const hasMoved = head.commits !== (this.checkedCommits ?? head.commits);
    this.checkedCommits = head.commits;
    if (hasMoved) return false;
    let frames = 0;
    const start: LogPosition = { ...head, frames: 0 };
    for (let from: LogPosition | undefined = start; from;) {
      // Others use the buffer of `readFrames` between two steps.
      const some: Frame[] = [...readFrames(this, from, from.frames + FRAMES_PER_STEP)];
      frames = some.findLast(({ pageCount }) => pageCount > 0)?.after.frames ?? frames;
      from = some.at(-1)?.after;
      await pace.step();
    }
    const header = readAt(this.logFd, Buffer.alloc(WAL_HEADER_BYTES), 0);
    const isOwnLog = header.length < WAL_HEADER_BYTES || header.readBigUInt64BE(16) === head.salt;
    if (this.head().commits !== head.commits) return false;
    if (isOwnLog && frames === head.frames) return true;
    throw databaseReplaced('has a log whose index is out of date');
  }

  close(): void {
    for (const fd of [this.databaseFd, this.logFd, this.indexFd]) closeSync(fd);
  }

  /** A follower that went on reading files which have lost their names would fall silent. */
  assertNotReplaced(): void {
    const files = {
      [this.link]: this.databaseFd,
      [`${this.path}-wal`]: this.logFd,
      [`${this.path}-shm`]: this.indexFd,
    };
    for (const [path, fd] of Object.entries(files)) {
      const named = unless(['ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP'], () => statSync(path));
      const open = fstatSync(fd);
      if (named?.ino !== open.ino || named.dev !== open.dev)
        throw databaseReplaced('was replaced or removed');
    }
  }
}

/**
 * The log of the Cell's own database, which is open in SQLite too. It is never closed: closing any
 * descriptor of a file drops all of this process's locks on it.
 */
export class OwnLog extends LiveLog {
  /** There are two, so that one read transaction can begin before the other ends. */
  private readonly readers: [Database, Database];

  constructor(link: string) {
    const reader = () => openDatabase(realpathSync(link), { readonly: true });
    const readers: [Database, Database] = [reader(), reader()];
    // This first read also attaches the connection to the log, which then cannot be removed.
    if (readers[0].pragma('journal_mode', { simple: true }) !== 'wal')
      throw databaseReplaced('has no write-ahead log');
    super(link);
    this.readers = readers;
  }

  /**
   * Begins a read transaction, under which no frame that `read` has yet to see is overwritten, and
   * ends the one before it once `read` has returned.
   */
  override pin<T>(read: () => T): T {
    const [held, free] = this.readers;
    // BEGIN alone takes no read mark.
    free.exec('BEGIN; PRAGMA schema_version');
    try {
      return read();
    } finally {
      if (held.inTransaction) held.exec('COMMIT');
      this.readers.reverse();
    }
  }

  override get isPinned(): boolean {
    return this.readers[0].inTransaction;
  }

  override unpin(): void {
    if (this.isPinned) this.readers[0].exec('COMMIT');
  }

  /** If a writer was killed between the two copies of the header, a reader makes SQLite repair them. */
  protected override repairIndex(): boolean {
    this.readers[1].pragma('schema_version');
    return true;
  }
}

const READ_BYTES = 256 * 1024;

export interface Frame {
  number: number;
  /** Valid until the next frame. */
  page: Buffer;
  /** On a transaction's last frame: the size of the database. Otherwise 0. */
  pageCount: number;
  after: LogPosition;
}

const buffer = Buffer.allocUnsafeSlow(READ_BYTES);
const words = new Int32Array(buffer.buffer);

/**
 * Adds bytes of `buffer` to a log's checksum. A busy writer's every byte passes here, and the log
 * has this machine's byte order, so it reads the words in place where `walChecksum` converts them.
 */
function addToChecksum(sums: WalSums, start: number, length: number): WalSums {
  let [first, second] = [sums[0] | 0, sums[1] | 0];
  for (let at = start >> 2, end = (start + length) >> 2; at < end; at += 2) {
    first = (first + (words[at] ?? 0) + second) | 0;
    second = (second + (words[at + 1] ?? 0) + first) | 0;
  }
  return [first >>> 0, second >>> 0];
}

/** The frames from `from` up to the count `end`, for as long as their salts and checksums hold. */
export function* readFrames(log: LiveLog, from: LogPosition, end = Infinity): Generator<Frame> {
  const frameBytes = FRAME_HEADER_BYTES + log.pageSize;
  let { frames, checksum, commits } = from;
  if (frames === 0) {
    const header = readAt(log.logFd, buffer.subarray(0, WAL_HEADER_BYTES), 0);
    if (header.length < WAL_HEADER_BYTES) return;
    checksum = addToChecksum([0, 0], 0, 24);
  }
  while (frames < end) {
    const wanted = Math.min(end - frames, Math.floor(READ_BYTES / frameBytes)) * frameBytes;
    const data = readAt(
      log.logFd,
      buffer.subarray(0, wanted),
      frameOffset(frames + 1, log.pageSize),
    );
    for (let at = 0; at < wanted; at += frameBytes) {
      if (at + frameBytes > data.length || data.readBigUInt64BE(at + 8) !== from.salt) return;
      const page = data.subarray(at + FRAME_HEADER_BYTES, at + frameBytes);
      checksum = addToChecksum(
        addToChecksum(checksum, at, 8),
        at + FRAME_HEADER_BYTES,
        page.length,
      );
      if (checksum[0] !== data.readUInt32BE(at + 16) || checksum[1] !== data.readUInt32BE(at + 20))
        return;
      const pageCount = data.readUInt32BE(at + 4);
      if (pageCount > 0) commits = (commits + 1) >>> 0;
      const after = { salt: from.salt, frames: ++frames, checksum, commits };
      yield { number: data.readUInt32BE(at), page, pageCount, after };
    }
  }
}

const word = Buffer.alloc(4);

/** Which page a frame holds, unchecked. */
export function pageNumberOfFrame(log: LiveLog, frame: number): number {
  readAt(log.logFd, word, frameOffset(frame, log.pageSize));
  return word.readUInt32BE();
}

export function readFramePage(log: LiveLog, frame: number, into: Buffer): void {
  readAt(log.logFd, into, frameOffset(frame, log.pageSize) + FRAME_HEADER_BYTES);
}
