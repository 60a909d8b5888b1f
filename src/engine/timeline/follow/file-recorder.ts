import { closeSync, fstatSync, openSync } from 'node:fs';
import type { Entry } from '../../archive/entry.js';
import { describeEntry, READ_LIVE_FILE } from '../../capture/live-file.js';
import { BLOCK_BYTES, readAt } from '../../io/blocks.js';
import { type ChangeFinder, sameAttributes } from './change-finder.js';
import type { ChangedEntries } from './changed-entries.js';
import type { ContentRecorder } from './file-content.js';
import type { KnownFile, KnownFiles } from './known-files.js';
import { failedSight, type LiveTree } from './live-tree.js';

export type Outcome = 'same' | 'changed' | 'absent' | 'unreadable';

/** Records the present state of one path at a time. */
export class FileRecorder {
  private readonly buffer = Buffer.allocUnsafeSlow(BLOCK_BYTES);

  constructor(
    private readonly tree: LiveTree,
    private readonly known: KnownFiles,
    private readonly contents: ContentRecorder,
    private readonly changes: ChangedEntries,
    private readonly finder: ChangeFinder,
  ) {}

  /** A path that is absent is left for `remove`. */
  async record(path: string): Promise<Outcome> {
    const sight = this.tree.look(path);
    if (typeof sight === 'string') return sight;
    if (sight.entry.type === 'file') return this.recordFile(path);
    return this.note(sight.entry, { inode: sight.stats.ino }, false);
  }

  remove(path: string): void {
    for (const [removed, file] of this.known.remove(path)) {
      this.changes.note(removed, file, undefined);
      if (file.type === 'directory') this.finder.watch.remove(removed);
    }
  }

  private async recordFile(path: string): Promise<Outcome> {
    let fd: number;
    try {
      fd = openSync(`${this.tree.root}/${path}`, READ_LIVE_FILE);
    } catch (error) {
      const sight = failedSight(error);
      if (sight === 'unreadable') this.tree.unsaved.add(path);
      return sight;
    }
    this.tree.unsaved.delete(path);
    try {
      // Taken before the content, so that a write in between leaves a signature that is out of date.
      const stats = fstatSync(fd, { bigint: true });
      if (!stats.isFile()) return 'absent';
      const entry = describeEntry(path, 'file', stats);
      const known = this.known.get(path);
      const { content, changed } = await this.contents.record(
        path,
        (position, length) => readAt(fd, this.buffer.subarray(0, length), position),
        entry.size,
        known?.type === 'file' ? known : undefined,
      );
      const outcome = this.note(
        { ...entry, size: content.size },
        { content, inode: stats.ino },
        changed,
      );
      // An event names only the link through which the file was written.
      if (outcome === 'changed' && stats.nlink > 1n)
        for (const name of this.known.namesOf(stats.ino))
          if (name !== path) this.finder.suspects.add(name);
      return outcome;
    } finally {
      closeSync(fd);
    }
  }

  private note(entry: Entry, more: Partial<KnownFile>, contentChanged: boolean): Outcome {
    const { path, ...attributes } = entry;
    const before = this.known.get(path);
    if (before?.type === 'directory' && entry.type !== 'directory') this.remove(path);
    const file = { ...attributes, ...more };
    this.known.set(path, file);
    if (before && !contentChanged && sameAttributes(before, entry)) return 'same';
    this.changes.note(path, before, file);
    return 'changed';
  }
}
