import { randomBytes } from 'node:crypto';
import { fstatSync } from 'node:fs';
import { readAt } from '../io/blocks.js';

// SQLite's write-ahead log format: https://www.sqlite.org/fileformat2.html#walformat

const HEADER_BYTES = 32;
const FRAME_HEADER_BYTES = 24;
const MAGIC_LITTLE_ENDIAN_CHECKSUMS = 0x377f0682;
const FORMAT_VERSION = 3007000;

/** Encodes pages as one transaction of a log, which SQLite applies when it finds it beside a database. */
export class WalEncoder {
  readonly header = Buffer.alloc(HEADER_BYTES);
  private readonly salt = randomBytes(8);
  private sums: [number, number] = [0, 0];

  constructor(pageSize: number) {
    this.header.writeUInt32BE(MAGIC_LITTLE_ENDIAN_CHECKSUMS, 0);
    this.header.writeUInt32BE(FORMAT_VERSION, 4);
    this.header.writeUInt32BE(pageSize, 8);
    this.seal(this.header, 16, [this.header.subarray(0, 24)]);
  }

  /** @param commitPageCount On the last frame only: the size of the database, in pages. */
  frame(pageNumber: number, page: Buffer, commitPageCount = 0): Buffer {
    const frame = Buffer.concat([Buffer.alloc(FRAME_HEADER_BYTES), page]);
    frame.writeUInt32BE(pageNumber, 0);
    frame.writeUInt32BE(commitPageCount, 4);
    this.seal(frame, 8, [frame.subarray(0, 8), page]);
    return frame;
  }

  /** Writes the salt at `offset`, and after it the running checksum with `covered` added. */
  private seal(target: Buffer, offset: number, covered: Buffer[]): void {
    this.salt.copy(target, offset);
    let [first, second] = this.sums;
    for (const data of covered) {
      const words = new DataView(data.buffer, data.byteOffset, data.length);
      for (let at = 0; at < data.length; at += 8) {
        first = (first + words.getInt32(at, true) + second) | 0;
        second = (second + words.getInt32(at + 4, true) + first) | 0;
      }
    }
    this.sums = [first, second];
    target.writeInt32BE(first, offset + 8);
    target.writeInt32BE(second, offset + 12);
  }
}

/** Where each page lies in a log that `WalEncoder` wrote. */
export function locateWalPages(fd: number): { pageSize: number; offsets: Map<number, number> } {
  const word = Buffer.alloc(4);
  const wordAt = (position: number) =>
    readAt(fd, word, position).length === 4 ? word.readUInt32BE() : 0;
  const pageSize = Math.max(wordAt(8), 512);
  const offsets = new Map<number, number>();
  const { size } = fstatSync(fd);
  for (let at = HEADER_BYTES; at < size; at += FRAME_HEADER_BYTES + pageSize) {
    offsets.set(wordAt(at), at + FRAME_HEADER_BYTES);
  }
  return { pageSize, offsets };
}
