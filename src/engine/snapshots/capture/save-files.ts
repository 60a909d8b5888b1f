import { basename } from 'node:path';
import { contentBytesOf, type Entry, parentOf } from '../../base/archive/entry.js';
import { INCLUDED_DIRS } from '../../base/cell-layout.js';
import type { CurrentManifest } from '../format/manifest.js';
import { namedTops, type SaveRules } from '../format/rules.js';
import type { StoredSnapshot } from '../format/stored-snapshot.js';
import type { Base } from './bases.js';
import { type Draft, PartSet } from './draft.js';
import { packEntries } from './pack-entries.js';
import { isLarge } from './pack-part.js';
import { MIN_BORROWED_BYTES, Reuse, type ReuseOptions } from './reuse.js';
import { scanCell } from './scan.js';
import type { Room } from './space-check.js';

export interface FilesRequest extends ReuseOptions {
  root: string;
  rules: SaveRules;
  bases: Base[];
  room: Room;
  /** What a snapshot that is about to be restored speaks for. This one then does too. */
  covering?: Covering;
}

export type Covering = Pick<StoredSnapshot, 'coveredDirs' | 'coveredFiles'>;

export type Coverage = Pick<CurrentManifest, 'coveredDirs' | 'coveredFiles' | 'rules' | 'excluded'>;

export interface SavedFiles {
  set: PartSet;
  coverage: Coverage;
}

/** Scans the Cell, shares what earlier snapshots have, and packs the rest. */
export async function saveFiles(draft: Draft, request: FilesRequest): Promise<SavedFiles> {
  const { root, rules, bases, room, repack, covering } = request;
  // The restore writes through a link that stands where its snapshot has a folder.
  const followed = { ...rules, include: [...rules.include, ...(covering?.coveredDirs ?? [])] };
  const { entries: pending, warnings, excluded } = scanCell(root, followed);
  const names = new Set([...namedTops(followed), ...(covering?.coveredFiles ?? [])]);
  for (const path of pending.keys()) if (parentOf(path) === '') names.add(path);
  const isDirectory = (name: string) =>
    INCLUDED_DIRS.includes(name) || pending.get(name)?.type === 'directory';
  const coveredDirs = [...names].filter(isDirectory);
  const coveredFiles = [...names].filter((name) => !isDirectory(name));

  const set = new PartSet(draft);
  for (const warning of warnings) set.warnings.push(warning);
  const reuse = new Reuse(root, pending, draft, set, request);
  for (const base of bases) await reuse.from(base);

  const { earlier } = reuse;

  const pack = (unshared: Entry[]) => {
    earlier.findMoved(root, unshared, draft.progress);
    room.takeForFiles(root, unshared, (entry) => earlier.of(entry)?.size ?? 0);
    draft.progress.begin('packing', contentBytesOf(unshared));
    return packEntries({ root, repack }, unshared, draft, set, earlier);
  };
  const sharedCount = set.parts.length;
  await pack(takeAllButTwins(pending));
  if (pending.size > 0) await reuse.fromOwn(set.asBase(), set.parts.slice(sharedCount));
  if (pending.size > 0) await pack([...pending.values()]);
  return { set, coverage: { coveredDirs, coveredFiles, rules, excluded } };
}

/** A smaller file costs little more than its entry. */
const MIN_TWIN_BYTES = 1024;

/**
 * Takes all out of `pending` but the likely copies of another new file, which have its name and
 * size. Those can borrow once the first is packed, and no other file is read twice.
 */
function takeAllButTwins(pending: Map<string, Entry>): Entry[] {
  const seen = new Set<string>();
  const twins = new Set<Entry>();
  for (const entry of pending.values()) {
    if (entry.size < MIN_TWIN_BYTES || isLarge(entry)) continue;
    const key = `${entry.size}/${basename(entry.path)}`;
    if (seen.has(key)) twins.add(entry);
    else seen.add(key);
  }
  if (contentBytesOf([...twins]) < MIN_BORROWED_BYTES) twins.clear();
  const taken = [...pending.values()].filter((entry) => !twins.has(entry));
  pending.clear();
  for (const twin of twins) pending.set(twin.path, twin);
  return taken;
}
