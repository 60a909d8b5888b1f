import { type BigIntStats, constants, fstatSync } from 'node:fs';
import { type Entry, type EntryType, savedMode } from '../archive/entry.js';
import { hasCode, unless } from '../errors.js';
import { hashOpenFile, withFile } from '../io/blocks.js';

/** Whatever has taken a file's place since the scan, opening it neither follows it nor hangs. */
export const READ_LIVE_FILE = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

const GONE_CODES = ['ENOENT', 'ENOTDIR', 'ELOOP', 'ENXIO'];
const UNREADABLE_CODES = ['EACCES', 'EPERM', 'ENAMETOOLONG'];

/** File times are coarse, so a second write within the same tick would leave the signature as it is. */
const COARSEST_TICK_MS = 2000;

/** Something that a snapshot does not hold as it was on the disk. */
export interface Finding {
  path: string;
  problem: string;
  /** It holds data that the snapshot lacks, so a restore must not remove it. */
  unsaved?: boolean;
}

export function describeEntry(path: string, type: EntryType, stats: BigIntStats): Entry {
  const isFile = type === 'file';
  const settled = Date.now() - Number(stats.ctimeMs) > COARSEST_TICK_MS;
  return {
    path,
    type,
    size: isFile ? Number(stats.size) : 0,
    mode: savedMode(type, Number(stats.mode)),
    mtimeUs: Number(stats.mtimeNs / 1000n),
    signature: isFile && settled ? [stats.ctimeNs, stats.ino].join(':') : undefined,
  };
}

/** Whether a saved file is known, without reading it, to be the one that was just scanned. */
export function isUntouched(saved: Entry, live: Entry): boolean {
  return saved.signature !== undefined && saved.signature === live.signature;
}

/** The hash of a file in the Cell; undefined if it can no longer be read. */
export function hashLiveFile(path: string): string | undefined {
  return unless([...GONE_CODES, ...UNREADABLE_CODES], () =>
    withFile(path, READ_LIVE_FILE, (fd) =>
      fstatSync(fd).isFile() ? hashOpenFile(fd).sha256 : undefined,
    ),
  );
}

/** Turns a failure to open one entry into a finding. Any other error fails the snapshot. */
export function readFailure(path: string, error: unknown): Finding {
  if (hasCode(error, ...GONE_CODES)) return { path, problem: 'vanished before it was read' };
  if (hasCode(error, ...UNREADABLE_CODES))
    return { path, problem: 'could not be read and was skipped', unsaved: true };
  throw error;
}
