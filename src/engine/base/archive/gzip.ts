import { createReadStream } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { crc32, createGunzip, deflateRawSync, gunzipSync, gzipSync } from 'node:zlib';
import { codeOf, messageOf } from '../errors.js';
import { archiveInvalid } from './byte-reader.js';

export const SAMPLE_BYTES = 4096;
const SAMPLE_SPACING = 2 * 1024 * 1024;
const STREAM_CHUNK_BYTES = 256 * 1024;

/** Compressed size over plain size, for a few KiB of data. */
export function compressionRatio(sample: Buffer): number {
  return (
    deflateRawSync(sample, { level: 1, windowBits: 12, memLevel: 5, chunkSize: 2 * SAMPLE_BYTES })
      .length / sample.length
  );
}

const byteCounts = new Uint16Array(256);

/**
 * In data that does not compress, two bytes are equal one time in 256. Samples are taken away from
 * the start, since media files often begin with a textual header.
 */
export function looksCompressible(data: Buffer): boolean {
  if (data.length < SAMPLE_BYTES) return true;
  const samples = Math.ceil(data.length / SAMPLE_SPACING);
  for (let sample = 0.5; sample < samples; sample++) {
    const start = Math.floor(((data.length - SAMPLE_BYTES) * sample) / samples);
    let equalPairs = 0;
    byteCounts.fill(0);
    for (let at = start; at < start + SAMPLE_BYTES; at++) {
      const byte = data[at] ?? 0;
      const earlier = byteCounts[byte] ?? 0;
      equalPairs += earlier;
      byteCounts[byte] = earlier + 1;
    }
    if (equalPairs > (1.5 * SAMPLE_BYTES ** 2) / 2 / 256) return true;
  }
  return false;
}

/** A whole gzip stream. Any number of them, joined, are again one gzip stream. */
export function gzipMember(data: Buffer, compress = true): Buffer {
  if (!compress) return Buffer.concat(storedMember(data));
  // One output chunk that is large enough spares zlib from joining several.
  const chunkSize = data.length + (data.length >> 10) + 128;
  // Longer blocks need fewer Huffman tables, which saves a tenth of the time where there are many.
  const memLevel = data.length > STREAM_CHUNK_BYTES ? 9 : 8;
  return gzipSync(data, { level: 1, chunkSize, memLevel });
}

// RFC 1952 for the member, and RFC 1951 section 3.2.4 for blocks that are stored as they are.
const STORED_HEADER = Buffer.from('1f8b08000000000000ff', 'hex');
const [MAX_STORED_BLOCK, BLOCK_HEADER_BYTES, TRAILER_BYTES] = [0xffff, 5, 8];

const storedBlocks = (size: number) => Math.max(Math.ceil(size / MAX_STORED_BLOCK), 1);

export function storedMemberBytes(size: number): number {
  return STORED_HEADER.length + storedBlocks(size) * BLOCK_HEADER_BYTES + size + TRAILER_BYTES;
}

/** A gzip member that holds `data` uncompressed, in slices of it and the framing between them. */
export function storedMember(data: Buffer): Buffer[] {
  const slices: Buffer[] = [STORED_HEADER];
  for (let left = storedBlocks(data.length), at = 0; left > 0; left--, at += MAX_STORED_BLOCK) {
    const block = data.subarray(at, at + MAX_STORED_BLOCK);
    const header = Buffer.allocUnsafe(BLOCK_HEADER_BYTES);
    header.writeUInt8(Number(left === 1));
    header.writeUInt16LE(block.length, 1);
    header.writeUInt16LE(block.length ^ 0xffff, 3);
    slices.push(header, block);
  }
  const trailer = Buffer.allocUnsafe(TRAILER_BYTES);
  trailer.writeUInt32LE(crc32(data));
  trailer.writeUInt32LE(data.length, 4);
  return [...slices, trailer];
}

/** The content of one member, which the caller checks by a hash. A stored one is unpacked in place. */
export function unpackMember(member: Buffer, maxBytes: number): Buffer {
  const statedBytes = member.length > TRAILER_BYTES ? member.readUInt32LE(member.length - 4) : 0;
  const size = Math.min(statedBytes, maxBytes);
  const isStored =
    member.length === storedMemberBytes(size) &&
    STORED_HEADER.equals(member.subarray(0, STORED_HEADER.length));
  if (isStored) {
    for (let at = 0, from = STORED_HEADER.length; at < size; at += MAX_STORED_BLOCK) {
      from += BLOCK_HEADER_BYTES;
      member.copyWithin(at, from, (from += MAX_STORED_BLOCK));
    }
    return member.subarray(0, size);
  }
  try {
    return gunzipSync(member, { chunkSize: size + 64, maxOutputLength: maxBytes });
  } catch (error) {
    throw asArchiveDamage(error);
  }
}

function asArchiveDamage(error: unknown): unknown {
  const isDamage = /^(Z_|ERR_BUFFER_TOO_LARGE)/.test(codeOf(error) ?? '');
  return isDamage ? archiveInvalid(messageOf(error)) : error;
}

/** Decompresses a stream of one or more members. Damage is thrown as `ARCHIVE_INVALID`. */
export async function* gunzip(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const input = source instanceof Readable ? source : Readable.from(source, { objectMode: false });
  try {
    // A failure on either side destroys the last stream, so it surfaces in the iteration.
    yield* pipeline(input, createGunzip({ chunkSize: STREAM_CHUNK_BYTES }), () => undefined);
  } catch (error) {
    throw asArchiveDamage(error);
  }
}

export function gunzipFile(path: string): AsyncGenerator<Buffer> {
  return gunzip(createReadStream(path, { highWaterMark: STREAM_CHUNK_BYTES }));
}
