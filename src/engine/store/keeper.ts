import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { CellLayout } from '../base/cell-layout.js';
import { describeError } from '../base/errors.js';
import { FileLock } from '../base/io/file-lock.js';
import type { Log } from '../base/log.js';
import { KEEPERS, type KeeperKind } from '../policy/jobs.js';
import type { StateStore } from './state-store.js';

const KEY = 'keeper';
/** A keeper is ticked each second, so after a gap this long its machine has slept. */
const SLEEP_MS = 30_000;

const keepingSchema = z.object({
  kind: z.enum(KEEPERS),
  startedAt: z.number(),
  wokeAt: z.number().optional(),
  timeline: z
    .object({
      isFollowing: z.boolean(),
      failure: z.string().optional(),
      startingSince: z.number().optional(),
    })
    .optional(),
});
export type Keeping = z.infer<typeof keepingSchema>;

/** Held by the one process that runs the Cell's jobs and follows its timeline. */
export const keeperLock = (cell: CellLayout) => new FileLock(cell, 'keeper');

export function isKeeperRunning(cell: CellLayout): boolean {
  const release = keeperLock(cell).tryAcquire('shared');
  release?.();
  return !release;
}

/**
 * Knows what keeps the Cell's schedules: the server, `run --follow`, or `run` from a timer.
 *
 * The first two keep them only for as long as they hold the lock. A `run` is expected again, so its
 * record outlasts it, and the jobs' lateness shows if it does not come. The server removes that
 * record, so that a Cell whose server has stopped has no keeper.
 */
export class Keeper {
  private own?: Keeping;
  private tickedAt?: number;

  constructor(
    private readonly cell: CellLayout,
    private readonly state: StateStore,
    private readonly log: Log,
  ) {}

  /** Makes this process the keeper. It must hold `keeperLock`. */
  begin(kind: KeeperKind, now: number): Promise<void> {
    this.own = { kind, startedAt: now };
    return this.publish();
  }

  /** The gap is measured by the system's clock, since a monotonic one stands still during sleep. */
  async noteTick(now = Date.now()): Promise<void> {
    const gap = now - (this.tickedAt ?? now);
    this.tickedAt = now;
    if (gap > SLEEP_MS) await this.update({ wokeAt: now });
  }

  /** Resolves with whether that changed anything. */
  async update(changes: Partial<Keeping>): Promise<boolean> {
    if (!this.own || isDeepStrictEqual(this.own, { ...this.own, ...changes })) return false;
    this.own = { ...this.own, ...changes };
    await this.publish();
    return true;
  }

  /** Jobs must go on, and alerts go out, while the store cannot be read. */
  current(): Keeping | undefined {
    try {
      const keeping = this.own ?? this.state.get(KEY, keepingSchema);
      if (this.own || keeping?.kind !== 'follow') return keeping;
      return isKeeperRunning(this.cell) ? keeping : undefined;
    } catch {
      return undefined;
    }
  }

  /** Commands ask a server itself, so it needs no record. */
  private async publish(): Promise<void> {
    try {
      if (this.own?.kind !== 'server') await this.state.set(KEY, this.own);
      else if (this.state.keys(KEY).length > 0) await this.state.remove(KEY);
    } catch (error) {
      this.log.warn(`Other commands will not see what keeps the Cell: ${describeError(error)}`);
    }
  }
}
