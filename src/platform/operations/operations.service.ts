import { randomUUID } from 'node:crypto';
import { type BeforeApplicationShutdown, Injectable, Logger } from '@nestjs/common';
import { Subject } from 'rxjs';
import { CodedError, describeError, toCodedError } from '../../engine/errors.js';
import { Progress } from '../../engine/progress.js';
import type { OperationDto, OperationKind } from './operation.dto.js';

const RECENT_COUNT = 50;
const SHUTDOWN_GRACE_MS = 5_000;

interface RunningOperation {
  describe(): OperationDto;
  progress: Progress;
}

/** Keeps track of long work: shows its progress, and brings it to an end before the server stops. */
@Injectable()
export class OperationsService implements BeforeApplicationShutdown {
  private readonly logger = new Logger(OperationsService.name);
  private readonly running = new Map<Promise<unknown>, RunningOperation>();
  private readonly recent: OperationDto[] = [];
  private readonly endings = new Subject<OperationDto>();
  private stopping = false;

  readonly ended$ = this.endings.asObservable();

  /** @param subject What it works on: a snapshot's id or a bundle's name, never a path. */
  async track<T>(
    kind: OperationKind,
    subject: string | null,
    work: (progress: Progress) => Promise<T>,
  ): Promise<T> {
    if (this.stopping) throw new CodedError('unavailable', 'STOPPING', 'The server is stopping.');
    const progress = new Progress();
    const identity = { id: randomUUID(), kind, subject, startedAt: new Date() };
    const describe = (): OperationDto => ({
      ...identity,
      ...progress.read(),
      status: 'running',
      durationMs: Date.now() - identity.startedAt.getTime(),
      error: null,
    });

    const result = work(progress);
    this.running.set(result, { describe, progress });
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
          status: 'failed',
          error: `${failure.code}: ${describeError(error)}`,
        });
      }
      throw error;
    } finally {
      this.running.delete(result);
    }
  }

  /** Running ones first, then the most recent. */
  list(): OperationDto[] {
    return [...[...this.running.values()].map((operation) => operation.describe()), ...this.recent];
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.windDown();
  }

  /** Refuses new work, gives what is running a moment to finish, and then cancels it. */
  async windDown(): Promise<void> {
    this.stopping = true;
    const impatience = setTimeout(() => {
      for (const { progress } of this.running.values()) progress.cancel();
    }, SHUTDOWN_GRACE_MS);
    await Promise.allSettled(this.running.keys());
    clearTimeout(impatience);
  }

  private record(operation: OperationDto): void {
    this.recent.unshift(operation);
    this.recent.splice(RECENT_COUNT);
    const { kind, status, subject, durationMs, error } = operation;
    if (error) this.logger.warn({ msg: `${kind} ${status}`, subject, durationMs, error });
    else this.logger.log({ msg: `${kind} ${status}`, subject, durationMs });
    this.endings.next(operation);
  }
}
