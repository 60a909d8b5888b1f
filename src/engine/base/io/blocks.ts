import { createHash, hash } from 'node:crypto';
import { closeSync, openSync, readSync, writeSync } from 'node:fs';

// These functions are synchronous, so only workers and child processes may call them.

export const BLOCK_BYTES = 1024 * 1024;

export interface Digest {
  sizeBytes: number;
  sha256: string;
}

/** Fills `buffer` from `position`, as far as the file reaches, and returns the filled part. */
export function readAt(fd: number, buffer: Buffer, position: number): Buffer {
  let filled = 0;
  while (filled < buffer.length) {
    const count = readSync(fd, buffer, filled, buffer.length - filled, position + filled);
    if (count === 0) break;
    filled += count;
  }
  return buffer.subarray(0, filled);
}

/** One write may be short, as when the disk is nearly full. */
export function writeAll(fd: number, data: Uint8Array, position?: number): void {
  for (let written = 0; written < data.length;) {
    const at = position === undefined ? null : position + written;
    written += writeSync(fd, data, written, data.length - written, at);
  }
}

export function sha256Hex(data: Uint8Array | string): string {
  return hash('sha256', data);
}

/** What a Buffer has become on its way from another thread, as a Buffer again. */
export function asBuffer({ buffer, byteOffset, length }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, length);
}

/**
 * Copies all of `source` to `at`, and returns where it ends. `set` and `copy` write into shared memory
 * byte by byte unless both sides are aligned, which is six times as slow as `fill`.
 */
export function copyToShared(source: Uint8Array, target: Buffer, at: number): number {
  if (source.length > 0) target.fill(source, at, at + source.length);
  return at + source.length;
}

export function withFile<T>(path: string, flags: string | number, use: (fd: number) => T): T {
  const fd = openSync(path, flags, 0o600);
  try {
    return use(fd);
  } finally {
    closeSync(fd);
  }
}

const hashBuffer = Buffer.allocUnsafeSlow(BLOCK_BYTES / 4);

export function hashOpenFile(fd: number, onBytes?: (count: number) => void): Digest {
  const digest = createHash('sha256');
  let sizeBytes = 0;
  for (
    let block;
    (block = readAt(fd, hashBuffer, sizeBytes)).length > 0;
    sizeBytes += block.length
  ) {
    digest.update(block);
    onBytes?.(block.length);
  }
  return { sizeBytes, sha256: digest.digest('hex') };
}

export function hashFile(path: string, onBytes?: (count: number) => void) {
  return withFile(path, 'r', (fd) => hashOpenFile(fd, onBytes));
}

const HOLE_BYTES = 4096;
const ZEROS = Buffer.alloc(64 * 1024);

export function isAllZeros(data: Buffer, start = 0, end = data.length): boolean {
  if (data[start] || data[end - 1]) return false;
  for (let at = start; at < end; at += ZEROS.length) {
    const count = Math.min(ZEROS.length, end - at);
    if (data.compare(ZEROS, 0, count, at, at + count) !== 0) return false;
  }
  return true;
}

/**
 * Writes into a stretch of a file that is still empty, and leaves a hole for each disk block of
 * zeros. True if the end was written; otherwise the caller must give the file its length.
 */
export function writeSparse(fd: number, data: Buffer, position: number): boolean {
  let unwritten = 0;
  for (let start = 0; start < data.length;) {
    const end = Math.min(start + HOLE_BYTES - ((position + start) % HOLE_BYTES), data.length);
    if (isAllZeros(data, start, end)) {
      if (unwritten < start) writeAll(fd, data.subarray(unwritten, start), position + unwritten);
      unwritten = end;
    }
    start = end;
  }
  writeAll(fd, data.subarray(unwritten), position + unwritten);
  return unwritten < data.length;
}
