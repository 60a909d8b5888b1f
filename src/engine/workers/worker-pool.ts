import type { ResourceLimits } from 'node:worker_threads';
import { Piscina } from 'piscina';
import { CodedError } from '../errors.js';
import { packagePath } from '../package-info.js';
import type { TaskCall, TaskOutcome } from './worker.js';

type Task = (...args: never[]) => unknown;

/** Calls an exported function of `Module` in a worker. Arguments and result are cloned. */
export type TaskRunner<Module> = <Name extends keyof Module & string>(
  name: Name,
  ...args: Module[Name] extends Task ? Parameters<Module[Name]> : never
) => Promise<Module[Name] extends Task ? Awaited<ReturnType<Module[Name]>> : never>;

export interface WorkerPoolOptions {
  threads: number;
  /** More than one lets a thread compute for one task while another waits for the disk. */
  tasksPerThread?: number;
  idleMs?: number;
  resourceLimits?: ResourceLimits;
}

/** Threads start on demand and end when idle, so a quiet server holds none. */
export class WorkerPool {
  private readonly piscina: Piscina<TaskCall, TaskOutcome>;

  constructor({ threads, tasksPerThread = 1, idleMs = 15_000, resourceLimits }: WorkerPoolOptions) {
    this.piscina = new Piscina({
      filename: packagePath('dist/src/engine/workers/worker.js'),
      minThreads: 0,
      maxThreads: threads,
      concurrentTasksPerWorker: tasksPerThread,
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
    const file = packagePath('dist/src', module);
    const run = async (name: string, ...args: unknown[]) => {
      const outcome = await this.piscina.run({ file, name, args }, { signal });
      if ('value' in outcome) return outcome.value;
      const { kind, code, message, stack, ...context } = outcome.failure;
      throw Object.assign(new CodedError(kind, code, message, context), { stack });
    };
    return run as TaskRunner<Module>;
  }

  /** Ends all threads at once, so wait first for the tasks that must finish. */
  close(): Promise<void> {
    return this.piscina.destroy();
  }
}
