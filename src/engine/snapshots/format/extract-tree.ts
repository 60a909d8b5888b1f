import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import {
  contentBytesOf,
  type Entry,
  parentOf,
  TreeCheck,
  within,
} from '../../base/archive/entry.js';
import {
  setDirectoryAttributes,
  setFileAttributes,
  writeSymlinkEntry,
} from '../../base/archive/write-entry.js';
import { forEachLimited } from '../../base/concurrency.js';
import { CodedError } from '../../base/errors.js';
import { hashFile, withFile } from '../../base/io/blocks.js';
import { linkOrCopy, syncPaths } from '../../base/io/durable.js';
import type { Progress } from '../../base/progress.js';
import { steps, STEPS_IN_FLIGHT } from '../../base/workers/steps.js';
import { readIndex } from './file-index.js';
import { isCurrentFormat, isOwnFormat } from './manifest.js';
import { unpackOlderPart } from './older.js';
import type * as Older from './older.js';
import type * as Parts from './parts.js';
import { copyDamaged, type WantedFile } from './parts.js';
import { pieceFinder, writePieced } from './pieces.js';
import type { StoredSnapshot } from './stored-snapshot.js';

const step = steps<typeof Parts>('engine/snapshots/format/parts.js');
const olderStep = steps<typeof Older>('engine/snapshots/format/older.js');

export interface Extraction {
  /** If given, only the entries at and under these paths are written. */
  paths?: string[];
  /** The result is removed at once, so it is not flushed. */
  isDrill?: boolean;
}

/** Writes entries into `root`, durably. It must hold none of them. */
export async function extractTree(
  snapshot: StoredSnapshot,
  root: string,
  progress: Progress,
  { paths, isDrill }: Extraction = {},
): Promise<{ fileCount: number; sizeBytes: number }> {
  const { wanted, savedDirectories } = await select(snapshot, root, paths);
  // Parents come first. An archive need not list the directories that its files lie in.
  const directories = new Set<string>();
  const addDirectory = (path: string) => {
    if (path === '' || directories.has(path)) return;
    addDirectory(parentOf(path));
    directories.add(path);
  };
  for (const { entry } of wanted)
    addDirectory(entry.type === 'directory' ? entry.path : parentOf(entry.path));
  const unknown = paths?.find(
    (path) => !directories.has(path) && !wanted.some(({ entry }) => entry.path === path),
  );
  if (unknown !== undefined) {
    throw new CodedError('not_found', 'FILE_NOT_FOUND', 'File not found', {
      detail: `The snapshot does not hold ${JSON.stringify(unknown)}.`,
    });
  }

  const files = wanted.map(({ entry }) => entry).filter(({ type }) => type === 'file');
  const sizeBytes = contentBytesOf(files);
  progress.begin('unpacking', sizeBytes);
  // A volume that ignores letter case may take two of them for one.
  for (const path of directories) mkdirSync(join(root, path), { recursive: true });
  await writeEntries(snapshot, wanted, progress);
  const written = ['', ...directories, ...files.map(({ path }) => path)];
  if (!isDrill) await syncPaths(written.map((path) => join(root, path)));
  for (const path of [...directories].reverse()) {
    const entry = savedDirectories.get(path);
    if (entry) setDirectoryAttributes(join(root, path), entry);
  }
  return { fileCount: files.length, sizeBytes };
}

async function select(snapshot: StoredSnapshot, root: string, paths?: string[]) {
  const isWanted = paths ? within(paths) : () => true;
  const tree = new TreeCheck(snapshot.coveredDirs, snapshot.coveredFiles);
  const wanted: WantedEntry[] = [];
  const savedDirectories = new Map<string, Entry>();
  for await (const { file: part, entries } of readIndex(snapshot)) {
    for (const entry of entries) {
      tree.add(entry);
      if (entry.type === 'directory') savedDirectories.set(entry.path, entry);
      if (isWanted(entry.path)) wanted.push({ part, entry, destination: join(root, entry.path) });
    }
  }
  return { wanted, savedDirectories };
}

export interface WantedEntry extends WantedFile {
  /** The `file` that the index gave with the entry. */
  part: string;
}

/**
 * Writes files and links of a snapshot, each checked against its hash, but not yet flushed. Their
 * directories must exist. Nothing is overwritten.
 */
export async function writeEntries(
  snapshot: StoredSnapshot,
  wanted: WantedEntry[],
  progress: Progress,
): Promise<void> {
  const { originals, links } = separateHardLinks(
    wanted.filter(({ entry }) => entry.type === 'file'),
  );
  await writeFiles(snapshot, originals, progress);
  for (const [original, { entry, destination }] of links) {
    await linkOrCopy(original, destination);
    progress.advance(entry.size);
  }
  // Links come last, so that nothing is written through one, even where letter case makes two names the same.
  for (const { entry, destination } of wanted)
    if (entry.type === 'symlink') writeSymlinkEntry(destination, entry);
}

function separateHardLinks(files: WantedEntry[]) {
  const linked = new Set(files.map(({ entry }) => entry.sameAs));
  const firstNames = new Map<string, string>();
  const originals: WantedEntry[] = [];
  const links: [original: string, WantedEntry][] = [];
  for (const file of files) {
    const { path, sameAs = path, sha256 } = file.entry;
    // The names can differ in content if the file changed while the snapshot was taken.
    const identity = linked.has(sameAs) ? [sameAs, sha256].join('\0') : undefined;
    const original = identity && firstNames.get(identity);
    if (original) links.push([original, file]);
    else originals.push(file);
    if (identity && !original) firstNames.set(identity, file.destination);
  }
  return { originals, links };
}

async function writeFiles(
  snapshot: StoredSnapshot,
  files: WantedEntry[],
  progress: Progress,
): Promise<void> {
  const { folder, manifest, reading } = snapshot;
  const byPart = new Map<string, WantedFile[]>();
  for (const { part, ...file } of files.filter(({ entry }) => !entry.pieces))
    if (!byPart.get(part)?.push(file)) byPart.set(part, [file]);

  await forEachLimited(byPart, STEPS_IN_FLIGHT, ([part, wanted]) => {
    if (isCurrentFormat(manifest))
      return reading(part, () => step('unpackPart', folder, part, wanted, progress.handle));
    if (isOwnFormat(manifest))
      return olderStep('unpackOlderPart', folder, part, wanted, progress.handle);
    // Relay's one archive is too long for a step. It holds a hard-linked file under its first name.
    const stored = wanted.map(({ entry, destination }) => ({
      entry: { ...entry, path: entry.sameAs ?? entry.path },
      destination,
    }));
    return unpackOlderPart(folder, part, stored, progress.handle);
  });

  if (!isCurrentFormat(manifest)) return;
  const contentOf = pieceFinder(manifest.artifacts.parts);
  const large = files.filter(({ entry }) => entry.pieces);
  await forEachLimited(large, STEPS_IN_FLIGHT, async ({ entry, destination }) => {
    await writePieced(snapshot, contentOf(entry), destination, progress);
    // The pieces' hashes cannot show that a log has every page that changed.
    if (entry.log && hashFile(destination).sha256 !== entry.sha256) throw copyDamaged(entry.path);
    withFile(destination, 'r+', (fd) => setFileAttributes(fd, entry));
  });
}
