import { setMaxListeners } from 'node:events';
import { MessageChannel, type MessagePort, type ResourceLimits } from 'node:worker_threads';
import { Semaphore } from 'async-mutex';
import { Piscina } from 'piscina';
import { CodedError } from '../errors.js';
import { KeptFiles } from '../io/kept-files.js';
import { packagePath } from '../package-info.js';
import { type Numbered, type PoolRequest, STEP_THREADS } from './steps.js';
import { type Executor, failureOf, IDLE_MS, type TaskCall, type TaskOutcome } from './task-call.js';

type Threads = Piscina<TaskCall & { port?: MessagePort }, TaskOutcome>;

/** Steps keep some tens of megabytes of buffers on each thread that has run them, so they stay on a few. */
type ThreadSets = Record<'tasks' | 'steps', Threads>;

let threadsOfProcess: ThreadSets | undefined;

const openSets = (limits?: ResourceLimits): ThreadSets => ({
  tasks: openThreads(limits),
  steps: openThreads(limits),
});

/** Threads start on demand and end when idle. */
function openThreads(resourceLimits: ResourceLimits = { maxYoungGenerationSizeMb: 8 }): Threads {
  const threads: Threads = new Piscina({
    filename: packagePath('dist/src/engine/base/workers/worker.js'),
    minThreads: 0,
    // This is never reached, since the slots of each pool are the bound.
    maxThreads: 64,
    idleTimeout: IDLE_MS,
    // Waiting on atomics would freeze a thread's event loop between tasks.
    atomics: 'disabled',
    recordTiming: false,
    resourceLimits,
  });
  // A thread that dies under a task rejects that task. One that dies idle is simply replaced.
  return threads.setMaxListeners(0).on('error', () => undefined);
}

/**
 * Runs tasks, and the steps that they hand back, on the threads that all pools of a process share.
 * Steps have slots of their own, so tasks that wait for their steps never leave those without a thread.
 */
export class ThreadPool implements Executor {
  private readonly threads: ThreadSets;
  private readonly stepSlots = new Semaphore(STEP_THREADS);
  private readonly closing = new AbortController();

  /** @param resourceLimits Limits other than the usual ones, which give it threads of its own. */
  constructor(resourceLimits?: ResourceLimits) {
    this.threads = resourceLimits ? openSets(resourceLimits) : (threadsOfProcess ??= openSets());
    setMaxListeners(0, this.closing.signal);
  }

  async run(call: TaskCall): Promise<TaskOutcome> {
    const { port1: channel, port2: port } = new MessageChannel();
    const files = new KeptFiles();
    // A task queues for only so many slots at a time, so tasks take turns however much each asks for.
    const turns = new Semaphore(STEP_THREADS);
    const answer = async (request: PoolRequest): Promise<TaskOutcome> =>
      'step' in request
        ? turns.runExclusive(() => this.stepSlots.runExclusive(() => this.onThread(request.step)))
        : { value: files.open(request.keepOpen) };
    channel.on('message', ({ id, body: request }: Numbered<PoolRequest>) => {
      void answer(request)
        .catch(failureOf)
        .then((body) => channel.postMessage({ id, body }));
    });
    try {
      return await this.onThread(call, port);
    } finally {
      turns.cancel();
      channel.close();
      files.release();
    }
  }

  async close(): Promise<void> {
    const all = () => Object.values(this.threads).flatMap(({ threads }) => threads);
    const before = all();
    this.closing.abort();
    const ending = before.filter((thread) => !all().includes(thread));
    await Promise.all(ending.map((thread) => thread.terminate()));
  }

  private async onThread(call: TaskCall, port?: MessagePort): Promise<TaskOutcome> {
    const { signal } = this.closing;
    if (signal.aborted) throw new Error('The worker threads have been ended');
    // Piscina's type for the list holds only for the DOM's ports.
    const transferList = (port ? [port] : []) as never;
    const threads = this.threads[port ? 'tasks' : 'steps'];
    let failure: CodedError | undefined;
    // Piscina keeps a task queued when its thread fails to start, though no other will become free.
    const onError = (error: Error) => {
      if (threads.threads.length > 0) return;
      const message = `No worker thread could be started (${error.message}).`;
      failure = new CodedError('failed', 'WORKER_STOPPED', message);
      void threads.destroy();
    };
    threads.on('error', onError);
    try {
      return await threads.run({ ...call, port }, { signal, transferList });
    } catch (error) {
      throw failure ?? error;
    } finally {
      threads.off('error', onError);
    }
  }
}
