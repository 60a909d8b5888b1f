import type { Stats } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { CellLayout } from '../base/cell-layout.js';
import { describeError, hasCode } from '../base/errors.js';
import { Progress } from '../base/progress.js';
import { statDatabase } from '../base/sqlite/side-files.js';
import { TIMELINE_SETTINGS } from '../policy/settings.js';
import { isDueForNewBase, limitsOf } from '../policy/timeline-retention.js';
import { readRules } from '../snapshots/coverage.js';
import type { SaveRules } from '../snapshots/format/rules.js';
import type { Keeping } from '../store/keeper.js';
import type { ChainWork } from './chain-work.js';
import { type ChainLocation, nextChainLocation, readChain, removeChain } from './chains.js';
import type { TimelineContext } from './context.js';
import { DATABASE_REPLACED, databaseReplaced } from './follow/live-log.js';
import { FollowerProcess } from './follower-process.js';

const TICK_MS = 2000;
const TIDY_EVERY_MS = 10_000;
const MAX_PAUSE_MS = 60_000;

export type FollowerState = NonNullable<Keeping['timeline']>;

interface Following {
  location: ChainLocation;
  rules: SaveRules;
  /** The rules have changed since, so it may leave out what is to be saved now. */
  isOutdated?: boolean;
  began: number;
  follower: FollowerProcess;
}

/** Runs in the server, or in `run --follow`. It keeps one follower at work while the timeline is on, and removes old chains. */
export class Supervisor {
  /** Why nothing is being recorded. */
  private failure?: string;
  /** Since when it has been trying to record a first moment. */
  private startingSince?: number;
  private current?: Following;
  private attempt = new Progress();
  private failures = { count: 0, at: -Infinity };
  private tidiedAt = -Infinity;
  /** This spares an idle server from reading the present chain at every tick. */
  private mayHaveChanged = false;
  private wakeUp = new AbortController();
  private stopped = false;
  private readonly guard: DatabaseGuard;
  private readonly running: Promise<void>;

  constructor(
    private readonly context: Pick<TimelineContext, 'cell' | 'settings' | 'clock' | 'log'>,
    private readonly work: ChainWork,
    private readonly onMoment: () => void,
  ) {
    this.guard = new DatabaseGuard(context.cell, work);
    this.running = this.run();
  }

  get state(): FollowerState {
    const { current, failure, startingSince } = this;
    return { isFollowing: current !== undefined, failure, startingSince };
  }

  /** Acts on the settings now, and not at the next tick. */
  reconsider(): void {
    if (!this.context.settings.read(TIMELINE_SETTINGS).enabled) this.attempt.cancel();
    this.failures.count = 0;
    this.failure = undefined;
    this.tidySoon();
  }

  tidySoon(): void {
    this.tidiedAt = -Infinity;
    this.wakeUp.abort();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.attempt.cancel();
    this.wakeUp.abort();
    await this.running;
  }

  private async run(): Promise<void> {
    while (!this.stopped) {
      this.wakeUp = new AbortController();
      await this.tick().catch((error: unknown) => this.noteFailure(error));
      await sleep(TICK_MS, undefined, { signal: this.wakeUp.signal }).catch(() => undefined);
    }
    await this.stopFollowing();
  }

  private async tick(): Promise<void> {
    // This comes first, because a full disk may need the room, and a restart the heads.
    if (performance.now() - this.tidiedAt >= TIDY_EVERY_MS) {
      this.tidiedAt = performance.now();
      this.mayHaveChanged = true;
      await this.work.tidy().catch((error: unknown) => this.warn('was not tidied', error));
    }
    if (!this.context.settings.read(TIMELINE_SETTINGS).enabled) return this.stopFollowing();
    const { count, at } = this.failures;
    const pause = count < 2 ? 0 : Math.min(TICK_MS * 2 ** (count - 2), MAX_PAUSE_MS);
    if (performance.now() - at >= pause && (await this.needsNewChain())) await this.startChain();
  }

  private async needsNewChain(): Promise<boolean> {
    const { current, context } = this;
    if (!current) return true;
    current.isOutdated = !isDeepStrictEqual(current.rules, readRules(context.settings));
    if (current.isOutdated) return true;
    if (!this.mayHaveChanged) return false;
    this.mayHaveChanged = false;
    const chain = await readChain(current.location);
    if (!chain || chain.damage) return true;
    const ageMs = performance.now() - current.began;
    return isDueForNewBase({ ...chain, ageMs }, limitsOf(context.settings.read(TIMELINE_SETTINGS)));
  }

  /** The previous follower goes on until the new one has a moment, so there is no gap between them. */
  private async startChain(): Promise<void> {
    const { context } = this;
    const progress = (this.attempt = new Progress());
    if (!this.current) this.startingSince ??= context.clock.now();
    const [location, rules] = [await nextChainLocation(context.cell), readRules(context.settings)];
    try {
      if (this.stopped) return;
      await this.guard.assertFollowable();
      const order = await this.work.takeBase(location, rules, progress);
      progress.advance(0);
      const follower = new FollowerProcess(order, () => {
        this.mayHaveChanged = true;
        this.onMoment();
      });
      const abandon = () => void follower.stop();
      progress.signal.addEventListener('abort', abandon);
      await follower.firstMoment.finally(() =>
        progress.signal.removeEventListener('abort', abandon),
      );
      await this.takeOver({ location, rules, follower, began: performance.now() });
    } catch (error) {
      if (!(await readChain(location))) await removeChain(context.cell, location);
      if (!progress.signal.aborted) throw error;
    }
  }

  private async takeOver(next: Following): Promise<void> {
    const previous = this.current;
    this.current = next;
    this.guard.noteFollowed();
    this.failure = this.startingSince = undefined;
    this.tidiedAt = -Infinity;
    void next.follower.ended.then((failure) => {
      if (this.current !== next) return;
      this.current = undefined;
      if (failure) this.noteFailure(failure);
      this.wakeUp.abort();
    });
    await previous?.follower.stop();
  }

  private async stopFollowing(): Promise<void> {
    await this.current?.follower.stop();
    this.current = this.failure = this.startingSince = undefined;
  }

  private noteFailure(error: unknown): void {
    const [now, { count, at }] = [performance.now(), this.failures];
    this.failures = { count: now - at > 2 * MAX_PAUSE_MS ? 1 : count + 1, at: now };
    if (hasCode(error, DATABASE_REPLACED)) this.guard.suspect = true;
    if (!this.current || this.current.isOutdated) this.failure = describeError(error);
    this.warn(this.current ? 'got no new base' : 'is not recording', error);
  }

  private warn(what: string, error: unknown): void {
    this.context.log.warn(`The timeline ${what}: ${describeError(error)}`);
  }
}

/**
 * A log that nobody holds open may leave its inode to a new one. A file system without birth times
 * gives the time of the last change in their place, which tells nothing.
 */
const isBornAfter = (file: Stats, other: Stats) =>
  file.birthtimeMs !== file.ctimeMs && file.birthtimeMs > other.birthtimeMs;

/** Keeps a new chain from harming, or vouching for, what another program has put in the database's place. */
class DatabaseGuard {
  /** This is set when a follower has seen the database change past SQLite. */
  suspect = false;
  private served: ReturnType<typeof statDatabase>;

  constructor(
    private readonly cell: CellLayout,
    private readonly work: ChainWork,
  ) {
    this.served = statDatabase(cell.database);
  }

  async assertFollowable(): Promise<void> {
    const { database, log } = statDatabase(this.cell.database);
    const { served } = this;
    // Merely opening it would copy the old database's log into the new one.
    if (
      database?.ino !== served.database?.ino &&
      log?.size &&
      log.ino === served.log?.ino &&
      !isBornAfter(log, served.log)
    )
      throw databaseReplaced('was replaced, but the old one’s log is still beside it');
    if (this.suspect) await this.work.assertDatabaseSound();
    this.suspect = false;
  }

  /** Until a follower has opened the database, it may have had no log. */
  noteFollowed(): void {
    this.served = statDatabase(this.cell.database);
  }
}
