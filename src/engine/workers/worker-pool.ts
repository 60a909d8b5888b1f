import { MessageChannel, type MessagePort, type ResourceLimits } from 'node:worker_threads';
import { Semaphore } from 'async-mutex';
import { Piscina } from 'piscina';
import { KeptFiles } from '../io/kept-files.js';
import { packagePath } from '../package-info.js';
import type { Numbered, PoolRequest } from './pool-line.js';
import { STEP_THREADS } from './steps.js';
import {
  failureOf,
  type TaskCall,
  type TaskOutcome,
  type TaskRunner,
  taskRunner,
} from './task-call.js';

export type { TaskRunner };

export interface WorkerPoolOptions {
  /** How many tasks may run at once. */
  threads: number;
  idleMs?: number;
  resourceLimits?: ResourceLimits;
}

/** Enough for a snapshot, a copy off-site and a verification to leave room for browsing. */
const ENGINE_POOL: WorkerPoolOptions = {
  threads: 5,
  idleMs: 60_000,
  resourceLimits: { maxYoungGenerationSizeMb: 8 },
};

/**
 * Runs tasks, and the steps that they hand back, on one set of threads. Each kind has places of its
 * own, so tasks that wait for their steps never leave those without a thread. Threads start on
 * demand and end when idle, so a quiet server holds none.
 */
export class WorkerPool {
  private readonly piscina: Piscina<TaskCall & { port?: MessagePort }, TaskOutcome>;
  private readonly taskPlaces: Semaphore;
  private readonly stepPlaces = new Semaphore(STEP_THREADS);
  private closed = false;

  constructor({ threads, idleMs = 15_000, resourceLimits } = ENGINE_POOL) {
    this.taskPlaces = new Semaphore(threads);
    this.piscina = new Piscina({
      filename: packagePath('dist/src/engine/workers/worker.js'),
      minThreads: 0,
      maxThreads: threads + STEP_THREADS,
      idleTimeout: idleMs,
      // Waiting on atomics would freeze a thread's event loop between tasks.
      atomics: 'disabled',
      recordTiming: false,
      resourceLimits,
    });
    // A thread that dies under a task rejects that task. One that dies idle is simply replaced.
    this.piscina.on('error', () => undefined);
  }

  /**
   * @param module Path of the built module, from `src/`, such as `engine/snapshot-tasks.js`.
   * @param signal Aborting it terminates the thread that runs the task.
   */
  tasks<Module>(module: string, signal?: AbortSignal): TaskRunner<Module> {
    return taskRunner(module, (call) =>
      this.taskPlaces.runExclusive(() => this.runTask(call, signal)),
    );
  }

  /** Ends all threads at once, so wait first for the tasks that must finish. */
  close(): Promise<void> {
    this.closed = true;
    return this.piscina.destroy();
  }

  private async runTask(call: TaskCall, signal?: AbortSignal): Promise<TaskOutcome> {
    this.assertOpen();
    const { port1: line, port2: port } = new MessageChannel();
    const files = new KeptFiles();
    // A task queues for only so many places at a time, so tasks take turns however much each asks for.
    const turns = new Semaphore(STEP_THREADS);
    const answer = async (request: PoolRequest): Promise<TaskOutcome> =>
      'step' in request
        ? turns.runExclusive(() => this.runStep(request.step))
        : { value: files.open(request.keepOpen) };
    line.on('message', ({ id, body: request }: Numbered<PoolRequest>) => {
      void answer(request)
        .catch(failureOf)
        .then((body) => line.postMessage({ id, body }));
    });
    try {
      // Piscina's type for the list holds only for the DOM's ports.
      return await this.piscina.run({ ...call, port }, { signal, transferList: [port] as never });
    } finally {
      turns.cancel();
      line.close();
      files.release();
    }
  }

  private runStep(call: TaskCall): Promise<TaskOutcome> {
    return this.stepPlaces.runExclusive(() => {
      this.assertOpen();
      return this.piscina.run(call);
    });
  }

  private assertOpen(): void {
    if (this.closed) throw new Error('The worker threads have been ended');
  }
}
