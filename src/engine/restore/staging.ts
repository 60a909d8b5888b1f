import { createHash } from 'node:crypto';
import { mkdirSync, rmSync, statSync, unlinkSync } from 'node:fs';
import { rmdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import {
  contentBytesOf,
  type Entry,
  parentOf,
  topDirectoryOf,
  within,
} from '../base/archive/entry.js';
import { AUTH_DATABASE_FILE, type CellLayout } from '../base/cell-layout.js';
import { CodedError, ignoring, unless } from '../base/errors.js';
import { linkOrCopy, makeDirectory, syncPaths } from '../base/io/durable.js';
import { pathExists } from '../base/io/paths.js';
import type { Progress } from '../base/progress.js';
import { DATABASE_SUFFIXES } from '../base/sqlite/database-file.js';
import { sideFilesAt } from '../base/sqlite/side-files.js';
import { describeEntry, hashLiveFile, OwnFiles } from '../snapshots/capture/live-file.js';
import { writeEntries } from '../snapshots/format/extract-tree.js';
import { isOwnFormat } from '../snapshots/format/manifest.js';
import { upwardsFrom } from '../snapshots/format/select-entries.js';
import type { StoredSnapshot } from '../snapshots/format/stored-snapshot.js';
import {
  applyAttributes,
  DATABASE_WORK,
  hasJournal,
  type Journal,
  removeWorkDirectories,
  STAGED_AUTH_DATABASE,
  STAGED_DATABASE,
  workDirectory,
} from './journal.js';
import { type RestorePlan, topDirectories } from './plan.js';

// Staging prepares the swap that `journal.ts` carries out, and `tidy` clears up after it.

/** The snapshot that was taken to undo the restore, and what it could not read. */
export interface Safety {
  folder: string;
  unsaved: string[];
}

/** A plan, and the renames that carry it out. */
interface Swap {
  plan: RestorePlan;
  journal: Journal;
}

/**
 * Writes the incoming files beside the live ones. Nothing that the Cell serves changes. What an
 * earlier call has staged of the same snapshot is kept.
 */
export async function stage(
  cell: CellLayout,
  snapshot: StoredSnapshot,
  { plan, journal }: Swap,
  { unsaved }: Safety,
  progress: Progress,
): Promise<void> {
  const atRisk = unsaved.find(within(journal.moves.map(([from]) => from)));
  if (atRisk) {
    throw new CodedError(
      'conflict',
      'RESTORE_WOULD_LOSE_DATA',
      `The restore would remove ${atRisk}, which the safety snapshot could not save. Fix its name or permissions, stop what keeps rewriting it, or move it away.`,
    );
  }
  const { root } = cell;
  // A work directory must not change the time of its folder, which a later safety snapshot would save.
  const holders = topDirectories(plan.liveDirectories).flatMap((top) => {
    if (!journal.workDirectories.includes(workDirectory(top))) return [];
    const stats = statSync(join(root, top), { bigint: true, throwIfNoEntry: false });
    return stats?.isDirectory() ? describeEntry(top, 'directory', stats) : [];
  });
  for (const path of [...journal.workDirectories, ...topDirectories(plan.directories)])
    await makeDirectory(join(root, path));
  applyAttributes(cell, holders);
  await stageFiles(root, snapshot, plan, progress);
}

/** This never fails: the outcome is settled, and the next restore or start does what is left. */
export async function tidy(cell: CellLayout, plan: RestorePlan, committed: boolean): Promise<void> {
  try {
    if (hasJournal(cell)) return;
    await removeWorkDirectories(cell);
    const present = committed ? plan.directories : plan.liveDirectories;
    for (const top of new Set([plan.directories, plan.liveDirectories].flatMap(topDirectories))) {
      const entry = present.get(top);
      if (entry) applyAttributes(cell, [entry]);
      // A link or a mount point stays, emptied.
      else
        await rmdir(join(cell.root, top)).catch(
          ignoring('ENOENT', 'ENOTDIR', 'EBUSY', 'ENOTEMPTY'),
        );
    }
  } catch {
    return;
  }
}

/** Writes everything that the plan brings in into the work directories, durably. */
async function stageFiles(
  root: string,
  snapshot: StoredSnapshot,
  plan: RestorePlan,
  progress: Progress,
): Promise<void> {
  const staged = (path: string) => join(root, stagedPath(path));
  const linked = new Set(plan.changes.flatMap(({ entry }) => entry.sameAs ?? []));
  // A staged hard link may be a name of a live file, which may have been written to since.
  for (const { entry } of plan.changes)
    if (entry.sameAs ?? linked.has(entry.path))
      unless(['ENOENT'], () => unlinkSync(staged(entry.path)));
  const missing = plan.changes.filter(({ entry }) => !pathExists(staged(entry.path)));
  const entries = missing.map(({ entry }) => entry);
  const folders = new Set(
    [
      ...plan.incoming.map(parentOf),
      ...[...plan.directories.keys()].filter(
        (path) => parentOf(path) !== '' && !plan.liveDirectories.has(path),
      ),
    ]
      .flatMap((path) => (path === '' ? [path] : [...upwardsFrom(path)].reverse()))
      .map((path) => join(root, stagedFolder(path))),
  );
  // This avoids `recursive`, under which Node reports a fault of the disk as a missing file.
  const newFolders = [...folders].filter((folder) => !pathExists(folder));
  for (const folder of newFolders) mkdirSync(folder);

  const files = entries.filter(({ type }) => type === 'file');
  progress.begin('unpacking', contentBytesOf(files));
  const wanted = missing.map((change) => ({
    ...change,
    destination: staged(change.entry.path),
  }));
  await writeEntries(snapshot, wanted, progress);

  const written = new Set(entries.map(({ path }) => path));
  for (const { path, sameAs, sha256 } of files) {
    if (!sameAs || written.has(sameAs) || hashLiveFile(join(root, sameAs)) !== sha256) continue;
    rmSync(staged(path));
    await linkOrCopy(join(root, sameAs), staged(path));
  }

  // The work directories are flushed too: a move can be undone only into a folder whose name has survived.
  const holders = [...entries.map(({ path }) => staged(path)), ...newFolders].map(dirname);
  const stagedDatabase = statSync(join(root, STAGED_DATABASE), { throwIfNoEntry: false });
  await syncPaths(
    new Set([...files.map(({ path }) => staged(path)), ...newFolders, ...holders]),
    stagedDatabase?.size,
  );
}

type Move = Journal['moves'][number];

/** Turns a plan into the renames and attribute changes that carry it out. */
export function draftJournal(
  id: string,
  root: string,
  plan: RestorePlan,
  furtherMoves: Move[] = [],
): Journal {
  const { directories, liveDirectories } = plan;
  const own = new OwnFiles(root);
  // An older snapshot may hold one of the live databases as a file, under the name that a link leads to.
  const incoming = plan.incoming.filter((path) => !own.has(path));
  // The log of one database would ruin another that took its name. The safety snapshot has it moved in.
  const withSideFiles = (path: string) => [
    ...sideFilesAt(join(root, path)).map((suffix) => path + suffix),
    path,
  ];
  // A pipe or a socket is in no plan, but may stand where a file is to go.
  const replaced = [...plan.outgoing, ...incoming].filter((path) => !own.has(path));
  const outgoing = [...new Set(replaced.flatMap(withSideFiles))].filter((path) =>
    pathExists(join(root, path)),
  );
  const moved = [...outgoing, ...incoming];
  const touched = new Set([...moved.map(parentOf), ...outgoing]);
  const differs = ({ path, mode, mtimeUs }: Entry) =>
    liveDirectories.get(path)?.mode !== mode || liveDirectories.get(path)?.mtimeUs !== mtimeUs;
  const attributes = ({ path, mode, mtimeUs }: Entry) => ({ path, mode, mtimeUs });

  return {
    version: 1,
    id,
    workDirectories: [...new Set(['', ...moved.map(parentOf)].map(workDirectory))],
    moves: [
      ...outgoing.map((path, number): Move => [
        path,
        `${workDirectory(parentOf(path))}/old-${number}`,
      ]),
      ...[...incoming, ...stagedApart(plan)].map((path): Move => [stagedPath(path), path]),
      ...furtherMoves,
    ],
    before: [...liveDirectories.values()].filter(({ path }) => touched.has(path)).map(attributes),
    after: [...directories.values()]
      .filter((entry) => touched.has(entry.path) || differs(entry))
      .map(attributes),
  };
}

/** What belongs inside an incoming folder, but was not staged in it. Parents come first. */
function stagedApart({ changes, directories, liveDirectories, incoming }: RestorePlan): string[] {
  const outermost = new Set(incoming);
  return [
    ...[...directories.keys()].filter((path) => !liveDirectories.has(path)),
    ...changes.map(({ entry }) => entry.path),
  ]
    .filter((path) => isLongPath(path) && !outermost.has(path))
    .sort((a, b) => a.length - b.length);
}

/** Relay's oldest snapshots never held the logins, so one of Relay's without them leaves them alone. */
export function authDatabaseMoves(root: string, { auth, manifest }: StoredSnapshot): Move[] {
  if (!auth && !isOwnFormat(manifest)) return [];
  const aside = DATABASE_SUFFIXES.map((suffix) => AUTH_DATABASE_FILE + suffix)
    .filter((name) => pathExists(join(root, name)))
    .map((name): Move => [name, `${DATABASE_WORK}/old-${name}`]);
  return auth ? [...aside, [STAGED_AUTH_DATABASE, AUTH_DATABASE_FILE]] : aside;
}

/** Staging lengthens a path, which could take it past the system's limit. So a long one waits alone. */
const isLongPath = (path: string) => Buffer.byteLength(path) > 3000;

function stagedAlone(path: string): string {
  return `${workDirectory(path)}/long-${createHash('sha256').update(path).digest('hex')}`;
}

/** Where the restored content of `folder` waits. */
function stagedFolder(folder: string): string {
  if (isLongPath(folder)) return stagedAlone(folder);
  return `${workDirectory(folder)}/new${folder.slice(topDirectoryOf(folder).length)}`;
}

/** Where the restored version of `path` waits. */
function stagedPath(path: string): string {
  if (isLongPath(path)) return stagedAlone(path);
  return `${stagedFolder(parentOf(path))}/${basename(path)}`;
}
