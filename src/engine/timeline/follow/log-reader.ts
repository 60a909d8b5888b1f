import { fstatSync } from 'node:fs';
import { databaseReplaced, type LiveLog } from './live-log.js';
import type { LogTail } from './log-tail.js';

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
  private databaseFile?: { stamp: string; checkpoint: string };

  constructor(
    private readonly log: LiveLog,
    readonly tail: LogTail,
  ) {}

  /** Reads on a timer from now on. A failure there ends the process. */
  keepReading(): void {
    this.read();
    const busy = performance.now() - this.lastCommit < BUSY_FOR_MS;
    setTimeout(() => this.keepReading(), busy ? BUSY_POLL_MS : IDLE_POLL_MS);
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
