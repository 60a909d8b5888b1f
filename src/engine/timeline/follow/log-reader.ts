import { fstatSync } from 'node:fs';
import { hasCode } from '../../base/errors.js';
import type { LogHead, LogPosition } from '../../base/sqlite/wal-index.js';
import {
  DATABASE_REPLACED,
  databaseReplaced,
  type Frame,
  type LiveLog,
  readFrames,
} from './live-log.js';

const [BUSY_POLL_MS, IDLE_POLL_MS] = [10, 200];
const BUSY_FOR_MS = 1000;
/** Once comparisons take this share of the time, pins prevent the next ones for a while. */
const MAX_COMPARING_SHARE = 1 / 20;
const [PIN_FOR_COMPARISONS, LONGEST_PINNING_MS] = [100, 5 * 60_000];
/** From this length on SQLite's writers try to start the log again, which a pin would prevent. */
const CHECKPOINT_FRAMES = 1000;

/**
 * Decides when the log is read, and whether under a pin. Without one the application cannot notice
 * the follower, even a stuck one, so pins are for a Cell whose log keeps escaping.
 */
export class LogReader {
  private comparison?: { pinned: boolean };
  private lastCommit = -Infinity;
  private lastComparison = -Infinity;
  private pinUntil = -Infinity;
  private timer?: NodeJS.Timeout;
  private databaseFile?: { stamp: string; checkpoint: string };

  constructor(
    private readonly log: LiveLog,
    readonly tail: LogTail,
  ) {}

  /** Reads on a timer from now on. A log that has become unreadable is left for the next moment to find. */
  keepReading(): void {
    try {
      this.read();
    } catch (error) {
      if (!hasCode(error, DATABASE_REPLACED)) throw error;
      this.tail.state = 'lost';
    }
    const busy = performance.now() - this.lastCommit < BUSY_FOR_MS;
    this.timer = setTimeout(() => this.keepReading(), busy ? BUSY_POLL_MS : IDLE_POLL_MS);
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  read(): void {
    const { log, tail } = this;
    const now = performance.now();
    const behind = tail.state === 'behind';
    const pin =
      tail.state !== 'lost' &&
      (this.comparison?.pinned ??
        (now < this.pinUntil && (behind || log.head().frames < CHECKPOINT_FRAMES)));
    // A tail that is behind needs the pin that it has: a newer one would let unread frames go.
    const renew = pin && !(behind && log.isPinned);
    if (renew ? log.pin(() => tail.read()) : tail.read()) this.lastCommit = now;
    if (!pin) log.unpin();
  }

  /** Runs a comparison of all pages. One that is pinned stays so, however long the log grows, so that it can end. */
  async comparing(compare: () => Promise<void>): Promise<void> {
    const began = performance.now();
    this.comparison = { pinned: began < this.pinUntil };
    this.read();
    await compare();
    this.comparison = undefined;
    const [now, previous] = [performance.now(), this.lastComparison];
    this.lastComparison = now;
    const cost = now - began;
    if (this.tail.state === 'lost' || cost / (now - previous) > MAX_COMPARING_SHARE)
      this.pinUntil = now + Math.min(cost * PIN_FOR_COMPARISONS, LONGEST_PINNING_MS);
  }

  /** A database file that changes without a checkpoint was written to past SQLite, as by `cp`. */
  assertNotOverwritten(): void {
    const checkpointState = () => {
      const { salt, checkpoint } = this.log.head();
      return checkpoint.begun > checkpoint.done ? undefined : `${salt}:${checkpoint.done}`;
    };
    const checkpoint = checkpointState();
    const { mtimeMs, size } = fstatSync(this.log.databaseFd);
    const [stamp, last] = [`${mtimeMs}:${size}`, this.databaseFile];
    if (last && last.stamp !== stamp && last.checkpoint === checkpointState())
      throw databaseReplaced('was overwritten');
    this.databaseFile = checkpoint === undefined ? undefined : { stamp, checkpoint };
  }
}

const MAX_HELD_BYTES = 24 * 1024 * 1024;

/** `behind`: it holds all that it may, and goes on after `take`. `lost`: it has missed a commit. */
type TailState = 'current' | 'behind' | 'lost';

/** The newest content of some pages, by number, and the size of the database. */
export interface PageSet {
  pages: Map<number, Buffer>;
  pageCount: number;
}

/**
 * Reads each commit from the log, without any lock. The log may therefore start again under it;
 * SQLite's count of commits then proves that none was missed, or shows that one was.
 */
export class LogTail {
  state: TailState = 'lost';
  private position?: LogPosition;
  private held: PageSet = { pages: new Map(), pageCount: 0 };

  /** @param onPage Hears of each page as soon as it is first held. */
  constructor(
    private readonly log: LiveLog,
    private readonly onPage: (number: number) => void,
  ) {}

  get hasNews(): boolean {
    return this.state !== 'current' || this.held.pages.size > 0;
  }

  /** Goes on from `head`. What the database held by then is the caller's to find out. */
  startAt(head: LogHead, pageCount: number): void {
    this.position = head;
    this.held = { pages: new Map(), pageCount };
    this.state = 'current';
  }

  /** The pages read since the last call. They end on a commit if the state is `current`. */
  take(): PageSet {
    const taken = this.held;
    this.held = { pages: new Map(), pageCount: taken.pageCount };
    return taken;
  }

  /** Returns true if anything was committed since the last call. */
  read(): boolean {
    const { position } = this;
    if (!position || this.state === 'lost') return false;
    const head = this.log.head();
    const resumeAt = position.salt === head.salt ? position : this.finishOldLog(position, head);
    this.state = resumeAt ? this.readUpTo(head, resumeAt) : 'lost';
    return head.commits !== position.commits;
  }

  /** A log that starts again is overwritten from its beginning, so its end can still be read. */
  private finishOldLog(from: LogPosition, head: LogHead): LogPosition | undefined {
    let { commits } = from;
    let transaction: Frame[] = [];
    // SQLite adds one to the salt's first half, so a log that came and went in between shows.
    const follows = BigInt.asUintN(32, (head.salt >> 32n) - (from.salt >> 32n)) === 1n;
    for (const frame of follows ? readFrames(this.log, from) : []) {
      if (this.isFull(transaction.push({ ...frame, page: Buffer.from(frame.page) })))
        return undefined;
      if (frame.pageCount === 0) continue;
      for (const committed of transaction) this.hold(committed);
      transaction = [];
      ({ commits } = frame.after);
    }
    return { salt: head.salt, frames: 0, checksum: [0, 0], commits };
  }

  private readUpTo(head: LogHead, from: LogPosition): TailState {
    let position = (this.position = from);
    if (from.frames < head.frames) {
      for (const frame of readFrames(this.log, from, head.frames)) {
        if (this.isFull()) return 'behind';
        this.hold(frame);
        position = this.position = frame.after;
      }
    }
    const arrived =
      position.frames === head.frames &&
      position.commits === head.commits &&
      (head.frames === 0 || position.checksum.every((sum, half) => sum === head.checksum[half]));
    return arrived ? 'current' : 'lost';
  }

  private isFull(morePages = 0): boolean {
    return (this.held.pages.size + morePages) * this.log.pageSize > MAX_HELD_BYTES;
  }

  private hold({ number, page, pageCount }: Frame): void {
    if (!this.held.pages.has(number)) this.onPage(number);
    const copy = this.held.pages.get(number) ?? Buffer.allocUnsafeSlow(page.length);
    page.copy(copy);
    this.held.pages.set(number, copy);
    if (pageCount > 0) this.held.pageCount = pageCount;
  }
}
