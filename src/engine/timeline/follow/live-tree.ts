import { type BigIntStats, lstatSync, readdirSync, readlinkSync, statSync } from 'node:fs';
import { type Entry, type EntryType, parentOf } from '../../archive/entry.js';
import { describeEntry, GONE_CODES, UNREADABLE_CODES } from '../../capture/live-file.js';
import { INCLUDED_DIRS } from '../../cell-layout.js';
import { CodedError, hasCode, unless } from '../../errors.js';
import type { StoredSnapshot } from '../../format/stored-snapshot.js';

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

  constructor(
    readonly root: string,
    private readonly base: Pick<StoredSnapshot, 'coveredDirs' | 'coveredFiles' | 'covers'>,
  ) {
    this.tops = [...base.coveredDirs, ...base.coveredFiles];
  }

  mayCover(path: string): boolean {
    return this.base.covers(path) || this.base.covers(path, 'directory');
  }

  look(path: string): Sight {
    try {
      const stats = this.stat(path);
      const type = stats && typeOf(stats);
      if (!type || !this.base.covers(path, type)) return 'absent';
      if (type !== 'directory' && INCLUDED_DIRS.includes(path)) return 'absent';
      const entry = describeEntry(path, type, stats);
      if (type === 'symlink') entry.target = readlinkSync(`${this.root}/${path}`);
      return { entry, stats };
    } catch (error) {
      return failedSight(error);
    }
  }

  list(directory: string): string[] {
    const names = unless([...GONE_CODES, ...UNREADABLE_CODES], () =>
      readdirSync(`${this.root}/${directory}`),
    );
    return (names ?? []).map((name) => `${directory}/${name}`);
  }

  /** Only a top-level directory may be a link. */
  private stat(path: string): BigIntStats | undefined {
    const options = { bigint: true, throwIfNoEntry: false } as const;
    const stats = lstatSync(`${this.root}/${path}`, options);
    if (!stats?.isSymbolicLink() || parentOf(path) !== '') return stats;
    const target = statSync(`${this.root}/${path}`, options);
    if (target?.isDirectory()) return target;
    if (target || !this.base.coveredDirs.includes(path)) return stats;
    // Recording it as emptied would pass an unmounted volume off as a moment.
    throw new CodedError('failed', 'DIRECTORY_UNAVAILABLE', `${path} leads nowhere.`, {
      detail: 'Is its volume mounted?',
    });
  }
}

function typeOf(stats: BigIntStats): EntryType | undefined {
  if (stats.isFile()) return 'file';
  if (stats.isDirectory()) return 'directory';
  return stats.isSymbolicLink() ? 'symlink' : undefined;
}
