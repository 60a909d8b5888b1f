import type { ResourceLimits } from 'node:worker_threads';
import { Semaphore } from 'async-mutex';
import type { CellLayout } from '../cell-layout.js';
import { canLeaveProcess } from './mirror.js';
import { type Executor, type TaskCall, type TaskRunner, taskRunner } from './task-call.js';
import { ProcessPool } from './worker-process.js';

export type { TaskRunner };

export interface WorkerPoolOptions {
  /** How many tasks may run at once. */
  threads?: number;
  /** Limits other than the usual ones, which give it threads of its own. */
  resourceLimits?: ResourceLimits;
  /**
   * For a program that stays, and has claimed this Cell: its tasks run in the worker process, which
   * gives all its memory back when it ends. Without this they run on the program's own threads.
   */
  processFor?: CellLayout;
}

/** A snapshot, a copy off-site and a verification still leave a slot for browsing. */
const TASKS_AT_ONCE = 5;

/** Runs the exported functions of modules away from the event loop. */
export class WorkerPool {
  private readonly slots: Semaphore;
  private readonly process?: Executor;
  private threads?: Promise<Executor>;
  private isClosed = false;

  constructor(private readonly options: WorkerPoolOptions = {}) {
    this.slots = new Semaphore(options.threads ?? TASKS_AT_ONCE);
    this.process = options.processFor && new ProcessPool(options.processFor);
  }

  /** @param module The built module's path from `src/`. ESLint checks that it is that of `Module`. */
  tasks<Module>(module: string): TaskRunner<Module> {
    return taskRunner(module, (call) => this.slots.runExclusive(() => this.run(call)));
  }

  /** Ends the threads of its running tasks at once, so wait first for those that must finish. */
  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([this.process?.close(), this.threads?.then((threads) => threads.close())]);
  }

  private async run(call: TaskCall) {
    if (this.isClosed) throw new Error('The workers have been ended');
    if (this.process && canLeaveProcess(call.args)) return this.process.run(call);
    this.threads ??= import('./thread-pool.js').then(
      ({ ThreadPool }) => new ThreadPool(this.options.resourceLimits),
    );
    return (await this.threads).run(call);
  }
}
