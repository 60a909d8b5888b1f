import { createHash } from 'node:crypto';
import { fstatSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { BLOCK_BYTES, type Digest, readAt } from '../io/blocks.js';
import { HashedFile } from '../io/hashed-file.js';
import { WalEncoder } from '../sqlite/wal-file.js';

// A large database is saved as a shared earlier copy plus the pages that differ. Those are written
// as a SQLite write-ahead log, so that `cp` and any SQLite tool are enough to put the two together.

export interface PageComparison {
  /** The numbers of the pages that differ, counted from 1. */
  changed: number[];
  copySha256: string;
}

/** Reads both files once. It yields between blocks, so that the lane’s other task goes on. */
export async function comparePages(
  copy: number,
  base: number,
  pageSize: number,
): Promise<PageComparison> {
  const copyHash = createHash('sha256');
  const [copyBuffer, baseBuffer] = [
    Buffer.allocUnsafe(BLOCK_BYTES),
    Buffer.allocUnsafe(BLOCK_BYTES),
  ];
  const changed: number[] = [];
  const size = fstatSync(copy).size;
  for (let position = 0; position < size; position += BLOCK_BYTES) {
    const [now, before] = [readAt(copy, copyBuffer, position), readAt(base, baseBuffer, position)];
    copyHash.update(now);
    for (let at = 0; at < now.length; at += pageSize) {
      const end = at + pageSize;
      if (end > before.length || now.compare(before, at, end, at, end) !== 0)
        changed.push((position + end) / pageSize);
    }
    await nextTurn();
  }
  return { changed, copySha256: copyHash.digest('hex') };
}

export function writeChanges(
  path: string,
  copy: number,
  pageSize: number,
  changed: number[],
): Promise<Digest> {
  const buffer = Buffer.allocUnsafe(pageSize);
  const page = (number: number) => readAt(copy, buffer, (number - 1) * pageSize);
  const wal = new WalEncoder(pageSize);
  return HashedFile.create(path, (file) => {
    file.write(wal.header);
    for (const number of changed) if (number !== 1) file.write(wal.frame(number, page(number)));
    // The first page always comes last, so that there is a commit even when nothing has changed.
    file.write(wal.frame(1, page(1), fstatSync(copy).size / pageSize));
  });
}
