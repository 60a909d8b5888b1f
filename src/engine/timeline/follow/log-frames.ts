import { endianness } from 'node:os';
import { readAt } from '../../io/blocks.js';
import {
  FRAME_HEADER_BYTES,
  frameOffset,
  WAL_HEADER_BYTES,
  walChecksum,
  type WalSums,
} from '../../sqlite/wal-file.js';
import type { LiveLog, LogPosition } from './live-log.js';

const READ_BYTES = 256 * 1024;

export interface Frame {
  number: number;
  page: Buffer;
  /** On a transaction's last frame: the size of the database. Otherwise 0. */
  pageCount: number;
  after: LogPosition;
}

/** The log was written on this machine, so its words have this machine's byte order. */
const LITTLE_ENDIAN = endianness() === 'LE';
const addToChecksum = (sums: WalSums, data: Buffer) => walChecksum(data, sums, LITTLE_ENDIAN);

/** The frames from `from` up to the count `end`, for as long as their salts and checksums hold. */
export function* readFrames(log: LiveLog, from: LogPosition, end = Infinity): Generator<Frame> {
  const frameBytes = FRAME_HEADER_BYTES + log.pageSize;
  let { frames, checksum, commits } = from;
  if (frames === 0) {
    const header = readAt(log.logFd, Buffer.alloc(WAL_HEADER_BYTES), 0);
    if (header.length < WAL_HEADER_BYTES) return;
    checksum = addToChecksum([0, 0], header.subarray(0, 24));
  }
  while (frames < end) {
    const wanted = Math.min(end - frames, Math.ceil(READ_BYTES / frameBytes)) * frameBytes;
    const data = readAt(
      log.logFd,
      Buffer.allocUnsafeSlow(wanted),
      frameOffset(frames + 1, log.pageSize),
    );
    for (let at = 0; at < wanted; at += frameBytes) {
      if (at + frameBytes > data.length || data.readBigUInt64BE(at + 8) !== from.salt) return;
      const page = data.subarray(at + FRAME_HEADER_BYTES, at + frameBytes);
      checksum = addToChecksum(addToChecksum(checksum, data.subarray(at, at + 8)), page);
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
