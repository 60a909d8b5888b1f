import { statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { topDirectoryOf } from '../../base/archive/entry.js';
import type { CellLayout } from '../../base/cell-layout.js';
import { CodedError } from '../../base/errors.js';
import { scratchPath, syncPath } from '../../base/io/durable.js';
import { hasJournal } from '../../restore/journal.js';
import { readIndex } from '../../snapshots/format/file-index.js';
import { isCurrentFormat } from '../../snapshots/format/manifest.js';
import { readPageHashes } from '../../snapshots/format/page-hashes.js';
import { openSnapshot, type StoredSnapshot } from '../../snapshots/format/stored-snapshot.js';
import { appendActivity } from '../activity.js';
import {
  addMoment,
  type ChainHead,
  emptyHead,
  extendHead,
  SEGMENT_FILE,
  writeHead,
} from '../chains.js';
import { type Moment, SEGMENT_VERSION, type Start } from '../segment/records.js';
import { SegmentWriter } from '../segment/writer.js';
import { AuthFollower } from './auth-follower.js';
import type { ChangeFinder, FileWatch } from './change-finder.js';
import { ContentRecorder, StoredContents } from './content-recorder.js';
import { DatabaseFollower } from './database-follower.js';
import { FilesFollower } from './files-follower.js';
import { databaseReplaced, OwnLog } from './live-log.js';
import { LiveTree, type UnsavedPaths } from './live-tree.js';
import type { Pace } from './pace.js';
import { PageRecorder } from './page-recorder.js';
import { PagedFiles } from './paged-files.js';
import { ChangedEntries, KnownFiles } from './recorded-files.js';

/**
 * Starts a chain from what its base really holds. The first moment is the difference between that
 * and the Cell, so the base may have been taken at any time, and beside any writer.
 */
export async function openFollower(
  { cell, folder, baseFolder, baseId }: FollowerOrder,
  pace: Pace,
): Promise<Follower> {
  const base = await openSnapshot(baseFolder);
  const log = new OwnLog(cell.database);
  const segment = new SegmentWriter(join(folder, SEGMENT_FILE));
  const start: Start = { version: SEGMENT_VERSION, baseId, pageSize: log.pageSize };
  await segment.appendJson('start', start);
  await syncPath(folder);

  const append = (payload: Buffer) => segment.append('pages', payload);
  const pages = new PageRecorder(log.pageSize, append, pageHashesOf(base, log.pageSize));
  const changes = new ChangedEntries();
  const stored = new StoredContents(base);
  const contents = new ContentRecorder(segment, stored, pace);
  const databases = new PagedFiles(segment, stored, pace);
  const tree = new LiveTree(cell.root, base);
  const copy = scratchPath(folder, 'database');
  const files = new FilesFollower(
    tree,
    await filesOf(base, stored, pace),
    contents,
    databases,
    changes,
    pace,
    copy,
  );
  const auth = new AuthFollower(cell.authDatabase, base.auth !== null, databases, changes);
  const taker = new MomentTaker(cell, new DatabaseFollower(log, pages, pace), files, auth);
  const chain = new ChainWriter(folder, segment, pages, changes, files.finder.watch, tree.unsaved);
  return new Follower(taker, chain, files.finder, pace);
}

async function filesOf(
  base: StoredSnapshot,
  stored: StoredContents,
  pace: Pace,
): Promise<KnownFiles> {
  const known = new KnownFiles();
  for await (const { entries } of readIndex(base)) {
    for (const { path, type, size, mode, mtimeUs, sha256, target, signature } of entries)
      known.set(path, { type, size, mode, mtimeUs, sha256, target, signature });
    for (const entry of entries) stored.addFromBase(entry);
    await pace.step();
  }
  return known;
}

function pageHashesOf({ folder, manifest }: StoredSnapshot, pageSize: number): Buffer {
  if (!isCurrentFormat(manifest) || manifest.artifacts.database.pageSize !== pageSize)
    throw databaseReplaced('has changed its page size');
  return readPageHashes(folder, manifest.artifacts.database, manifest.dbSizeBytes).hashes;
}

/** An event or a commit is looked into within a tick. What makes neither is looked for less often. */
const [TICK_MS, LOOK_EVERY_MS] = [200, 1000];
/** Steady writes make a moment a second. After a quiet spell, a few may follow each other sooner. */
const [MOMENT_EVERY_MS, BURST] = [1000, 5];
/** Scans take at most this share of a core. */
const [SCAN_SHARE, SCAN_AT_MOST_EVERY_MS] = [1 / 500, 30_000];
/** A smaller step back only makes the next moments a millisecond apart. */
const CLOCK_SLACK_MS = 1000;

export interface FollowerOrder {
  cell: CellLayout;
  name: string;
  folder: string;
  baseFolder: string;
  baseId: string;
}

/** Records moments into one chain until it is stopped. Any failure ends the chain. */
class Follower {
  private latestTime = 0;
  private nextLook = 0;
  private nextMomentDue = -Infinity;

  constructor(
    private readonly taker: MomentTaker,
    private readonly chain: ChainWriter,
    private readonly finder: ChangeFinder,
    private readonly pace: Pace,
  ) {}

  /** Once `stop` is aborted, records a last moment and returns. */
  async run(stop: AbortSignal, onMoment: () => void): Promise<void> {
    const began = performance.now();
    // The first look compares everything, and so tells what a scan costs.
    await this.taker.hasNews();
    const scanning = this.keepScanning(performance.now() - began);
    await Promise.race([this.keepRecording(stop, onMoment), scanning]);
  }

  private async keepRecording(stop: AbortSignal, onMoment: () => void): Promise<void> {
    for (let last = false; !last;) {
      last = stop.aborted;
      const due = last || performance.now() >= this.nextMomentDue;
      const wanted = last || this.taker.hasHeard || performance.now() >= this.nextLook;
      if (due && wanted && (await this.look())) onMoment();
      await this.pace.step();
      const wait = due ? TICK_MS : this.nextMomentDue - performance.now();
      await sleep(wait, undefined, { signal: stop }).catch(() => undefined);
    }
    this.chain.publish();
  }

  /** Returns true if that made a moment. */
  private async look(): Promise<boolean> {
    const { taker, chain } = this;
    const began = (this.nextLook = performance.now());
    let time: number | undefined = this.checked(Date.now());
    if ((await taker.hasNews()) || chain.hasOpenMoment) time = await taker.take();
    if (time === undefined) return false;
    if (!chain.hasOpenMoment) {
      chain.standsAt(time);
      this.nextLook = began + LOOK_EVERY_MS;
      return false;
    }
    await chain.endMoment(this.checked(time));
    const saved = began - (BURST - 1) * MOMENT_EVERY_MS;
    this.nextMomentDue = Math.max(this.nextMomentDue, saved) + MOMENT_EVERY_MS;
    return true;
  }

  private async keepScanning(firstCost: number): Promise<never> {
    for (let cost = firstCost; ;) {
      await sleep(Math.max(cost / SCAN_SHARE, SCAN_AT_MOST_EVERY_MS));
      const began = performance.now();
      await this.finder.scan();
      cost = performance.now() - began;
    }
  }

  /** The times in a chain only go forward. */
  private checked(time: number): number {
    if (time < this.latestTime - CLOCK_SLACK_MS)
      throw new CodedError('failed', 'CLOCK_SET_BACK', 'The clock was set back.');
    this.latestTime = Math.max(this.latestTime, time);
    return time;
  }
}

/** After this many tries, files that are a few milliseconds newer than the database will do. */
const TRIES_FOR_STILLNESS = 3;
const MAX_TRIES = 20;
/** This pause allows for a program that removes a file first and its row next. */
const ROW_GRACE_MS = 20;
/** Agents keep temporary files in these, and waiting for each would stall the timeline. */
const SCRATCH_DIRS = ['outputs', 'screenshots'];
/** A file that comes and goes in so many tries is no document, though a log row may name it. */
const TRIES_FOR_SCRATCH = 10;

/** Makes the database and the files agree on one instant, without holding up any writer. */
class MomentTaker {
  constructor(
    private readonly cell: CellLayout,
    private readonly database: DatabaseFollower,
    private readonly files: FilesFollower,
    private readonly auth: AuthFollower,
  ) {}

  /** What is known without looking. */
  get hasHeard(): boolean {
    return this.database.hasHeard || this.files.finder.watch.named.size > 0;
  }

  async hasNews(): Promise<boolean> {
    return [await this.files.hasNews(), this.database.hasNews(), this.auth.hasNews()].includes(
      true,
    );
  }

  /**
   * Reads the files, fixes the database, and reads what changed meanwhile. A file exists before its
   * row and outlives it, so each row has its file if late additions count and late removals do not.
   * Resolves with the moment's time; with nothing if the Cell would not hold still, in which case
   * what was written becomes part of the next moment.
   */
  async take(): Promise<number | undefined> {
    this.files.beginMoment();
    for (let tries = 1; tries <= MAX_TRIES; tries++) {
      const restores = this.restoreStamp();
      if (restores === undefined) return undefined;
      const early = await this.files.record('now');
      await this.auth.record();
      if (early.documentRemoved && tries === 1) await sleep(ROW_GRACE_MS);
      await this.database.fix();
      const late = await this.files.record('later');
      const at = Date.now();
      const still = !late.changed || tries >= TRIES_FOR_STILLNESS;
      if (still && !(await this.lacksAny(late.missed, tries)) && this.restoreStamp() === restores) {
        await this.database.write();
        return at;
      }
    }
    return undefined;
  }

  /** Whether a row that is about to be recorded may name one of these files. */
  private async lacksAny(missed: string[], tries: number): Promise<boolean> {
    for (const path of missed) {
      if (!SCRATCH_DIRS.includes(topDirectoryOf(path))) return true;
      if (tries < TRIES_FOR_SCRATCH && (await this.database.mayHold(path))) return true;
    }
    return false;
  }

  /**
   * While a restore has a journal, the files are ahead of the database. Undefined then; otherwise
   * a value that changes if a journal comes and goes.
   */
  private restoreStamp(): number | undefined {
    const { mtimeMs } = statSync(this.cell.state);
    return hasJournal(this.cell) ? undefined : mtimeMs;
  }
}

/** If the Cell changed while the follower was away for longer, that time cannot be restored. */
const LONGEST_ABSENCE_MS = 10_000;
const HEAD_EVERY_MS = 1000;

/** Ends moments, durably, and keeps the chain's head up to date. */
class ChainWriter {
  private readonly head: ChainHead = emptyHead();
  private headWrittenAt = -Infinity;

  constructor(
    private readonly folder: string,
    private readonly segment: SegmentWriter,
    private readonly pages: PageRecorder,
    private readonly changes: ChangedEntries,
    private readonly watch: FileWatch,
    private readonly unsaved: UnsavedPaths,
  ) {}

  /** Whether something has been written that no moment covers yet. */
  get hasOpenMoment(): boolean {
    return (
      this.segment.length > this.head.durableBytes ||
      !this.changes.isEmpty ||
      this.unsaved.hasChanged
    );
  }

  async endMoment(time: number): Promise<void> {
    const { head, segment, pages } = this;
    const followedUntil = head.spans.at(-1)?.to ?? time - 1;
    const moment: Moment = {
      at: Math.max(time, followedUntil + 1),
      pageCount: pages.pageCount,
      pageSum: pages.sum.toString(),
      gapFrom: time - followedUntil > LONGEST_ABSENCE_MS ? followedUntil : undefined,
      unsaved: this.unsaved.takeChange(),
    };
    const files = await this.changes.write(segment);
    await segment.appendJson('moment', moment);
    await segment.flush();
    appendActivity(this.folder, { at: moment.at, databaseBytes: pages.changedBytes, ...files });
    pages.changedBytes = 0;
    addMoment(head, moment, segment.length);
    this.publish();
  }

  /** The last moment still stood at `time`. */
  standsAt(time: number): void {
    const { head } = this;
    const hasJustSettled = head.spans.at(-1)?.to === head.lastMomentAt;
    extendHead(head, time);
    if (hasJustSettled || performance.now() - this.headWrittenAt >= HEAD_EVERY_MS) this.publish();
  }

  publish(): void {
    this.head.unwatchedDirectories = this.watch.unwatched.size;
    this.head.unsavedCount = this.unsaved.all.length;
    if (this.head.moments > 0) writeHead(this.folder, this.head);
    this.headWrittenAt = performance.now();
  }
}
