import { ftruncateSync } from 'node:fs';
import { withFile, writeAll } from '../../base/io/blocks.js';
import { removeDatabase } from '../../base/sqlite/database-file.js';
import { extractDatabase } from './extract-database.js';
import { isCurrentFormat } from './manifest.js';
import { contentOfDatabase, type PiecedContent, readFrames } from './pieces.js';
import { asFault, type StoredSnapshot } from './stored-snapshot.js';

/**
 * Makes `path` a copy of the database of `to`. Snapshots mostly share a base and the start of a log, and
 * then only the rest of the log is read.
 * @param from The snapshot of which `path` is an unchanged copy, if it is one.
 */
export async function replaceDatabaseCopy(
  path: string,
  from: StoredSnapshot | undefined,
  to: StoredSnapshot,
): Promise<void> {
  if (from && writeDifference(path, from, to)) return;
  removeDatabase(path);
  await extractDatabase(to, path);
}

/** False if the log of `to` lacks a page in which the two may differ. */
function writeDifference(path: string, from: StoredSnapshot, to: StoredSnapshot): boolean {
  const [old, now] = [from, to].map(({ manifest }) =>
    isCurrentFormat(manifest)
      ? contentOfDatabase(manifest.artifacts.database, manifest.dbSizeBytes)
      : undefined,
  );
  const hashes = ({ pieces }: PiecedContent) => pieces.map(({ sha256 }) => sha256).join();
  if (!old || !now || hashes(old) !== hashes(now)) return false;
  const { log, size } = now;
  if (!log) return !old.log;
  const parting = log.pieces.findIndex(({ sha256 }, at) => sha256 !== old.log?.pieces[at]?.sha256);
  const shared = parting < 0 ? log.pieces.length : parting;

  const stale = new Set<number>();
  for (let position = old.size; position < size; position += log.pageSize) stale.add(position);
  try {
    for (const piece of old.log?.pieces.slice(shared) ?? [])
      for (const { position } of readFrames(from.folder, old.log ?? log, piece))
        if (position < size) stale.add(position);
  } catch (error) {
    // That snapshot may have been deleted since it was copied.
    asFault(error);
    return false;
  }
  withFile(path, 'r+', (fd) => {
    for (const piece of log.pieces.slice(shared)) {
      for (const { position, page } of readFrames(to.folder, log, piece)) {
        if (position >= 0 && position < size) writeAll(fd, page, position);
        stale.delete(position);
      }
    }
    ftruncateSync(fd, size);
  });
  return stale.size === 0;
}
