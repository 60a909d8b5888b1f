import { type BigIntStats, closeSync, fstatSync, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Entry, parentOf, topDirectoryOf } from '../../base/archive/entry.js';
import { DOCUMENT_DIRS } from '../../base/document-files.js';
import { ignoring } from '../../base/errors.js';
import { BLOCK_BYTES, readAt } from '../../base/io/blocks.js';
import { MAX_READS, SteadyRead } from '../../base/io/steady-read.js';
import { copyCommitted } from '../../base/sqlite/committed-copy.js';
import { removeDatabase } from '../../base/sqlite/database-file.js';
import {
  isOpenDatabase,
  pageSizeOf,
  READ_LIVE_FILE,
  SIDE_SUFFIXES,
} from '../../base/sqlite/side-files.js';
import { describeLiveFile, UNREADABLE_CODES } from '../../snapshots/capture/live-file.js';
import { ChangeFinder, sameAttributes } from './change-finder.js';
import type { ContentRecorder, ReadBytes, Recorded } from './content-recorder.js';
import { failedObservation, type LiveTree } from './live-tree.js';
import type { Pace } from './pace.js';
import { PagedFiles } from './paged-files.js';
import type { ChangedEntries, KnownFile, KnownFiles } from './recorded-files.js';

interface FileNews {
  changed: boolean;
  /** A file that a document row may name is gone. */
  documentRemoved: boolean;
  /** These are the paths of such files that came and went without being read. */
  missed: string[];
}

/** Brings the chain's files to the state of the live ones. */
export class FilesFollower {
  readonly finder: ChangeFinder;
  private readonly recorder: FileRecorder;
  /** The SQLite files that have been recorded for the moment in the making. */
  private readonly copied = new Set<string>();

  constructor(
    tree: LiveTree,
    private readonly known: KnownFiles,
    contents: ContentRecorder,
    databases: PagedFiles,
    changes: ChangedEntries,
    private readonly pace: Pace,
    databaseCopy: string,
  ) {
    this.finder = new ChangeFinder(tree, known, pace);
    this.recorder = new FileRecorder(
      tree,
      known,
      contents,
      databases,
      changes,
      this.finder,
      pace,
      databaseCopy,
    );
  }

  async hasNews(): Promise<boolean> {
    await this.finder.look();
    return this.finder.suspects.size > 0;
  }

  beginMoment(): void {
    this.copied.clear();
  }

  /** @param removals `later` keeps what is gone, for a database state that may still name it. */
  async record(removals: 'now' | 'later'): Promise<FileNews> {
    const { finder, known, recorder } = this;
    const news: FileNews = { changed: false, documentRemoved: false, missed: [] };
    await finder.look();
    const postponed: string[] = [];
    for (const path of this.takeSuspects()) {
      const parent = parentOf(path);
      const reachable = parent === '' || known.get(parent)?.type === 'directory';
      const outcome = reachable ? await recorder.record(path) : 'absent';
      news.changed ||= outcome === 'changed';
      if (outcome === 'database') {
        // A copy is costly and a busy database never holds still, so later commits wait for the next moment.
        if (this.copied.has(path) && recorder.isSameFile(path)) postponed.push(path);
        else await recorder.recordDatabase(path);
        this.copied.add(path);
      }
      if (outcome === 'absent') {
        const isDocument = DOCUMENT_DIRS.includes(topDirectoryOf(path));
        if (known.get(path)) {
          news.changed = true;
          news.documentRemoved ||= isDocument;
          if (removals === 'now') recorder.remove(path);
          else postponed.push(path);
        } else if (isDocument) news.missed.push(path);
      }
      await this.pace.step();
    }
    for (const path of postponed) finder.suspects.add(path);
    return news;
  }

  /**
   * Yields the suspects, each after the directories above it, whose times change too. Then come
   * the other names of the hard links among them.
   */
  private *takeSuspects(): Generator<string> {
    const { suspects } = this.finder;
    const done = new Set<string>();
    for (let round = 0; round < 2; round++) {
      const paths = new Set<string>();
      for (const suspect of suspects) {
        if (done.has(suspect)) continue;
        suspects.delete(suspect);
        for (let path = suspect; path !== '' && !done.has(path); path = parentOf(path)) {
          paths.add(path);
          done.add(path);
        }
      }
      yield* [...paths].sort();
    }
  }
}

/** A `database` is a SQLite file, which is left for `recordDatabase`. */
export type Outcome = 'same' | 'changed' | 'absent' | 'unreadable' | 'database';

/** The check holds up the reader of the log. A larger copy is checked when its moment becomes a snapshot. */
const MAX_CHECKED_BYTES = 32 * 1024 * 1024;

/** Records the present state of one path at a time. */
class FileRecorder {
  private readonly buffer = Buffer.allocUnsafeSlow(BLOCK_BYTES);

  constructor(
    private readonly tree: LiveTree,
    private readonly known: KnownFiles,
    private readonly contents: ContentRecorder,
    private readonly databases: PagedFiles,
    private readonly changes: ChangedEntries,
    private readonly finder: ChangeFinder,
    private readonly pace: Pace,
    /** A name for the working copy of a database. */
    private readonly copy: string,
  ) {}

  /** A path that is absent is left for `remove`. */
  async record(path: string): Promise<Outcome> {
    const seen = this.tree.look(path);
    if (typeof seen === 'string') return seen;
    if (seen.entry.type === 'file') return this.recordFile(path);
    return this.note(seen.entry, { inode: seen.stats.ino }, false);
  }

  /** Records one committed state of a SQLite file. */
  async recordDatabase(path: string): Promise<void> {
    await this.withFile(path, async (fd) => {
      const { tree } = this;
      // These are taken before the content, so that a write in between leaves a signature that is out of date.
      const stats = fstatSync(fd, { bigint: true });
      const entry = describeLiveFile(tree.root, path, stats);
      const location = `${tree.root}/${path}`;
      const logged = await this.databases.recordLog(path, location, stats.ino, this.earlier(path));
      if (logged) this.noteContent(entry, stats, logged);
      if (logged?.state === 'busy') this.finder.suspects.add(path);
      if ((!logged || logged.state === 'torn') && !(await this.recordCopy(entry, fd, stats))) {
        // What has been recorded of the log is no state of the database.
        if (logged) this.remove(path);
        return this.giveUp(path);
      }
      for (const suffix of SIDE_SUFFIXES)
        if (this.known.get(path + suffix)?.type === 'file') this.remove(path + suffix);
      tree.unsaved.delete(path);
      return 'database';
    }).finally(() => removeDatabase(this.copy));
  }

  /** Returns false if the database never held still, or cannot be read. */
  private async recordCopy(entry: Entry, fd: number, stats: BigIntStats): Promise<boolean> {
    const { path } = entry;
    const found = await copyCommitted({
      ...{ path: `${this.tree.root}/${path}`, fd, copy: this.copy },
      ...{ maxCheckedBytes: MAX_CHECKED_BYTES, checkOnlyIfInDoubt: true },
      onBlock: () => this.pace.step(),
    }).catch(ignoring(...UNREADABLE_CODES));
    if (!found) return false;
    const copied = openSync(this.copy, 'r');
    try {
      const [{ size }, pageSize, read] = [
        fstatSync(copied),
        pageSizeOf(copied),
        this.reader(copied),
      ];
      const earlier = this.earlier(path);
      const recorded =
        pageSize && size % pageSize === 0
          ? this.databases.recordImage(path, { read, size, pageSize, inode: stats.ino }, earlier)
          : this.contents.record(path, read, size, earlier);
      this.noteContent(entry, stats, await recorded);
    } finally {
      closeSync(copied);
    }
    return true;
  }

  /** Returns false if another file has taken its name since it was recorded. */
  isSameFile(path: string): boolean {
    const seen = this.tree.look(path);
    return typeof seen !== 'string' && seen.stats.ino === this.known.get(path)?.inode;
  }

  remove(path: string): void {
    for (const [removed, file] of this.known.remove(path)) {
      this.changes.note(removed, file, undefined);
      if (file.type === 'directory') this.finder.watch.remove(removed);
    }
  }

  /** A torn read is recorded like any other, since the next one stores only what differs from it. */
  private async recordFile(path: string): Promise<Outcome> {
    const lastSize = this.known.get(path)?.size;
    let changed = false;
    for (let reads = 0; reads < MAX_READS; reads++) {
      const outcome = await this.withFile(path, async (fd) => {
        if (isOpenDatabase(fd)) return 'database';
        const read = new SteadyRead(fd, lastSize);
        const entry = describeLiveFile(this.tree.root, path, read.before);
        const recorded = await this.contents.record(
          path,
          this.reader(fd),
          entry.size,
          this.earlier(path),
        );
        const { content } = recorded;
        if (this.noteContent(entry, read.before, recorded) === 'changed') changed = true;
        // Many logs may grow at once, and waiting for each would hold up the moment.
        if (read.restMs > 0 && entry.size <= (lastSize ?? 0)) await sleep(read.restMs);
        const verdict = read.verdict();
        if (verdict === 'rewritten') return verdict;
        if (verdict === 'doubtful' && !(await this.contents.beginsWith(this.reader(fd), content)))
          return 'rewritten';
        this.tree.unsaved.delete(path);
        return changed ? 'changed' : 'same';
      });
      if (outcome !== 'rewritten') return outcome;
    }
    return this.giveUp(path);
  }

  private giveUp(path: string): 'unreadable' {
    this.tree.unsaved.add(path);
    return 'unreadable';
  }

  private async withFile<T>(
    path: string,
    use: (fd: number) => Promise<T>,
  ): Promise<T | 'absent' | 'unreadable'> {
    let fd: number;
    try {
      fd = openSync(`${this.tree.root}/${path}`, READ_LIVE_FILE);
    } catch (error) {
      return failedObservation(error) === 'absent' ? 'absent' : this.giveUp(path);
    }
    try {
      return fstatSync(fd).isFile() ? await use(fd) : 'absent';
    } finally {
      closeSync(fd);
    }
  }

  private reader(fd: number): ReadBytes {
    return (position, length) => readAt(fd, this.buffer.subarray(0, length), position);
  }

  private earlier(path: string): KnownFile | undefined {
    const known = this.known.get(path);
    return known?.type === 'file' ? known : undefined;
  }

  private noteContent(entry: Entry, { ino, nlink }: BigIntStats, { content, changed }: Recorded) {
    const { path } = entry;
    const outcome = this.note({ ...entry, size: content.size }, { content, inode: ino }, changed);
    // An event names only the link through which the file was written.
    if (outcome === 'changed' && nlink > 1n)
      for (const name of this.known.namesOf(ino)) if (name !== path) this.finder.suspects.add(name);
    return outcome;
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
