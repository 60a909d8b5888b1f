import { fileDigest } from '../segment/file-digest.js';
import type { SavedEntry } from '../segment/records.js';
import type { SegmentWriter } from '../segment/segment-writer.js';
import type { KnownFile } from './known-files.js';

const ENTRIES_PER_RECORD = 2000;

export interface FileCounts {
  filesAdded: number;
  filesChanged: number;
  filesRemoved: number;
}

/** The entries that have changed since the last moment. */
export class ChangedEntries {
  private readonly changes = new Map<string, { before?: KnownFile; now?: KnownFile }>();

  get isEmpty(): boolean {
    return this.changes.size === 0;
  }

  note(path: string, before: KnownFile | undefined, now: KnownFile | undefined): void {
    this.changes.set(path, { before, ...this.changes.get(path), now });
  }

  async write(segment: SegmentWriter): Promise<FileCounts> {
    const changes = [...this.changes];
    this.changes.clear();
    for (let at = 0; at < changes.length; at += ENTRIES_PER_RECORD) {
      const some = changes.slice(at, at + ENTRIES_PER_RECORD);
      await segment.appendJson(
        'entries',
        some.map(([path, { now }]) => [path, now ? toSaved(now) : null]),
      );
    }
    const isFile = (entry?: KnownFile) => entry !== undefined && entry.type !== 'directory';
    const count = (was: boolean, is: boolean) =>
      changes.filter(([, { before, now }]) => isFile(before) === was && isFile(now) === is).length;
    return {
      filesAdded: count(false, true),
      filesChanged: count(true, true),
      filesRemoved: count(true, false),
    };
  }
}

function toSaved({ type, size, mode, mtimeUs, target, content }: KnownFile): SavedEntry {
  return {
    ...{ type, size, mode, mtimeUs, target },
    content: content && { from: content.from, digest: fileDigest(content.blockHashes) },
  };
}
