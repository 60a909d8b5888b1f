import { ftruncateSync } from 'node:fs';
import { allFinished } from '../../base/concurrency.js';
import { withFile } from '../../base/io/blocks.js';
import { removeDatabase } from '../../base/sqlite/database-file.js';
import { steps } from '../../base/workers/steps.js';
import { extractDatabase } from './extract-database.js';
import { isCurrentFormat } from './manifest.js';
import type * as Pieces from './pieces.js';
import { contentOfDatabase, type PiecedContent, readFrames, writeLog } from './pieces.js';
import { asFault, type StoredSnapshot } from './stored-snapshot.js';

// Unpacking a whole database is most of what it costs to look into a snapshot. These functions unpack less.

const step = steps<typeof Pieces>('engine/snapshots/format/pieces.js');

function contentOf({ manifest }: StoredSnapshot): PiecedContent | undefined {
  return isCurrentFormat(manifest)
    ? contentOfDatabase(manifest.artifacts.database, manifest.dbSizeBytes)
    : undefined;
}

/** Makes a new file that is the snapshot's database at `positions`, and may have holes elsewhere. */
export async function extractPages(
  snapshot: StoredSnapshot,
  path: string,
  positions: number[],
): Promise<void> {
  const content = contentOf(snapshot);
  if (!content) return extractDatabase(snapshot, path);
  withFile(path, 'wx', (fd) => ftruncateSync(fd, content.size));
  let end = 0;
  await allFinished(
    content.pieces.map(async (piece) => {
      const start = end;
      end += piece.contentBytes;
      if (positions.some((position) => position >= start && position < end))
        await step('writePiece', snapshot.folder, piece, path, [start]);
    }),
  );
  writeLog(snapshot.folder, content, path);
}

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
  const [old, now] = [contentOf(from), contentOf(to)];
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
  const rest = now.log?.pieces.slice(shared);
  for (const position of writeLog(to.folder, now, path, rest)) stale.delete(position);
  return stale.size === 0;
}
