import { fstatSync } from 'node:fs';
import { databaseReplaced, type LiveLog } from './live-log.js';
import type { LogTail } from './log-tail.js';

const [BUSY_POLL_MS, IDLE_POLL_MS] = [10, 100];
const BUSY_FOR_MS = 1000;
/** Commits that are missed twice within this time will be missed again without a pin. */
const PIN_FOR_MS = 5 * 60_000;
/** From this length on SQLite's writers try to start the log again, which a pin would prevent. */
const CHECKPOINT_FRAMES = 1000;

/**
 * Decides when the log is read, and whether under a pin. Without one the application cannot notice
 * the follower, even a stuck one, so pins are for a Cell whose log keeps escaping.
 */
export class LogReader {
  /** While set, a pin is kept however long the log grows, so that the comparison can end. */
  comparing = false;
  private lastCommit = -Infinity;
  private lastLoss = -Infinity;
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
    const before = tail.state;
    const pin =
      now < this.pinUntil &&
      before !== 'lost' &&
      (this.comparing || before === 'behind' || log.head().frames < CHECKPOINT_FRAMES);
    // A tail that is behind needs the pin that it has: a newer one would let unread frames go.
    const renew = pin && !(before === 'behind' && log.isPinned);
    if (renew ? log.pin(() => tail.read()) : tail.read()) this.lastCommit = now;
    if (!pin) log.unpin();
    if (tail.state === 'lost' && before !== 'lost') {
      if (now - this.lastLoss < PIN_FOR_MS) this.pinUntil = now + PIN_FOR_MS;
      this.lastLoss = now;
    }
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
