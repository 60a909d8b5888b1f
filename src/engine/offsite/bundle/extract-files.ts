import { createReadStream, mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Entry, entryRefused, isScratchPath, parentOf } from '../../archive/entry.js';
import { gunzip } from '../../archive/gzip.js';
import { readTar } from '../../archive/tar-reader.js';
import { TreeCheck } from '../../archive/tree-check.js';
import { writeFileEntry, writeSymlinkEntry } from '../../archive/write-entry.js';
import { canBeIncluded } from '../../capture/rules.js';
import { INCLUDED_DIRS, INCLUDED_FILES } from '../../cell-layout.js';
import { unless } from '../../errors.js';
import { BLOCK_BYTES } from '../../io/blocks.js';
import { linkOrCopy } from '../../io/share-file.js';
import type { Progress } from '../../progress.js';
import { type Description, MEMBERS } from './payload-format.js';
import { renaming } from './recovery-errors.js';

/** Written, but not flushed. All paths are from `root`. */
export interface ExtractedTree {
  root: string;
  files: Set<string>;
  /** With its entry where the archive has one. Modes and times are not yet set. */
  directories: Map<string, Entry | undefined>;
}

/** Extracts the files of a bundle that has been opened into `folder`. For worker threads only. */
export function extractFiles(
  folder: string,
  { covered }: Description,
  progress: Progress,
): Promise<ExtractedTree> {
  const archive = join(folder, MEMBERS.files);
  progress.begin('unpacking', statSync(archive).size);
  const source = progress.count(createReadStream(archive, { highWaterMark: BLOCK_BYTES }));
  // A bundle may name more than the usual, but nothing that no Cell could have included.
  const check = new TreeCheck(
    covered?.directories.filter(canBeIncluded) ?? INCLUDED_DIRS,
    covered?.files.filter(canBeIncluded) ?? INCLUDED_FILES,
  );
  return extract(gunzip(source), join(folder, 'cell'), check).catch(
    renaming({
      ARCHIVE_INVALID: 'FILE_ARCHIVE_INVALID',
      ARCHIVE_ENTRY_REFUSED: 'FILE_ARCHIVE_ENTRY_REFUSED',
    }),
  );
}

async function extract(
  tar: AsyncIterable<Buffer>,
  root: string,
  check: TreeCheck,
): Promise<ExtractedTree> {
  const { files, directories }: ExtractedTree = { root, files: new Set(), directories: new Map() };
  const links: Entry[] = [];
  const ensureDirectory = (path: string) => {
    if (path === '' || directories.has(path)) return;
    ensureDirectory(parentOf(path));
    // Two names which this volume takes for one share a directory.
    unless(['EEXIST'], () => mkdirSync(join(root, path)));
    directories.set(path, undefined);
  };

  mkdirSync(root);
  for await (const { entry, content } of readTar(tar)) {
    const { path, type, sameAs } = entry;
    if (isScratchPath(path)) continue;
    check.add(entry);
    ensureDirectory(type === 'directory' ? path : parentOf(path));
    if (type === 'directory') directories.set(path, entry);
    else if (type === 'symlink') links.push(entry);
    else if (sameAs === undefined) await writeFileEntry(join(root, path), entry, content);
    else if (files.has(sameAs)) await linkOrCopy(join(root, sameAs), join(root, path));
    else throw entryRefused(path, 'is a link to no file of the archive');
    if (type === 'file') files.add(path);
  }
  // Last, so that nothing is written through one, even where letter case makes two names the same.
  for (const link of links) writeSymlinkEntry(join(root, link.path), link);
  return { root, files, directories };
}
