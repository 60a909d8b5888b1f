import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathExists } from '../../base/io/paths.js';
import type { Progress } from '../../base/progress.js';
import { distinct, holdsPieces, type Part } from './artifacts.js';
import { readPartIndex } from './file-index.js';
import { isCurrentFormat } from './manifest.js';
import {
  databaseFiles,
  indexFiles,
  openSnapshot,
  type StoredFile,
  storedFiles,
  type StoredSnapshot,
} from './stored-snapshot.js';

// A snapshot can be extracted while it is still being downloaded. The two sides share only the folder,
// so they may be in any threads or processes. The download gives a file its name once it is whole and
// checked. The extraction waits for each name, and removes the file after its last use, so that most
// are gone before they reach the disk.

/** While this file is in the folder, more may come. */
const INCOMING_FILE = '.incoming';
const POLL_MS = 15;

/** The stored files that a whole extraction reads, in the order in which it needs them. */
export function extractionOrder(snapshot: StoredSnapshot): StoredFile[] {
  const { manifest } = snapshot;
  if (!isCurrentFormat(manifest)) return storedFiles(snapshot);
  const { parts } = manifest.artifacts;
  const piecesOf = ({ pieces = [], database }: Part) =>
    database ? [...database.base, ...(database.log?.pieces ?? [])] : pieces;
  return distinct([
    ...indexFiles(snapshot),
    ...databaseFiles(snapshot),
    ...parts.filter(holdsMembers),
    ...parts.flatMap(piecesOf),
  ]);
}

const holdsMembers = (part: Part) => part.holds === 'file' && !holdsPieces(part);

/** Makes `openIncoming` wait for the files that `folder` lacks, until the result is called. */
export async function announceIncoming(folder: string): Promise<() => Promise<void>> {
  const mark = join(folder, INCOMING_FILE);
  await writeFile(mark, '');
  return () => rm(mark);
}

/** Opens a folder that has its manifest and is being filled. It serves one extraction, which uses it up. */
export async function openIncoming(folder: string, progress: Progress): Promise<StoredSnapshot> {
  const snapshot = await openSnapshot(folder);
  // If the download ends without a file, its reader reports it as missing.
  const arrival = async (file: string) => {
    while (!pathExists(join(folder, file)) && pathExists(join(folder, INCOMING_FILE))) {
      progress.advance(0);
      await sleep(POLL_MS);
    }
  };
  const { manifest } = snapshot;
  if (!isCurrentFormat(manifest)) {
    for (const { file } of storedFiles(snapshot)) await arrival(file);
    return snapshot;
  }
  for (const { file } of indexFiles(snapshot)) await arrival(file);

  const usesLeft = new Map<string, number>();
  for (const file of usesOf(snapshot, manifest.artifacts.parts))
    usesLeft.set(file, (usesLeft.get(file) ?? 0) + 1);
  return {
    ...snapshot,
    async reading(file, read) {
      await arrival(file);
      const result = await read();
      const left = (usesLeft.get(file) ?? 0) - 1;
      usesLeft.set(file, left);
      if (left === 0) await rm(join(folder, file));
      return result;
    },
  };
}

/** An archive is read once. A piece is read once for each file or database that has it. */
function* usesOf(snapshot: StoredSnapshot, parts: Part[]): Generator<string> {
  for (const { file } of databaseFiles(snapshot)) yield file;
  for (const { file } of distinct(parts.filter(holdsMembers))) yield file;
  for (const part of parts.filter(holdsPieces)) {
    for (const { pieces = [], log } of readPartIndex(snapshot.folder, part))
      yield* [...new Set(pieces), ...(log?.pieces ?? [])];
  }
}
