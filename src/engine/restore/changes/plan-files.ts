import { type BigIntStats, lstatSync, readdirSync, readlinkSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Entry, parentOf, TreeCheck, within } from '../../base/archive/entry.js';
import { type DocumentFile, possiblePaths } from '../../base/document-files.js';
import { unless } from '../../base/errors.js';
import { pathExists } from '../../base/io/paths.js';
import { logsBeside } from '../../base/sqlite/side-files.js';
import { describeEntry, hashLiveFile, OwnFiles } from '../../snapshots/capture/live-file.js';
import { readIndex } from '../../snapshots/format/file-index.js';
import { pathNotFound, selectEntries, upwardsFrom } from '../../snapshots/format/select-entries.js';
import type { StoredSnapshot } from '../../snapshots/format/stored-snapshot.js';
import { assertNothingInTheWay, pathConflict, planRestore, type RestorePlan } from '../plan.js';

interface FileSelection {
  paths: string[];
  /** The documents whose rows are restored. An existing file is replaced only if its document was `named`. */
  documents: (DocumentFile & { named: boolean })[];
  /** These live paths go. A folder is among them only with all that it holds. */
  removed: ReadonlySet<string>;
}

export interface FilePlan {
  plan: RestorePlan;
  /** How many of the chosen files are as they were saved. */
  unchanged: number;
  /** Documents for which neither the snapshot nor the Cell has a file. */
  withoutFile: DocumentFile[];
  /** The live files of the documents. A restored row must not find its file gone. */
  reliedOn: string[];
}

/** The plan of a whole restore, for a Cell and a snapshot that hold only the chosen paths. */
export async function planFiles(
  root: string,
  snapshot: StoredSnapshot,
  { paths, documents, removed }: FileSelection,
): Promise<FilePlan> {
  const sought = [...paths, ...paths.flatMap(logNames), ...documents.flatMap(possiblePaths)];
  const candidates = sought.length > 0 ? await selectEntries(readIndex(snapshot), sought) : [];
  const saved = new Map(
    candidates.flatMap(({ entries }) => entries.map((entry) => [entry.path, entry])),
  );
  const known = new Set([...saved.keys()].flatMap((path) => [...upwardsFrom(path)]));
  const unknown = paths.find((path) => !known.has(path));
  if (unknown !== undefined) throw pathNotFound(unknown);

  // An older snapshot may hold a database's log as a file, and its last commits only there.
  const savedLogs = paths.map(logNames).filter((names) => names.every((name) => saved.has(name)));
  const chosen = new Set([...paths, ...savedLogs.flat()]);
  const withoutFile: DocumentFile[] = [];
  const reliedOn: string[] = [];
  for (const document of documents) {
    const path = possiblePaths(document).find((at) => saved.get(at)?.type === 'file');
    const livePath = possiblePaths(document).find((at) => pathExists(join(root, at)));
    const isThere = livePath !== undefined;
    if (isThere) reliedOn.push(livePath);
    if (path !== undefined && (document.named || !isThere)) chosen.add(path);
    else if (!isThere) withoutFile.push(document);
  }

  const isChosen = within(chosen);
  const own = new OwnFiles(root);
  const wanted = (await selectEntries(candidates, [...chosen])).map((part) => ({
    ...part,
    entries: part.entries.filter(({ path }) => !own.has(path)),
  }));
  const entries = wanted.flatMap((part) => part.entries);
  const tree = new TreeCheck(snapshot.coveredDirs, snapshot.coveredFiles);
  for (const entry of entries) tree.add(entry);
  const live = liveEntries(root, entries, saved).filter(({ path }) => !removed.has(path));
  for (const { path, type } of live) {
    // A file gives way to the chosen one. What lies in a folder, or was not chosen, must stay.
    const savedType = saved.get(path)?.type ?? 'directory';
    if (type === 'directory' && savedType !== 'directory')
      throw pathConflict(path, 'is now a folder');
    if (type !== 'directory' && !isChosen(path)) throw pathConflict(path, 'is no longer a folder');
  }

  const everything = { covers: () => true, mustStay: () => false };
  const plan = await planRestore(wanted, [{ entries: live }], everything);
  for (const [path, entry] of plan.liveDirectories)
    if (!isChosen(path)) plan.directories.set(path, entry);
  for (const path of removed) if (!removed.has(parentOf(path))) plan.outgoing.push(path);
  assertNothingInTheWay(root, snapshot, plan);
  const files = entries.filter(({ type }) => type !== 'directory');
  return { plan, unchanged: files.length - plan.changes.length, withoutFile, reliedOn };
}

const logNames = (path: string) => [`${path}-wal`, `${path}-shm`];

/** What stands at the paths of `wanted` and of their folders. No link below the top is followed. */
function liveEntries(root: string, wanted: Entry[], saved: Map<string, Entry>): Entry[] {
  const live = new Map<string, Entry>();
  for (const path of new Set(wanted.flatMap((entry) => [...upwardsFrom(entry.path)].reverse()))) {
    const isTop = parentOf(path) === '';
    if (!isTop && live.get(parentOf(path))?.type !== 'directory') continue;
    const { type = 'directory', size, sameAs } = saved.get(path) ?? {};
    const stats = look(isTop && type === 'directory' ? statSync : lstatSync, join(root, path));
    if (!stats) continue;
    if (stats.isDirectory()) live.set(path, describeEntry(path, 'directory', stats));
    else if (stats.isSymbolicLink())
      live.set(path, {
        ...describeEntry(path, 'symlink', stats),
        target: readlinkSync(join(root, path)),
      });
    else {
      // Times can lie, so a file that may be the saved one is read.
      const sha256 = Number(stats.size) === size ? hashLiveFile(join(root, path)) : undefined;
      live.set(path, { ...describeEntry(path, 'file', stats), sha256, sameAs });
    }
  }
  return [...live.values()];
}

/** The result changes when a path that the plan moves, a folder above one, or one of `reliedOn` does. */
export function stampFiles(
  root: string,
  { incoming, outgoing }: Pick<RestorePlan, 'incoming' | 'outgoing'>,
  reliedOn: string[],
  removed: string[],
): string {
  const leaving = new Set(removed);
  const paths = new Set(
    [...incoming, ...outgoing, ...reliedOn, ...removed].flatMap((path) => [...upwardsFrom(path)]),
  );
  const stamps = [...paths].map((path) => {
    // Staging makes a missing top-level folder.
    if (parentOf(path) === '' && !incoming.includes(path)) return '';
    const stats = look(lstatSync, join(root, path));
    // A folder that is moved aside takes along whatever was put into it meanwhile.
    if (stats?.isDirectory())
      return leaving.has(path) ? `folder of ${readdirSync(join(root, path)).join('/')}` : 'folder';
    const files = [stats, ...logsBeside(join(root, path))];
    return files.map((file) => [file?.ino, file?.size, file?.mtimeNs, file?.mode]).join();
  });
  return stamps.join('\n');
}

function look(stat: typeof statSync, path: string): BigIntStats | undefined {
  return unless(['ENOENT', 'ENOTDIR', 'ELOOP'], () => stat(path, { bigint: true }));
}
