import { closeSync, fstatSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { BLOCK_BYTES, readAt } from '../io/blocks.js';
import { locateWalPages } from '../sqlite/wal-file.js';
import { artifactDamaged, type StoredSnapshot } from './stored-snapshot.js';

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
