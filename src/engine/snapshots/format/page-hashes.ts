import { hash } from 'node:crypto';
import { looksCompressible } from '../../base/archive/gzip.js';
import { Progress, type ProgressHandle } from '../../base/progress.js';
import { type PageImage, readPages } from '../../base/sqlite/page-image.js';
import type { Artifact, Piece, StoredDatabase } from './artifacts.js';
import { PIECE_BYTES, pieceBuffer, type PiecedContent, readInOrder, storePiece } from './pieces.js';
import { readStored, storeFile } from './stored-file.js';

// A snapshot keeps a hash of every page that it stores, so that the next one finds the changed pages
// without reading the stored database. A record is a page's number, big-endian, and then its hash.

export const PAGE_HASH_BYTES = 16;
const RECORD_BYTES = 4 + PAGE_HASH_BYTES;
const RECORDS_PER_FILE = Math.floor(PIECE_BYTES / RECORD_BYTES);

/** A block of this size stays in the processor's cache between reading and hashing. */
const READ_BYTES = 256 * 1024;

/** Pages hold what strangers have uploaded, so this must be a hash for which no collision can be made. */
export function hashPage(page: Buffer, target: Buffer, offset: number): void {
  target.write(hash('sha256', page, 'binary'), offset, PAGE_HASH_BYTES, 'binary');
}

export function hashInto(
  hashes: Uint8Array,
  pages: Buffer,
  firstPage: number,
  pageSize: number,
): void {
  const target = Buffer.from(hashes.buffer, hashes.byteOffset, hashes.byteLength);
  for (let at = 0, page = firstPage; at < pages.length; at += pageSize, page++)
    hashPage(pages.subarray(at, at + pageSize), target, (page - 1) * PAGE_HASH_BYTES);
}

/**
 * Hashes a piece's worth of pages into `hashes`, which is shared memory with a slot for every
 * page.
 */
export function hashPages(image: PageImage, firstPage: number, hashes: Uint8Array): void {
  const { pageSize, pageCount } = image;
  const lastPage = Math.min(firstPage + PIECE_BYTES / pageSize - 1, pageCount);
  for (let page = firstPage; page <= lastPage; page += READ_BYTES / pageSize)
    hashInto(hashes, readPages(image, page, pieceBuffer.subarray(0, READ_BYTES)), page, pageSize);
}

/** The hash of each page of stored content, whose pieces hold whole pages. */
export function hashContent(
  folder: string,
  content: PiecedContent,
  pageSize: number,
  onStretch: (stretch: Buffer) => void,
): Buffer {
  const hashes = Buffer.alloc((content.size / pageSize) * PAGE_HASH_BYTES);
  let page = 1;
  for (const stretch of readInOrder(folder, content)) {
    hashInto(hashes, stretch, page, pageSize);
    page += stretch.length / pageSize;
    onStretch(stretch);
  }
  return hashes;
}

/** Stores a piece's worth of pages. With `hashes`, it also does what `hashPages` does. */
export function storePages(
  folder: string,
  image: PageImage,
  firstPage: number,
  progress: ProgressHandle,
  hashes?: Uint8Array,
): Piece {
  new Progress(progress).advance(0);
  const pages = readPages(image, firstPage, pieceBuffer);
  if (hashes) hashInto(hashes, pages, firstPage, image.pageSize);
  return storePiece(folder, pages, looksCompressible(pages));
}

/** @param pages By default, all. */
export function storePageHashes(
  folder: string,
  hashes: Buffer,
  pages = Array.from({ length: hashes.length / PAGE_HASH_BYTES }, (_, index) => index + 1),
): Artifact[] {
  return Array.from({ length: Math.ceil(pages.length / RECORDS_PER_FILE) }, (_, number) => {
    const share = pages.slice(number * RECORDS_PER_FILE, (number + 1) * RECORDS_PER_FILE);
    const records = Buffer.allocUnsafe(share.length * RECORD_BYTES);
    share.forEach((page, position) => {
      const at = records.writeUInt32BE(page, position * RECORD_BYTES);
      copyHash(hashes, (page - 1) * PAGE_HASH_BYTES, records, at);
    });
    return storeFile(folder, records, 'pages');
  });
}

/** The hash of each page of a stored database, page 1 first, and the pages that its log holds. */
export function readPageHashes(
  folder: string,
  { baseHashes, log, pageSize }: StoredDatabase,
  sizeBytes: number,
): { hashes: Buffer; logged: Set<number> } {
  const pageCount = sizeBytes / pageSize;
  const hashes = Buffer.alloc(pageCount * PAGE_HASH_BYTES);
  const logged = new Set<number>();
  for (const [number, file] of [...baseHashes, ...(log?.hashes ?? [])].entries()) {
    const records = readStored(folder, file);
    for (let at = 0; at + RECORD_BYTES <= records.length; at += RECORD_BYTES) {
      const page = records.readUInt32BE(at);
      if (page < 1 || page > pageCount) continue;
      copyHash(records, at + 4, hashes, (page - 1) * PAGE_HASH_BYTES);
      if (number >= baseHashes.length) logged.add(page);
    }
  }
  return { hashes, logged };
}

/** The pages of `now` that `before` lacks or has otherwise. */
export function differingPages(before: Buffer, now: Buffer): number[] {
  const pages: number[] = [];
  for (let at = 0; at < now.length; at++) {
    if (now[at] === before[at]) continue;
    const page = Math.floor(at / PAGE_HASH_BYTES) + 1;
    pages.push(page);
    at = page * PAGE_HASH_BYTES - 1;
  }
  return pages;
}

/** For so few bytes a loop is several times as fast as `copy`. */
function copyHash(source: Buffer, from: number, target: Buffer, to: number): void {
  for (let at = 0; at < PAGE_HASH_BYTES; at++) target[to + at] = source[from + at] ?? 0;
}
