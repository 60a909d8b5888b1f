import { createReadStream } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { createGunzip, deflateRawSync, gzipSync } from 'node:zlib';
import { codeOf, messageOf } from '../errors.js';
import { archiveInvalid } from './byte-reader.js';

export const SAMPLE_BYTES = 4096;
const STREAM_CHUNK_BYTES = 256 * 1024;

/** Compressed size over plain size, for a few KiB of data. */
export function compressionRatio(sample: Buffer): number {
  return (
    deflateRawSync(sample, { level: 1, windowBits: 12, memLevel: 5, chunkSize: 2 * SAMPLE_BYTES })
      .length / sample.length
  );
}

/** Judged by a sample from the middle, since media files often start with a textual header. */
export function looksCompressible(data: Buffer): boolean {
  if (data.length <= 4 * SAMPLE_BYTES) return true;
  const middle = data.length >> 1;
  return compressionRatio(data.subarray(middle, middle + SAMPLE_BYTES)) < 0.9;
}

/** A whole gzip stream. Any number of them, joined, are again one gzip stream. */
export function gzipMember(data: Buffer, compress: boolean): Buffer {
  // One output chunk that is large enough spares zlib from joining several.
  return gzipSync(data, {
    level: compress ? 1 : 0,
    memLevel: 9,
    chunkSize: data.length + (data.length >> 10) + 128,
  });
}

/** Decompresses a stream of one or more members. Damage is thrown as `ARCHIVE_INVALID`. */
export async function* gunzip(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const input = source instanceof Readable ? source : Readable.from(source, { objectMode: false });
  try {
    // A failure on either side destroys the last stream, so it surfaces in the iteration.
    yield* pipeline(input, createGunzip({ chunkSize: STREAM_CHUNK_BYTES }), () => undefined);
  } catch (error) {
    throw codeOf(error)?.startsWith('Z_') ? archiveInvalid(messageOf(error)) : error;
  }
}

export function gunzipFile(path: string): AsyncGenerator<Buffer> {
  return gunzip(createReadStream(path, { highWaterMark: STREAM_CHUNK_BYTES }));
}
