import { createHash } from 'node:crypto';
import { closeSync, fstatSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { BLOCK_BYTES, type Digest, readAt } from '../io/blocks.js';
import { HashedFile } from '../io/hashed-file.js';
import { locateWalPages, WalEncoder } from '../sqlite/wal-file.js';
import { artifactDamaged, type StoredSnapshot } from './stored-snapshot.js';

// A large database is saved as a shared earlier copy plus the pages that differ. Those are written
// as a SQLite write-ahead log, so that `cp` and any SQLite tool are enough to put the two together.

export interface PageComparison {
  /** The numbers of the pages that differ, counted from 1. */
  changed: number[];
  copySha256: string;
  baseSha256: string;
}

/** Reads both files once. It yields between blocks, so that this thread keeps feeding the lanes. */
export async function comparePages(
  copy: number,
  base: number,
  pageSize: number,
): Promise<PageComparison> {
  const [copyHash, baseHash] = [createHash('sha256'), createHash('sha256')];
  const [copyBuffer, baseBuffer] = [
    Buffer.allocUnsafe(BLOCK_BYTES),
    Buffer.allocUnsafe(BLOCK_BYTES),
  ];
  const changed: number[] = [];
  const size = Math.max(fstatSync(copy).size, fstatSync(base).size);
  for (let position = 0; position < size; position += BLOCK_BYTES) {
    const [now, before] = [readAt(copy, copyBuffer, position), readAt(base, baseBuffer, position)];
    copyHash.update(now);
    baseHash.update(before);
    for (let at = 0; at < now.length; at += pageSize) {
      const end = at + pageSize;
      if (end > before.length || now.compare(before, at, end, at, end) !== 0)
        changed.push((position + end) / pageSize);
    }
    await nextTurn();
  }
  return { changed, copySha256: copyHash.digest('hex'), baseSha256: baseHash.digest('hex') };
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

/** The snapshot's database as the bytes of one file, in fresh blocks. They are not checked here. */
export function* readDatabaseImage({
  folder,
  manifest,
  database,
  databaseChanges,
}: StoredSnapshot): Generator<Buffer> {
  const base = openSync(join(folder, database.file), 'r');
  let wal: number | undefined;
  try {
    if (databaseChanges) wal = openSync(join(folder, databaseChanges.file), 'r');
    const applyChanges = wal === undefined ? undefined : changesFrom(wal);
    const size = applyChanges ? manifest.dbSizeBytes : fstatSync(base).size;
    // A manifest from elsewhere could otherwise have any number of zeros written.
    if (wal !== undefined && size > fstatSync(base).size + fstatSync(wal).size)
      throw artifactDamaged(database.file);
    for (let position = 0; position < size; position += BLOCK_BYTES) {
      const block = Buffer.allocUnsafe(Math.min(BLOCK_BYTES, size - position));
      block.fill(0, readAt(base, block, position).length);
      applyChanges?.(block, position);
      yield block;
    }
  } finally {
    closeSync(base);
    if (wal !== undefined) closeSync(wal);
  }
}

function changesFrom(wal: number): (block: Buffer, position: number) => void {
  const { pageSize, offsets } = locateWalPages(wal);
  return (block, position) => {
    for (let at = 0; at < block.length; at += pageSize) {
      const offset = offsets.get((position + at) / pageSize + 1);
      if (offset !== undefined) readAt(wal, block.subarray(at, at + pageSize), offset);
    }
  };
}
