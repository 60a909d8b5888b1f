import {
  chmodSync,
  closeSync,
  fchmodSync,
  futimesSync,
  lutimesSync,
  openSync,
  symlinkSync,
} from 'node:fs';
import { writeAll } from '../io/blocks.js';
import type { Entry } from './entry.js';

// For worker threads only. Nothing here overwrites, or writes through a link at `destination`.

/** A string, because Node takes a negative number for "now". The half makes truncation exact. */
function timeOf({ mtimeUs }: Pick<Entry, 'mtimeUs'>): string {
  return String((mtimeUs + Math.sign(mtimeUs) / 2) / 1e6);
}

/** Creates a file with the entry's mode and time, not yet flushed. */
export async function writeFileEntry(
  destination: string,
  entry: Pick<Entry, 'mode' | 'mtimeUs'>,
  content: AsyncIterable<Buffer>,
): Promise<void> {
  const fd = openSync(destination, 'wx', 0o600);
  try {
    for await (const piece of content) writeAll(fd, piece);
    fchmodSync(fd, entry.mode);
    futimesSync(fd, timeOf(entry), timeOf(entry));
  } finally {
    closeSync(fd);
  }
}

export function writeSymlinkEntry(destination: string, entry: Entry): void {
  symlinkSync(entry.target ?? '', destination);
  lutimesSync(destination, timeOf(entry), timeOf(entry));
}

/** Comes last: writing into a directory changes its time, and may need a mode that it lacks. */
export function setDirectoryAttributes(path: string, entry: Pick<Entry, 'mode' | 'mtimeUs'>): void {
  chmodSync(path, entry.mode);
  lutimesSync(path, timeOf(entry), timeOf(entry));
}
