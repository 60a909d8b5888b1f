import { chmod, rm, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { type Entry, topDirectoryOf } from '../../base/archive/entry.js';
import { AUTH_DATABASE_FILE, cellLayout, DATABASE_FILE } from '../../base/cell-layout.js';
import { syncPath } from '../../base/io/durable.js';
import { liesIn } from '../../base/io/paths.js';
import { Progress, type ProgressHandle } from '../../base/progress.js';
import { extractDatabase } from '../../snapshots/format/extract-database.js';
import { extractTree } from '../../snapshots/format/extract-tree.js';
import { readIndex } from '../../snapshots/format/file-index.js';
import { openSnapshot, type StoredSnapshot } from '../../snapshots/format/stored-snapshot.js';
import {
  checkedRootAs,
  recordedRoots,
  type RepairedPaths,
  repairRootPaths,
} from '../../snapshots/inspect/root-paths.js';
import { type Disarmed, disarmDatabase } from './disarm.js';
import { type ExtractRequest, writeDatabase } from './extract.js';
import { fillTarget } from './fill-target.js';

const ENV_FILE = /(^|\/)\.env(\.[^/]*)?$/;

/** A clone does not get these names at the top of a Cell. */
const LEFT_OUT = [
  // The key to the stored secrets, and logins that lie in the clear.
  /^(\.keyfile|codex|home)$/,
  ENV_FILE,
  // Relay's copies of the host's agent settings.
  /^backups$/,
  // The capabilities that plugins were granted.
  /^plugins\.lock$/,
  // Old copies of the databases, which still have their secrets.
  /^(damaged-.*|relay(-auth|-ops)?\.db.+)$/,
];

export interface Cloned {
  files: number;
  bytes: number;
  changes: Disarmed[];
  /** The names at the top of the Cell, and the `.env` files below, that the snapshot has and the clone lacks. */
  leftOut: string[];
  /** The symbolic links that were removed because they led out of the clone. */
  linksRemoved: string[];
  rootPaths: RepairedPaths;
}

/**
 * Writes a snapshot into a new directory as a Cell that can harm nobody. It gets no `relay-ops.db`,
 * so it begins a lineage of its own and knows no vault or token. Its database appears last and
 * already disarmed, so a clone that was interrupted cannot be started.
 */
export async function cloneSnapshot(
  { folder, target: root, rootAs }: Pick<ExtractRequest, 'folder' | 'target' | 'rootAs'>,
  progress: ProgressHandle,
): Promise<Cloned> {
  const seenAt = rootAs === undefined ? root : checkedRootAs(rootAs);
  const snapshot = await openSnapshot(folder);
  const { paths, leftOut, links, envFiles } = await chooseEntries(snapshot);
  const target = cellLayout(root);

  const cloned = await fillTarget(target, async (claim) => {
    await claim(paths);
    const tree = await extractTree(snapshot, root, new Progress(progress), { paths });
    for (const path of envFiles) await removeEntry(join(root, path));
    const linksRemoved = await removeLinksOut(root, links);
    const extract = (path: string) => extractDatabase(snapshot, path);
    const rows = await writeDatabase(target, DATABASE_FILE, extract, (path) => {
      const formerRoots = recordedRoots(snapshot);
      const rootPaths = repairRootPaths(path, { root, formerRoots, rootAs: seenAt });
      return { rootPaths, changes: disarmDatabase(path, seenAt) };
    });
    return { files: tree.fileCount, bytes: tree.sizeBytes, leftOut, linksRemoved, ...rows };
  });
  await syncPath(root);
  return cloned;
}

async function chooseEntries(snapshot: StoredSnapshot) {
  const isLeftOut = (top: string) => LEFT_OUT.some((pattern) => pattern.test(top));
  const tops = new Set<string>();
  const links: Entry[] = [];
  const envFiles: string[] = [];
  for await (const { entries } of readIndex(snapshot)) {
    for (const entry of entries) {
      const top = topDirectoryOf(entry.path);
      tops.add(top);
      if (isLeftOut(top) || entry.type === 'directory') continue;
      if (ENV_FILE.test(entry.path)) envFiles.push(entry.path);
      else if (entry.type === 'symlink') links.push(entry);
    }
  }
  return {
    paths: [...tops].filter((top) => !isLeftOut(top)),
    leftOut: [
      ...[...tops].filter(isLeftOut),
      ...envFiles,
      ...(snapshot.auth ? [AUTH_DATABASE_FILE] : []),
    ].sort(),
    links,
    envFiles,
  };
}

/** A write through such a link would reach the original, or whatever else it names. */
async function removeLinksOut(root: string, links: Entry[]): Promise<string[]> {
  const removed: string[] = [];
  for (const { path, target = '' } of links) {
    const link = join(root, path);
    const folder = dirname(link);
    // The first test follows a chain of links, and the second sees where a dangling one points.
    if ((await liesIn(link, root)) && (await liesIn(resolve(folder, target), root))) continue;
    await removeEntry(link);
    removed.push(path);
  }
  return removed;
}

/** Its folder may have come back read-only. */
async function removeEntry(path: string): Promise<void> {
  const folder = dirname(path);
  const { mode } = await stat(folder);
  await chmod(folder, mode | 0o200);
  await rm(path);
  await chmod(folder, mode);
  await syncPath(folder);
}
