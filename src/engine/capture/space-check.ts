import prettyBytes from 'pretty-bytes';
import type { Entry } from '../archive/entry.js';
import { compressionRatio, SAMPLE_BYTES } from '../archive/gzip.js';
import { TAR_BLOCK } from '../archive/tar-format.js';
import type { CellLayout } from '../cell-layout.js';
import { CodedError, unless } from '../errors.js';
import { readAt, withFile } from '../io/blocks.js';
import { diskSpace } from '../io/free-space.js';
import { databaseBytes, withDatabase } from '../sqlite/database-file.js';
import { READ_LIVE_FILE } from './live-file.js';

/** Left free, so that a backup never takes the last room that the database needs to commit. */
export const RESERVE_BYTES = 4 * 1024 * 1024;

/** The free space before the snapshot began, and what of it is spoken for. */
export interface Room {
  free: number;
  taken: number;
}

/** Refuses a snapshot whose database alone would not fit in `folder`. */
export async function roomBesideDatabase(
  { root, database }: CellLayout,
  folder: string,
): Promise<Room> {
  const { freeBytes } = await diskSpace(folder);
  const room = { free: freeBytes, taken: withDatabase(database, databaseBytes) + RESERVE_BYTES };
  assertFits(room, root, []);
  return room;
}

/** Refuses a snapshot whose new `entries` would not fit. */
export function assertFits({ free, taken }: Room, root: string, entries: Entry[]): void {
  const needed = (sizeOf: (entry: Entry) => number) =>
    entries.reduce((sum, entry) => sum + TAR_BLOCK + sizeOf(entry), taken);
  if (needed(({ size }) => size) <= free) return;

  // Only when it is tight is it worth opening every file to see how well it compresses.
  const estimate = needed((entry) => entry.size * sampledRatio(root, entry));
  if (estimate > free) {
    throw new CodedError(
      'failed',
      'DISK_FULL',
      `The snapshot needs about ${prettyBytes(estimate)}, but only ${prettyBytes(free)} is free. Delete snapshots or free some space.`,
    );
  }
}

function sampledRatio(root: string, { path, size }: Entry): number {
  if (size < 2 * SAMPLE_BYTES) return 1;
  const sample = unless(['ENOENT', 'EACCES'], () =>
    withFile(`${root}/${path}`, READ_LIVE_FILE, (fd) =>
      readAt(fd, Buffer.allocUnsafe(SAMPLE_BYTES), Math.floor(size / 2)),
    ),
  );
  return sample?.length ? Math.min(compressionRatio(sample), 1) : 1;
}
