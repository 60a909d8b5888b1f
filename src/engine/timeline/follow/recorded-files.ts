import { type Entry, parentOf } from '../../base/archive/entry.js';
import { fileDigest, type SavedEntry } from '../segment/records.js';
import type { SegmentWriter } from '../segment/writer.js';
import type { Content } from './content-recorder.js';

export interface KnownFile extends Omit<Entry, 'path' | 'sameAs'> {
  /** This is absent while the file is the one in the base. */
  content?: Content;
  /** Tells which names are hard links to one file. */
  inode?: bigint;
}

/** The tree that a replay of the chain gives. */
export class KnownFiles {
  private readonly files = new Map<string, KnownFile>();
  private readonly children = new Map<string, Set<string>>();

  get(path: string): KnownFile | undefined {
    return this.files.get(path);
  }

  set(path: string, file: KnownFile): void {
    this.files.set(path, file);
    const parent = parentOf(path);
    this.children.set(parent, (this.children.get(parent) ?? new Set<string>()).add(path));
  }

  childrenOf(directory: string): string[] {
    return [...(this.children.get(directory) ?? [])];
  }

  /** Returns the path and all that was under it. */
  remove(path: string): [string, KnownFile][] {
    const removed = this.childrenOf(path).flatMap((child) => this.remove(child));
    this.children.delete(path);
    this.children.get(parentOf(path))?.delete(path);
    const file = this.files.get(path);
    this.files.delete(path);
    if (file) removed.push([path, file]);
    return removed;
  }

  namesOf(inode: bigint): string[] {
    const names: string[] = [];
    for (const [path, file] of this.files) if (file.inode === inode) names.push(path);
    return names;
  }
}

const ENTRIES_PER_RECORD = 2000;

interface FileCounts {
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
    content: content && {
      from: content.from,
      sources: content.sources,
      pageSize: content.pages?.pageSize,
      digest: content.pages?.key ?? fileDigest(content.blockHashes),
    },
  };
}
