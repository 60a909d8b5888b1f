import { type BigIntStats, lstatSync, readdirSync, statSync } from 'node:fs';
import { type Entry, type EntryType, parentOf } from '../../archive/entry.js';
import {
  describeEntry,
  GONE_CODES,
  linkTarget,
  linkToNowhere,
  mayBeMisread,
  UNREADABLE_CODES,
} from '../../capture/live-file.js';
import { INCLUDED_DIRS } from '../../cell-layout.js';
import { hasCode } from '../../errors.js';
import { meantBy, type StoredSnapshot } from '../../format/stored-snapshot.js';
import { UnsavedPaths } from './unsaved-paths.js';

/** `absent` also stands for what snapshots leave out. Of what is `unreadable`, nothing is known. */
export type Sight = { entry: Entry; stats: BigIntStats } | 'absent' | 'unreadable';

export function failedSight(error: unknown): 'absent' | 'unreadable' {
  // EINVAL comes from a link that stopped being one while it was read.
  if (hasCode(error, ...GONE_CODES, 'EINVAL')) return 'absent';
  if (hasCode(error, ...UNREADABLE_CODES)) return 'unreadable';
  throw error;
}

/** The Cell's files, seen by the rules that the chain's base was made with. */
export class LiveTree {
  /** The names at the Cell's root that are followed. */
  readonly tops: string[];
  readonly unsaved: UnsavedPaths;
  private readonly covers: StoredSnapshot['covers'];

  constructor(
    readonly root: string,
    private readonly base: StoredSnapshot,
  ) {
    this.tops = [...base.coveredDirs, ...base.coveredFiles];
    this.unsaved = new UnsavedPaths(base.unsaved);
    this.covers = meantBy(base);
  }

  mayCover(path: string): boolean {
    return this.covers(path) || this.covers(path, 'directory');
  }

  /** Whether a file or a directory can be read shows only when it is opened or listed. */
  look(path: string): Sight {
    const sight = this.see(path);
    if (sight === 'unreadable') this.unsaved.add(path);
    else if (sight === 'absent' ? !mayBeMisread(path) : sight.entry.type === 'symlink')
      this.unsaved.deleteWhere((other) => other === path || other.startsWith(`${path}/`));
    return sight;
  }

  list(directory: string): string[] {
    try {
      const paths = readdirSync(`${this.root}/${directory}`).map((name) => `${directory}/${name}`);
      this.unsaved.delete(directory);
      const doubtful = new Set(paths.filter(mayBeMisread));
      this.unsaved.deleteWhere(
        (path) => mayBeMisread(path) && parentOf(path) === directory && !doubtful.has(path),
      );
      for (const path of doubtful)
        if (this.mayCover(path) && this.see(path) === 'absent') this.unsaved.add(path);
      return paths;
    } catch (error) {
      if (failedSight(error) === 'unreadable') this.unsaved.add(directory);
      return [];
    }
  }

  private see(path: string): Sight {
    try {
      const stats = this.stat(path);
      const type = stats && typeOf(stats);
      if (!type || !this.covers(path, type)) return 'absent';
      if (type !== 'directory' && INCLUDED_DIRS.includes(path)) return 'unreadable';
      const entry = describeEntry(path, type, stats);
      if (type !== 'symlink') return { entry, stats };
      const target = linkTarget(`${this.root}/${path}`);
      return target === undefined ? 'unreadable' : { entry: { ...entry, target }, stats };
    } catch (error) {
      return failedSight(error);
    }
  }

  /** Only a top-level directory may be a link. */
  private stat(path: string): BigIntStats | undefined {
    const options = { bigint: true, throwIfNoEntry: false } as const;
    const stats = lstatSync(`${this.root}/${path}`, options);
    if (!stats?.isSymbolicLink() || parentOf(path) !== '') return stats;
    const target = statSync(`${this.root}/${path}`, options);
    if (target?.isDirectory()) return target;
    if (target || !this.base.coveredDirs.includes(path)) return stats;
    throw linkToNowhere(path);
  }
}

function typeOf(stats: BigIntStats): EntryType | undefined {
  if (stats.isFile()) return 'file';
  if (stats.isDirectory()) return 'directory';
  return stats.isSymbolicLink() ? 'symlink' : undefined;
}
