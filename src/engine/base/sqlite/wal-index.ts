import { endianness } from 'node:os';
import { readAt } from '../io/blocks.js';
import type { WalSums } from './wal-file.js';

// SQLite's index of its write-ahead log: https://www.sqlite.org/walformat.html#the_wal_index_header

const INDEX_BYTES = 136;
const HEADER_BYTES = 48;
const IS_INITIALIZED = 12;

/** A position in the log. Each time that the log starts again from its beginning, the salt changes. */
export interface LogPosition {
  salt: bigint;
  frames: number;
  checksum: WalSums;
  /** SQLite's count of commits, which goes on when the log starts again. */
  commits: number;
}

/** The last commit, as SQLite's readers see it. */
export interface LogHead extends LogPosition {
  /** This means nothing while the log has no frame. */
  pageCount: number;
  /** How many frames checkpoints have set out to copy, and have copied, into the database file. */
  checkpoint: { begun: number; done: number };
}

const index = Buffer.alloc(INDEX_BYTES);
const word = (at: number) => index[`readUInt32${endianness()}`](at);

/** Reads the `-shm` file. Writers change it with no lock against readers, and a torn read gives undefined. */
export function readLogHead(fd: number): LogHead | undefined {
  // A writer fills the second copy of the header and then the first.
  const isWhole =
    readAt(fd, index, 0).length === INDEX_BYTES &&
    index.compare(index, 0, HEADER_BYTES, HEADER_BYTES, 2 * HEADER_BYTES) === 0 &&
    index[IS_INITIALIZED] === 1;
  if (!isWhole) return undefined;
  return {
    commits: word(8),
    frames: word(16),
    pageCount: word(20),
    checksum: [word(24), word(28)],
    salt: index.readBigUInt64BE(32),
    checkpoint: { done: word(96), begun: word(128) },
  };
}
