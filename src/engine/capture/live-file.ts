import { isUtf8 } from 'node:buffer';
import {
  type BigIntStats,
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readlinkSync,
  type Stats,
  statSync,
} from 'node:fs';
import { basename } from 'node:path';
import { type Entry, type EntryType, savedMode } from '../archive/entry.js';
import { CodedError, hasCode, unless } from '../errors.js';
import { hashOpenFile, withFile } from '../io/blocks.js';
import { Progress, type ProgressHandle } from '../progress.js';

/** Whatever has taken a file's place since the scan, opening it neither follows it nor hangs. */
export const READ_LIVE_FILE = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

export const GONE_CODES = ['ENOENT', 'ENOTDIR', 'ELOOP', 'ENXIO'];
export const UNREADABLE_CODES = ['EACCES', 'EPERM', 'ENAMETOOLONG'];

/** File times are coarse, so a second write within the same tick would leave the signature as it is. */
const COARSEST_TICK_MS = 2000;

/** Something that a snapshot does not hold as it was on the disk. */
export interface Warning {
  path: string;
  problem: string;
  /** It holds data that the snapshot lacks, so a restore must not remove it. */
  unsaved?: boolean;
  /** It was no longer where it had been listed. It may have been renamed. */
  vanished?: boolean;
}

/** Undefined for what has changed so lately that it could change again unnoticed. */
export function signatureOf({ ctimeMs, ctimeNs, ino }: BigIntStats): string | undefined {
  return Date.now() - Number(ctimeMs) > COARSEST_TICK_MS ? [ctimeNs, ino].join(':') : undefined;
}

export function describeEntry(path: string, type: EntryType, stats: BigIntStats): Entry {
  const isFile = type === 'file';
  return {
    path,
    type,
    size: isFile ? Number(stats.size) : 0,
    mode: savedMode(type, Number(stats.mode)),
    mtimeUs: Number(stats.mtimeNs / 1000n),
    signature: isFile ? signatureOf(stats) : undefined,
  };
}

/** Undefined if it is not UTF-8, which no entry can hold. */
export function linkTarget(path: string): string | undefined {
  const target = readlinkSync(path, 'buffer');
  return isUtf8(target) ? target.toString() : undefined;
}

/** Node decodes a name that is not UTF-8 with replacement characters, under which it is not found. */
export const mayBeMisread = (path: string) => path.includes('\uFFFD');

/** A file system's own folder at the top of a volume, which only root can read. */
export const isVolumeFolder = (path: string) => /^[^/]+\/lost\+found$/.test(path);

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

export function hashLiveFiles(root: string, paths: string[], handle: ProgressHandle) {
  new Progress(handle).advance(0);
  return paths.map((path) => hashLiveFile(`${root}/${path}`));
}

/** Turns a failure to open one entry into a warning. Any other error fails the snapshot. */
export function readFailure(path: string, error: unknown): Warning {
  if (hasCode(error, ...GONE_CODES))
    return { path, problem: 'vanished before it was read', vanished: true };
  if (hasCode(error, ...UNREADABLE_CODES))
    return { path, problem: 'could not be read and was skipped', unsaved: true };
  throw error;
}

/** Where the content of entries is read. */
export interface Source {
  root: string;
  /** It is a copy, so the entries as given say more than its files do. */
  isCopy?: boolean;
}

/** A scanned file while it is read for a snapshot. */
export class OpenFile {
  /** As it is now, which may differ from the scan. */
  readonly entry: Entry;

  private constructor(
    readonly fd: number,
    private readonly before: BigIntStats,
    private readonly scanned: Entry,
    isCopy = false,
  ) {
    const { path, sameAs, mode, mtimeUs } = scanned;
    this.entry = describeEntry(path, 'file', before);
    this.entry.sameAs = sameAs;
    if (isCopy) Object.assign(this.entry, { mode, mtimeUs, signature: undefined });
  }

  static open({ root, isCopy }: Source, scanned: Entry): OpenFile | Warning {
    const { path } = scanned;
    let fd;
    try {
      fd = openSync(`${root}/${path}`, READ_LIVE_FILE);
    } catch (error) {
      return readFailure(path, error);
    }
    const stats = fstatSync(fd, { bigint: true });
    if (stats.isFile()) return new OpenFile(fd, stats, scanned, isCopy);
    closeSync(fd);
    const problem = 'stopped being a file before it was read';
    return { path, problem, unsaved: true, vanished: true };
  }

  /** For when it has been read, and `entry.size` is what was found. */
  changeWarnings(): Warning[] {
    const { before, entry, scanned } = this;
    const { mtimeNs, size } = fstatSync(this.fd, { bigint: true });
    return mtimeNs === before.mtimeNs && size === before.size && entry.size === scanned.size
      ? []
      : [{ path: entry.path, problem: 'changed while the snapshot was taken' }];
  }

  close(): void {
    closeSync(this.fd);
  }
}

/** Saving it as empty would pass an unmounted volume off as a good backup. */
/** Undefined if nothing is there. A link that leads nowhere is an error, since its data may well exist. */
export function statThroughLink(path: string): Stats | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats && lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink())
    throw linkToNowhere(basename(path));
  return stats;
}

export function linkToNowhere(name: string): CodedError {
  const message = `${name} is a link to a place that does not exist. Is its volume mounted?`;
  return new CodedError('failed', 'DIRECTORY_UNAVAILABLE', message);
}
