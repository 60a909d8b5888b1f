import { SCRATCH_PREFIX } from '../cell-layout.js';
import { CodedError } from '../errors.js';

export const ENTRY_TYPES = ['file', 'symlink', 'directory'] as const;
export type EntryType = (typeof ENTRY_TYPES)[number];

/** One item of a Cell's directories. */
export interface Entry {
  /** From the Cell's root, with forward slashes. */
  path: string;
  type: EntryType;
  size: number;
  mode: number;
  /** Microseconds since the epoch, the finest time that Node can set. */
  mtimeUs: number;
  /** Of a file's content. */
  sha256?: string;
  /** Of a symbolic link. */
  target?: string;
  /** For one of several hard links: the first path that names the same file. */
  sameAs?: string;
  /** A file's change time and inode. While they stay the same, so does its content. */
  signature?: string;
}

export const MAX_PATH_BYTES = 4096;
export const MAX_ENTRIES = 5_000_000;

/** The permission bits that are saved. A file never comes back set-uid. */
export function savedMode(type: EntryType, mode: number): number {
  return type === 'symlink' ? 0o777 : mode & (type === 'file' ? 0o777 : 0o7777);
}

export function topDirectoryOf(path: string): string {
  return path.split('/', 1)[0] ?? '';
}

/** Empty for a top-level directory. */
export function parentOf(path: string): string {
  return path.slice(0, Math.max(path.lastIndexOf('/'), 0));
}

export function entryRefused(path: string, reason: string): CodedError {
  return new CodedError(
    'invalid',
    'ARCHIVE_ENTRY_REFUSED',
    `The entry ${JSON.stringify(path.slice(0, 200))} ${reason}.`,
  );
}

/** Throws unless the entry lies inside one of `directories`, or is that directory itself. */
export function assertContained(
  { path, type }: Pick<Entry, 'path' | 'type'>,
  directories: readonly string[],
): void {
  const [top = '', ...rest] = path.split('/');
  const unsafe = (name: string) =>
    name === '' || name === '.' || name === '..' || name.includes('\0');
  if (!directories.includes(top) || rest.some(unsafe) || rest[0]?.startsWith(SCRATCH_PREFIX)) {
    throw entryRefused(path, 'lies outside the Cell’s directories');
  }
  if (rest.length === 0 && type !== 'directory') throw entryRefused(path, 'must be a directory');
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) throw entryRefused(path, 'has too long a name');
}
