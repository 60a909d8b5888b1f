import { statSync } from 'node:fs';
import { CodedError } from '../../engine/errors.js';

/** Which files a database's names stood for when it was opened. Plain data, for any thread. */
export interface FileIdentity {
  path: string;
  inodes: string;
}

/** By `stat` alone: to open and close one of these files would drop this process's locks on it. */
export function identify(path: string): FileIdentity {
  const inodes = ['', '-wal', '-shm'].map((suffix) => {
    const stats = statSync(path + suffix, { bigint: true, throwIfNoEntry: false });
    return stats && `${stats.dev}:${stats.ino}`;
  });
  return { path, inodes: inodes.join() };
}

/** The files are open, so none of their inode numbers can have been given to a new one. */
export function isReplaced({ path, inodes }: FileIdentity): boolean {
  return identify(path).inodes !== inodes;
}

export function databaseReplaced({ path }: FileIdentity): CodedError {
  return new CodedError(
    'unavailable',
    'DATABASE_REPLACED',
    `Another program replaced ${path} or removed its log. Restart relay-ops to use the new files.`,
  );
}
