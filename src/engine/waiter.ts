// `run --follow` is three processes. The waiter, in this file, stays and loads little. The
// timeline's follower stays too. The worker has the whole engine, and exists only while there is
// work: the waiter starts it when a job is due, when a command has recorded anything, when a moment
// is to be sent or a removable vault appears, and ends it once it is idle. So all the memory that a
// backup has used goes back to the system.

import { stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CellLayout } from './base/cell-layout.js';
import { SYSTEM_CLOCK } from './base/clock.js';
import { describeError } from './base/errors.js';
import type { Log } from './base/log.js';
import { SingleFlight } from './base/single-flight.js';
import type { TaskRunner } from './base/workers/task-call.js';
import { Keeper } from './store/keeper.js';
import { OpsDatabase } from './store/ops-database.js';
import { Settings } from './store/settings.js';
import { StateStore } from './store/state-store.js';
import type { ChainWork } from './timeline/chain-work.js';
import { Supervisor } from './timeline/supervisor.js';

const TICK_MS = 1000;
/** Starting the worker costs about a second of processor time, so it stays for work that is this near. */
const STAY_FOR_MS = 12_000;
/** Two moments within this time show that the Cell is in use, and the worker stays as long for a third. */
const STAY_AFTER_MOMENT_MS = 30_000;
/** The jobs that follow events, and the verdict, are looked at no less often than this. */
const LONGEST_REST_MS = 15 * 60_000;
const REST_AFTER_CRASH_MS = 30_000;

/** What the worker says after a tick of its engine. */
export interface Outlook {
  isBusy: boolean;
  /** When it must be started again. */
  dueAt: number;
  sendsMoments: boolean;
  /** It has work as soon as one of these paths exists. */
  awaited: string[];
}

/** What the waiter asks of the worker. */
export interface WorkerTasks extends ChainWork {
  /** Resolves once the Cell is open, and `relay-ops.db` is sound and filled. */
  open(): void;
  tick(hasMoment: boolean): Promise<Outlook>;
}

export interface Worker {
  readonly isRunning: boolean;
  /** Whether a call has yet to be answered. */
  readonly isCalled: boolean;
  /** Starts the process unless it runs. */
  call: TaskRunner<WorkerTasks>;
  stop(): Promise<void>;
}

/** Keeps the Cell for `run --follow`. Its process must hold `keeperLock`. */
export class Waiter {
  private readonly keeper: Keeper;
  private readonly supervisor: Supervisor;
  private readonly working = new SingleFlight((error) => this.noteCrash(error));
  private readonly looking = new SingleFlight(() => undefined);
  private outlook: Outlook = { isBusy: false, dueAt: 0, sendsMoments: false, awaited: [] };
  /** The version of `relay-ops.db` that the worker has acted on. */
  private version?: number;
  private hasMoment = false;
  private sentAt = -Infinity;
  private stayUntil = 0;
  private restUntil = 0;
  private tickedAt = 0;
  private isStopping = false;

  /** Resolves when `shouldEnd` says so, or `relay-ops.db` has been replaced and must be opened anew. */
  static async keep(
    cell: CellLayout,
    worker: Worker,
    log: Log,
    shouldEnd: () => Promise<boolean>,
  ): Promise<void> {
    let store: OpsDatabase | undefined;
    let waiter: Waiter | undefined;
    try {
      await worker.call('open');
      store = await OpsDatabase.open(cell);
      waiter = new Waiter(cell, store, worker, log);
      await waiter.keeper.begin('follow', Date.now());
      while (!store.isReplaced && !(await shouldEnd())) {
        await waiter.tick();
        await sleep(TICK_MS);
      }
    } finally {
      await (waiter?.stop() ?? worker.stop());
      store?.close();
    }
  }

  private constructor(
    cell: CellLayout,
    private readonly store: OpsDatabase,
    private readonly worker: Worker,
    private readonly log: Log,
  ) {
    this.keeper = new Keeper(cell, new StateStore(store), log);
    const work: ChainWork = {
      // Old chains can wait until the worker runs for another reason.
      tidy: async () => (worker.isRunning ? worker.call('tidy') : undefined),
      assertDatabaseSound: () => worker.call('assertDatabaseSound'),
      takeBase: (location, rules) => worker.call('takeBase', location, rules),
    };
    const context = {
      cell,
      settings: new Settings(store),
      clock: SYSTEM_CLOCK,
      log: { ...log, warn: this.warn.bind(this) },
    };
    this.supervisor = new Supervisor(context, work, () => (this.hasMoment = true));
  }

  private async tick(): Promise<void> {
    await this.keeper.noteTick();
    if (await this.keeper.update({ timeline: this.supervisor.state })) this.version = undefined;
    void this.looking.start(() => this.lookForAwaited());
    if (performance.now() >= this.restUntil && (this.worker.isRunning || this.hasWork()))
      void this.working.start(() => this.work());
  }

  private hasWork(): boolean {
    const now = Date.now();
    return (
      now >= this.outlook.dueAt ||
      // The clock was set back, so the times that the worker gave no longer hold.
      now < this.tickedAt ||
      (this.hasMoment && this.outlook.sendsMoments) ||
      this.store.foreignVersion() !== this.version
    );
  }

  /** A network folder that hangs holds up only this look. */
  private async lookForAwaited(): Promise<void> {
    const { outlook } = this;
    await Promise.any(outlook.awaited.map((path) => stat(path)));
    outlook.dueAt = 0;
  }

  /** Ticks the worker once, and ends it if nothing happened and nothing is near. */
  private async work(): Promise<void> {
    const { worker, store, hasMoment } = this;
    const [version, wasRunning] = [store.foreignVersion(), worker.isRunning];
    this.hasMoment = false;
    const ticked = worker.call('tick', hasMoment);
    if (!wasRunning) this.supervisor.tidySoon();
    const outlook = await ticked;
    this.tickedAt = Date.now();
    this.outlook = { ...outlook, dueAt: Math.min(outlook.dueAt, this.tickedAt + LONGEST_REST_MS) };
    if (hasMoment && outlook.sendsMoments) this.noteSent(performance.now());

    const wasQuiet = version === this.version && version === store.foreignVersion();
    this.version = version;
    const isNear =
      outlook.dueAt < this.tickedAt + STAY_FOR_MS || performance.now() < this.stayUntil;
    if (wasQuiet && !outlook.isBusy && !worker.isCalled && !isNear) await worker.stop();
  }

  private noteSent(now: number): void {
    if (now - this.sentAt < STAY_AFTER_MOMENT_MS) this.stayUntil = now + STAY_AFTER_MOMENT_MS;
    this.sentAt = now;
  }

  /** A call that is cut short by the waiter's own end is no news. */
  private warn(message: string | object): void {
    if (!this.isStopping) this.log.warn(message);
  }

  private noteCrash(error: unknown): void {
    void this.worker.stop();
    this.warn(`The jobs were put off: ${describeError(error)}`);
    this.version = undefined;
    this.restUntil = performance.now() + REST_AFTER_CRASH_MS;
  }

  /** The worker ends first, since the supervisor may be waiting for it to take a base. */
  private async stop(): Promise<void> {
    this.isStopping = true;
    const stopped = Promise.all([this.supervisor.stop(), this.working.stop()]);
    await this.worker.stop();
    await stopped;
    await this.worker.stop();
  }
}
