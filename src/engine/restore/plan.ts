import { lstatSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Entry, type EntryType, parentOf } from '../base/archive/entry.js';
import { CodedError, unless } from '../base/errors.js';
import { OwnFiles } from '../snapshots/capture/live-file.js';
import { excludingPattern, namedTops, type SaveRules } from '../snapshots/format/rules.js';
import { type Index, upwardsFrom } from '../snapshots/format/select-entries.js';
import type { StoredSnapshot } from '../snapshots/format/stored-snapshot.js';
import { workDirectory } from './journal.js';

interface PartEntry {
  /** The part that holds the entry. */
  part: string;
  entry: Entry;
}

/** The least that turns the live files into the snapshot's. What already matches stays in place. */
export interface RestorePlan {
  /** The files and links to write. */
  changes: PartEntry[];
  /** The live files and links that go, or are written anew. */
  replaced: PartEntry[];
  directories: Map<string, Entry>;
  liveDirectories: Map<string, Entry>;
  /** Live paths to move aside, and staged ones to move in. A directory stands for all under it. */
  outgoing: string[];
  incoming: string[];
}

/** What of the live Cell a restore may touch. */
export interface Scope {
  covers(entry: Entry): boolean;
  /** Whether a folder that the snapshot lacks holds something that it does not cover. */
  mustStay(folder: string): boolean;
}

function areAlike(a: Entry, b: Entry): boolean {
  return (
    a.type === b.type &&
    a.mode === b.mode &&
    a.mtimeUs === b.mtimeUs &&
    (a.sha256 ?? a.target) === (b.sha256 ?? b.target) &&
    a.sameAs === b.sameAs
  );
}

/** @param live The Cell as it stands. What it has in `scope`, and `wanted` lacks, is removed. */
export async function planRestore(
  wanted: Index,
  live: Index<{ file?: string; entries: Entry[] }>,
  scope: Scope,
): Promise<RestorePlan> {
  const liveDirectories = new Map<string, Entry>();
  const unwanted = new Map<string, PartEntry>();
  for await (const { file: part = '', entries } of live) {
    for (const entry of entries.filter((candidate) => scope.covers(candidate))) {
      if (entry.type === 'directory') liveDirectories.set(entry.path, entry);
      else unwanted.set(entry.path, { part, entry });
    }
  }

  const directories = new Map<string, Entry>();
  const changes: PartEntry[] = [];
  const keptLinks: (PartEntry & { live: PartEntry })[] = [];
  for await (const { file: part, entries } of wanted) {
    for (const entry of entries) {
      addDirectoriesOf(entry, directories);
      if (entry.type === 'directory') continue;
      const found = unwanted.get(entry.path);
      if (!found || !areAlike(found.entry, entry)) changes.push({ part, entry });
      else if (unwanted.delete(entry.path) && entry.sameAs)
        keptLinks.push({ part, entry, live: found });
    }
  }

  for (const folder of liveDirectories.keys()) {
    if (directories.has(folder) || !scope.mustStay(folder)) continue;
    for (const path of upwardsFrom(folder)) {
      const entry = directories.get(path) ?? liveDirectories.get(path);
      if (entry) directories.set(path, entry);
    }
  }

  // A further name of a file that is written anew would otherwise stay with the old file.
  const written = new Set(changes.map(({ entry }) => entry.path));
  const relinked = keptLinks.filter(({ entry }) => written.has(entry.sameAs ?? ''));
  const stays = (directory: string) =>
    parentOf(directory) === '' || (directories.has(directory) && liveDirectories.has(directory));
  const outermost = (paths: string[]) => paths.filter((path) => stays(parentOf(path)));
  const moving = (candidates: Map<string, Entry>) =>
    [...candidates.keys()].filter((path) => !stays(path));
  const relinkedPaths = relinked.map(({ entry }) => entry.path);
  return {
    changes: [...changes, ...relinked.map(({ part, entry }) => ({ part, entry }))],
    replaced: [...unwanted.values(), ...relinked.map((link) => link.live)],
    directories,
    liveDirectories,
    outgoing: outermost([...unwanted.keys(), ...relinkedPaths, ...moving(liveDirectories)]),
    incoming: outermost([...written, ...relinkedPaths, ...moving(directories)]),
  };
}

/** Whether the plan leaves every file and folder as it is, apart from the path `except`. */
export function leavesFilesAlone(plan: RestorePlan, except?: string): boolean {
  const { changes, incoming, outgoing, directories, liveDirectories } = plan;
  const paths = [...changes.map(({ entry }) => entry.path), ...incoming, ...outgoing];
  return (
    paths.every((path) => path === except) &&
    [...directories].every(([path, { mode }]) => liveDirectories.get(path)?.mode === mode)
  );
}

export function topDirectories(directories: RestorePlan['directories']): string[] {
  return [...directories.keys()].filter((path) => parentOf(path) === '');
}

/** An archive need not list the directories that its files lie in. */
function addDirectoriesOf(entry: Entry, directories: Map<string, Entry>): void {
  if (entry.type === 'directory') directories.set(entry.path, entry);
  for (let path = parentOf(entry.path); path && !directories.has(path); path = parentOf(path)) {
    directories.set(path, {
      path,
      type: 'directory',
      size: 0,
      mode: 0o755,
      mtimeUs: entry.mtimeUs,
    });
  }
}

// A restore never removes or changes what its snapshot excluded or did not cover.

const typeOf = (found: { isDirectory(): boolean }): EntryType =>
  found.isDirectory() ? 'directory' : 'file';

/** Whether a live folder directly holds something that the snapshot left out. */
export function holdsUncovered(root: string, snapshot: StoredSnapshot, folder: string): boolean {
  const children = unless(['ENOENT'], () =>
    readdirSync(join(root, folder), { withFileTypes: true }),
  );
  const own = new OwnFiles(root, namedTops(snapshot.rules));
  return (children ?? []).some((child) => {
    const path = `${folder}/${child.name}`;
    if (path === workDirectory(folder)) return false;
    return !snapshot.covers(path, typeOf(child)) || own.has(path);
  });
}

export function pathConflict(path: string, problem: string): CodedError {
  return new CodedError('conflict', 'PATH_CONFLICT', `Nothing was restored: ${path} ${problem}.`, {
    detail: 'Move it away, or extract the saved one to another place.',
  });
}

/** Refuses a plan that would write where something stands that must stay. */
export function assertNothingInTheWay(
  root: string,
  snapshot: StoredSnapshot,
  plan: RestorePlan,
): void {
  for (const path of plan.incoming) {
    const live = unless(['ENOTDIR'], () => lstatSync(join(root, path), { throwIfNoEntry: false }));
    if (live && !snapshot.covers(path, typeOf(live)))
      throw pathConflict(path, 'is now something that the snapshot left out');
  }
  for (const { path } of plan.changes.map(({ entry }) => entry)) {
    // A top-level folder may be a volume, and is never moved.
    if (plan.directories.has(path) || (parentOf(path) === '' && plan.liveDirectories.has(path)))
      throw pathConflict(path, 'is now a folder that must stay');
  }
  for (const top of topDirectories(plan.directories)) {
    if (statSync(join(root, top), { throwIfNoEntry: false })?.isDirectory() === false)
      throw pathConflict(top, 'is no longer a folder');
  }
}

/**
 * The rules for a safety snapshot, which must hold all that the restore touches, whatever is left
 * out today.
 * @param touched Of a partial restore. If today's patterns spare these, they stay in force.
 */
export function safetyRules(
  current: SaveRules,
  restored: SaveRules,
  touched?: Pick<Entry, 'path' | 'type'>[],
): SaveRules {
  const patternFor = excludingPattern(current);
  const areSpared = touched?.every(({ path, type }) => patternFor(path, type) === undefined);
  return {
    include: [...new Set([...restored.include, ...current.include])],
    exclude: areSpared ? current.exclude : restored.exclude,
  };
}
