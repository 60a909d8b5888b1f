import { lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { type Entry, parentOf, topDirectoryOf } from '../../base/archive/entry.js';
import { unless } from '../../base/errors.js';
import { hashLiveFile, OwnFiles } from '../../snapshots/capture/live-file.js';
import { upwardsFrom } from '../../snapshots/format/select-entries.js';
import type { FileConflict } from './conflicts.js';

/** What tells one state of a path from another. Times do not. */
export type FileState = Pick<Entry, 'type' | 'mode' | 'sha256' | 'target'>;

export interface FileDifference {
  path: string;
  /** Each is absent where that state has nothing at the path. */
  earlier?: FileState;
  later?: FileState;
}

export interface ReversedFiles {
  /** These get their earlier state back. */
  restored: string[];
  /** These go, and a folder is listed with all that it holds. */
  removed: Map<string, FileState>;
  conflicts: FileConflict[];
}

export const stateOf = ({ type, mode, sha256, target }: FileState): FileState => ({
  type,
  mode,
  sha256,
  target,
});

/** A file whose content is unknown equals no other. */
export function isSameState(a?: FileState, b?: FileState): boolean {
  if (!a || !b || a.type !== b.type) return a === b;
  if (a.type === 'file')
    return a.sha256 !== undefined && a.sha256 === b.sha256 && a.mode === b.mode;
  return a.target === b.target;
}

interface Reversal {
  overwrite: boolean;
  /** The user has chosen the differences by their paths. */
  areNamed: boolean;
  /** Whether a row that stays needs the file. */
  isNeeded: (path: string) => boolean;
}

/** Takes back each difference where the live path is still in its later state. */
export function reverseFiles(
  root: string,
  differences: FileDifference[],
  { overwrite, areNamed, isNeeded }: Reversal,
): ReversedFiles {
  const own = new OwnFiles(root);
  const result: ReversedFiles = { restored: [], removed: new Map(), conflicts: [] };
  const { restored, removed, conflicts } = result;
  // Children come first, since a folder goes only once it is empty.
  for (const { path, earlier, later } of differences.toSorted((a, b) =>
    a.path < b.path ? 1 : -1,
  )) {
    if (own.has(path)) continue;
    const live = liveState(root, path);
    if (isSameState(live, earlier)) continue;
    if (live?.type === 'directory') {
      const isEmpty = readdirSync(join(root, path)).every((name) => removed.has(`${path}/${name}`));
      if (isEmpty && parentOf(path) !== '' && (later?.type === 'directory' || overwrite))
        removed.set(path, live);
      else {
        if (earlier) conflicts.push({ path, problem: 'is now a folder that stays' });
        continue;
      }
    } else if (!isSameState(live, later)) {
      if (!earlier && later?.type === 'directory') continue;
      // A log goes on growing by itself, so every revert of a Cell in use would meet it.
      if (topDirectoryOf(path) === 'logs' && later && live && !overwrite && !areNamed) continue;
      const since = !live ? 'deleted' : later ? 'changed again' : 'created again';
      conflicts.push({ path, problem: `was ${since} since` });
      if (!overwrite) continue;
    }
    if (earlier) restored.push(path);
    else if (live && isNeeded(path))
      conflicts.push({ path, problem: 'belongs to a document that stays' });
    else if (live) removed.set(path, live);
  }

  // What lies below a file that stays cannot come back.
  const coming = new Set(restored);
  const isBarred = (path: string) =>
    [...upwardsFrom(parentOf(path))].some(
      (above) =>
        parentOf(above) !== '' && !coming.has(above) && look(root, above)?.isDirectory() === false,
    );
  const barred = new Set(restored.filter(isBarred));
  for (const path of barred)
    conflicts.push({ path, problem: 'lies in what is no longer a folder' });
  return { ...result, restored: restored.filter((path) => !barred.has(path)) };
}

function look(root: string, path: string) {
  return unless(['ENOENT', 'ENOTDIR', 'ELOOP'], () => lstatSync(join(root, path)));
}

/** No link below the top is followed, so that nothing outside the Cell is read or removed. */
function liveState(root: string, path: string): FileState | undefined {
  const above = [...upwardsFrom(parentOf(path))].filter((folder) => parentOf(folder) !== '');
  const stats = above.every((folder) => look(root, folder)?.isDirectory()) && look(root, path);
  if (!stats) return undefined;
  const mode = stats.mode & 0o777;
  if (stats.isDirectory()) return { type: 'directory', mode };
  return stats.isSymbolicLink()
    ? { type: 'symlink', mode, target: readlinkSync(join(root, path)) }
    : { type: 'file', mode, sha256: hashLiveFile(join(root, path)) };
}
