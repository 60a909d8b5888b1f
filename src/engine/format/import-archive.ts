import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import prettyBytes from 'pretty-bytes';
import { entryRefused } from '../archive/entry.js';
import { readTar } from '../archive/tar-reader.js';
import { CodedError } from '../errors.js';
import { makeDirectory, syncPaths } from '../io/durable.js';
import { diskSpace } from '../io/free-space.js';
import type { Progress } from '../progress.js';
import { ARTIFACT_NAME, MANIFEST_FILE } from './manifest.js';
import { openSnapshot, storedFiles } from './stored-snapshot.js';

const MAX_IMPORT_BYTES = 256 * 1024 ** 3;
const MAX_IMPORT_FILES = 100_000;

/** Present when someone has made the archive with `tar` from a snapshot's folder. */
const SKIPPED_NAME = /^state\.json$|(^|\/)(\._|\.DS_Store$)/;

/**
 * Writes an exported snapshot into the new directory `folder`, durably but unverified. Only plain
 * files with a snapshot's own names are taken, so no entry can reach outside.
 */
export async function receiveArchive(
  archive: AsyncIterable<Buffer>,
  folder: string,
  progress: Progress,
): Promise<void> {
  await makeDirectory(join(folder, 'files'), 0o700);
  const received = new Set<string>();
  let [bytes, count] = [0, 0];
  progress.begin('downloading');

  for await (const { entry, content } of readTar(archive)) {
    await assertRoom(folder, entry.size, (bytes += entry.size), ++count);
    // With or without the folder's name in front.
    const name = entry.path.replace(/^(?!files\/|\.\.\/)[^/]+\//, '');
    if (entry.type === 'directory' || SKIPPED_NAME.test(name)) continue;
    if (entry.type !== 'file' || entry.sameAs) throw entryRefused(entry.path, 'is a link');
    if (name !== MANIFEST_FILE && !ARTIFACT_NAME.test(name))
      throw entryRefused(entry.path, 'is no part of a snapshot');
    if (received.has(name)) throw entryRefused(entry.path, 'occurs twice');
    received.add(name);
    await writeFile(join(folder, name), counted(content, progress), { flag: 'wx', mode: 0o600 });
  }

  const listed = new Set([
    MANIFEST_FILE,
    ...storedFiles(await openSnapshot(folder)).map(({ file }) => file),
  ]);
  const stray = [...received].find((name) => !listed.has(name));
  if (stray) throw entryRefused(stray, 'is not in the manifest');
  await syncPaths([...received, 'files'].map((name) => join(folder, name)));
}

async function assertRoom(
  folder: string,
  size: number,
  totalBytes: number,
  count: number,
): Promise<void> {
  if (totalBytes > MAX_IMPORT_BYTES || count > MAX_IMPORT_FILES) {
    const limits = `${prettyBytes(MAX_IMPORT_BYTES, { binary: true })} in ${MAX_IMPORT_FILES} files`;
    throw new CodedError('too_large', 'ARCHIVE_TOO_LARGE', `Archive too large (max ${limits})`);
  }
  if (size > (await diskSpace(folder)).freeBytes) {
    throw new CodedError(
      'too_large',
      'DISK_FULL',
      `The archive holds a file of ${prettyBytes(size)}, which does not fit on the disk.`,
    );
  }
}

async function* counted(
  content: AsyncIterable<Buffer>,
  progress: Progress,
): AsyncGenerator<Buffer> {
  for await (const piece of content) {
    progress.advance(piece.length);
    yield piece;
  }
}
