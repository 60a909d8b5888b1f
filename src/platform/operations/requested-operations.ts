import {
  type BeforeApplicationShutdown,
  Inject,
  Injectable,
  Logger,
  type OnModuleInit,
} from '@nestjs/common';
import { z } from 'zod';
import { CodedError, describeError, toCodedError } from '../../engine/base/errors.js';
import { PHASES } from '../../engine/base/progress.js';
import type { Engine } from '../../engine/engine.js';
import { OPERATION_KINDS, OPERATION_STATUSES, type Operation } from '../../engine/store/index.js';
import { type Caller, ownerOf } from '../access/scopes.js';
import { ENGINE } from '../engine.module.js';
import { type Answer, answerSchema, endingOfInterrupted } from './interrupted.js';
import type { OperationDetailDto } from './operation.dto.js';

/** Keys and the answers of operations are kept for this long. */
export const KEPT_MS = 24 * 3600_000;
const PREFIX = 'operation.';

const recordSchema = z.object({
  operation: z.object({
    id: z.string(),
    kind: z.enum(OPERATION_KINDS),
    subject: z.string().nullable(),
    status: z.enum(OPERATION_STATUSES),
    phase: z.enum(PHASES),
    bytesDone: z.number(),
    bytesTotal: z.number(),
    startedAt: z.coerce.date(),
    durationMs: z.number(),
  }),
  owner: z.string(),
  route: z.string(),
  expiresAt: z.number(),
  answer: answerSchema.optional(),
  /** It was turned away or stopped without effect, so a retry with its key runs it again. */
  mayRepeat: z.boolean().optional(),
});
export type OperationRecord = z.infer<typeof recordSchema>;

export interface OperationRequest {
  caller: Caller;
  route: string;
  /** The operation is on record, and its work waits for this. */
  onBegun(id: string): Promise<void>;
  answerOf(outcome: PromiseSettledResult<unknown>): Answer;
}

/** A request may run several of the engine's operations. The first gives it its id and kind. */
interface Running {
  record: OperationRecord;
  steps: string[];
}

export const operationNotFound = () =>
  new CodedError('not_found', 'OPERATION_NOT_FOUND', 'Operation not found', {
    detail: 'An operation is kept for 24 hours after its end.',
  });

export const tooLateToCancel = () =>
  new CodedError('conflict', 'TOO_LATE_TO_CANCEL', 'The operation can no longer be cancelled', {
    detail: 'It has ended, or has begun to replace the Cell’s content.',
  });

/** Keeps the operations that requests have started, with their answers, across restarts. */
@Injectable()
export class RequestedOperations implements OnModuleInit, BeforeApplicationShutdown {
  private readonly logger = new Logger(RequestedOperations.name);
  /** An ending that could not be stored, as on a full disk, stays here too. */
  private readonly running = new Map<string, Running>();
  private readonly requests = new Set<Promise<unknown>>();

  constructor(@Inject(ENGINE) private readonly engine: Engine) {}

  /** What a kill has interrupted is settled at once, before later work can be mistaken for it. */
  async onModuleInit(): Promise<void> {
    try {
      for (const key of this.engine.state.keys(PREFIX)) await this.find(key.slice(PREFIX.length));
    } catch (error) {
      this.logger.warn(`Interrupted operations were not settled: ${describeError(error)}`);
    }
  }

  /** No connection holds the server open for a request that was answered 202. */
  async beforeApplicationShutdown(): Promise<void> {
    await Promise.allSettled(this.requests);
  }

  /** Runs a request's work. If that starts an operation, its beginning and its answer are stored. */
  run(request: OperationRequest, work: () => Promise<unknown>): Promise<unknown> {
    const done = this.follow(request, work).finally(() => this.requests.delete(done));
    this.requests.add(done);
    return done;
  }

  async find(id: string): Promise<OperationRecord | undefined> {
    const running = this.running.get(id);
    const stored = running ? this.withProgress(running) : this.read(PREFIX + id);
    if (running || !stored || stored.answer) return stored;
    const ending = await endingOfInterrupted(stored, this.engine);
    const status = ending.answer.status < 400 ? 'completed' : 'failed';
    const record = { ...stored, ...ending, operation: { ...stored.operation, status } } as const;
    await this.saveEnding({ record, steps: [] });
    return record;
  }

  async get(id: string, caller: Caller): Promise<OperationDetailDto> {
    const record = await this.find(id);
    if (record) {
      assertOwner(caller, record.owner);
      return toDetail(record);
    }
    const operation = this.engine.operations.list().find((listed) => listed.id === id);
    if (!operation) throw operationNotFound();
    const error = operation.error === null ? null : { error: operation.error };
    return { ...operation, statusCode: null, result: null, error };
  }

  /** Asks the operation to stop. Asking again is no error, so that the request can be repeated. */
  async cancel(id: string, caller: Caller): Promise<OperationDetailDto> {
    const { status } = await this.get(id, caller);
    const running = this.running.get(id);
    if (status !== 'cancelled' && !this.engine.operations.cancel(running?.steps ?? [id]))
      throw tooLateToCancel();
    return this.get(id, caller);
  }

  async expire(): Promise<void> {
    for (const key of this.engine.state.keys(PREFIX)) {
      if (!this.read(key) && !this.running.has(key.slice(PREFIX.length)))
        await this.engine.state.remove(key);
    }
  }

  private async follow(request: OperationRequest, work: () => Promise<unknown>): Promise<unknown> {
    const steps: string[] = [];
    let hasEnded = false;
    const onStart = async ({ error, ...operation }: Operation) => {
      // Background work that the request has set off still runs in its context.
      if (hasEnded || steps.push(operation.id) > 1) return;
      const owner = ownerOf(request.caller);
      const record = { operation, owner, route: request.route, expiresAt: this.expiry() };
      this.running.set(operation.id, { record, steps });
      await this.engine.state.set(PREFIX + operation.id, record);
      await request.onBegun(operation.id);
    };
    const [outcome] = await Promise.allSettled([this.engine.operations.watch(onStart, work)]);
    hasEnded = true;
    const running = this.running.get(steps[0] ?? '');
    if (running) await this.end(running, outcome, request.answerOf(outcome));
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  private end(running: Running, outcome: PromiseSettledResult<unknown>, answer: Answer) {
    const { operation, ...record } = this.withProgress(running);
    const failure = outcome.status === 'rejected' ? toCodedError(outcome.reason) : undefined;
    const wasCancelled = this.stepsOf(running).some(({ status }) => status === 'cancelled');
    const status = !failure ? 'completed' : wasCancelled ? 'cancelled' : 'failed';
    const ending = { answer, mayRepeat: failure?.isTransient, expiresAt: this.expiry() };
    return this.saveEnding({
      record: { ...record, ...ending, operation: { ...operation, status } },
      steps: [],
    });
  }

  /** The ending shows only once it is durable, or is known not to be. */
  private async saveEnding(ended: Running): Promise<void> {
    const { id } = ended.record.operation;
    try {
      await this.engine.state.set(PREFIX + id, ended.record);
      this.running.delete(id);
    } catch (error) {
      this.running.set(id, ended);
      this.logger.warn(`The answer of operation ${id} was not stored: ${describeError(error)}`);
    }
  }

  private withProgress(running: Running): OperationRecord {
    const { record } = running;
    if (record.answer) return record;
    const steps = this.stepsOf(running);
    const { phase, bytesDone, bytesTotal } =
      steps.findLast(({ status }) => status === 'running') ?? steps[0] ?? record.operation;
    const durationMs = Date.now() - record.operation.startedAt.getTime();
    const operation = { ...record.operation, phase, bytesDone, bytesTotal, durationMs };
    return { ...record, operation };
  }

  private stepsOf({ steps }: Running): Operation[] {
    return this.engine.operations.list().filter(({ id }) => steps.includes(id));
  }

  private read(key: string): OperationRecord | undefined {
    const record = this.engine.state.get(key, recordSchema);
    return record && record.expiresAt > this.engine.clock.now() ? record : undefined;
  }

  private expiry(): number {
    return this.engine.clock.now() + KEPT_MS;
  }
}

/** An answer may hold what another token's scope does not show. */
function assertOwner(caller: Caller, owner: string): void {
  if (caller.scope === 'admin' || ownerOf(caller) === owner) return;
  throw new CodedError('forbidden', 'OUT_OF_SCOPE', 'The token’s scope does not allow this', {
    detail: 'It takes the token that started the operation, or the scope admin.',
  });
}

export function toDetail({ operation, answer }: OperationRecord): OperationDetailDto {
  const body = (answer?.body ?? null) as Record<string, unknown> | null;
  const [result, error] = operation.status === 'completed' ? [body, null] : [null, body];
  return { ...operation, statusCode: answer?.status ?? null, result, error };
}
