import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { CodedError, describeError, toCodedError } from '../base/errors.js';
import type { Log } from '../base/log.js';
import { type Phase, Progress } from '../base/progress.js';

export const OPERATION_KINDS = [
  'snapshot',
  'restore',
  'snapshot-verify',
  'snapshot-import',
  'bundle',
  'bundle-verify',
  'bundle-drill',
  'bundle-prune',
  'bundle-restore',
  'vault-push',
  'vault-check',
  'vault-prune',
  'vault-fetch',
  'timeline-snapshot',
  'timeline-verify',
  'seed',
  'clear',
] as const;
export type OperationKind = (typeof OPERATION_KINDS)[number];

export const OPERATION_STATUSES = ['running', 'completed', 'failed', 'cancelled'] as const;

export interface Operation {
  id: string;
  kind: OperationKind;
  subject: string | null;
  status: (typeof OPERATION_STATUSES)[number];
  phase: Phase;
  bytesDone: number;
  bytesTotal: number;
  startedAt: Date;
  durationMs: number;
  error: string | null;
}

const RECENT_COUNT = 50;
const SHUTDOWN_GRACE_MS = 5_000;

interface RunningOperation {
  describe(): Operation;
  progress: Progress;
  isCancelled: boolean;
}

/** An operation's work waits for its watcher, and does not start if that fails. */
type Watcher = (operation: Operation) => Promise<void>;

/** Keeps track of long work: shows its progress, and brings it to an end before the process stops. */
export class Operations {
  private readonly running = new Map<Promise<unknown>, RunningOperation>();
  private readonly recent: Operation[] = [];
  private readonly listeners: ((operation: Operation) => void)[] = [];
  private readonly watchers = new AsyncLocalStorage<Watcher>();
  private readonly unseen = new Set<Promise<unknown>>();
  private stopping = false;

  constructor(private readonly log: Log) {}

  /** @param subject What it works on: a snapshot's id or a bundle's name, never a path. */
  async track<T>(
    kind: OperationKind,
    subject: string | null,
    work: (progress: Progress, id: string) => Promise<T>,
  ): Promise<T> {
    if (this.stopping)
      throw new CodedError('unavailable', 'STOPPING', 'The server is stopping.', {
        isTransient: true,
      });
    const progress = new Progress();
    const identity = { id: randomUUID(), kind, subject, startedAt: new Date() };
    const describe = (): Operation => ({
      ...identity,
      ...progress.read(),
      status: 'running',
      durationMs: Date.now() - identity.startedAt.getTime(),
      error: null,
    });

    const start = () => work(progress, identity.id);
    const result = this.watchers.getStore()?.(describe()).then(start) ?? start();
    const running = { describe, progress, isCancelled: false };
    this.running.set(result, running);
    try {
      const value = await result;
      this.record({ ...describe(), status: 'completed' });
      return value;
    } catch (error) {
      const failure = toCodedError(error);
      // Work that was turned away, as by a lock, has not failed.
      if (failure.kind !== 'conflict') {
        this.record({
          ...describe(),
          status: running.isCancelled && failure.isTransient ? 'cancelled' : 'failed',
          error: `${failure.code}: ${describeError(error)}`,
        });
      }
      throw error;
    } finally {
      this.running.delete(result);
    }
  }

  /** Lets the tail of an operation go on after its answer. It is not listed, but a stop waits for it. */
  finishUnseen(work: Promise<unknown>): void {
    const ended: Promise<unknown> = Promise.allSettled([work]).then(() =>
      this.unseen.delete(ended),
    );
    this.unseen.add(ended);
  }

  /** Runs `work`, and tells `watcher` of each operation that it starts, however deep in its calls. */
  watch<T>(watcher: Watcher, work: () => Promise<T>): Promise<T> {
    return this.watchers.run(watcher, work);
  }

  /** Asks those of `ids` that are running to stop. It is too late once one replaces the Cell's content. */
  cancel(ids: string[]): boolean {
    const chosen = [...this.running.values()].filter((one) => ids.includes(one.describe().id));
    if (chosen.some(({ progress }) => progress.read().phase === 'swapping')) return false;
    for (const operation of chosen) {
      operation.isCancelled = true;
      operation.progress.cancel();
    }
    return chosen.length > 0;
  }

  onEnded(listener: (operation: Operation) => void): void {
    this.listeners.push(listener);
  }

  /** Lists the running operations, and then the most recent. */
  list(): Operation[] {
    return [...[...this.running.values()].map((operation) => operation.describe()), ...this.recent];
  }

  /** Refuses new work, gives what is running a moment to finish, and then cancels it. */
  async windDown(graceMs = SHUTDOWN_GRACE_MS): Promise<void> {
    this.stopping = true;
    const timeout = setTimeout(() => {
      for (const { progress } of this.running.values()) progress.cancel();
    }, graceMs);
    await Promise.allSettled(this.running.keys());
    await Promise.all(this.unseen);
    clearTimeout(timeout);
    this.watchers.disable();
  }

  private record(operation: Operation): void {
    this.recent.unshift(operation);
    this.recent.splice(RECENT_COUNT);
    const { kind, status, subject, durationMs, error } = operation;
    if (error) this.log.warn({ msg: `${kind} ${status}`, subject, durationMs, error });
    else this.log.log({ msg: `${kind} ${status}`, subject, durationMs });
    for (const listener of this.listeners) listener(operation);
  }
}
