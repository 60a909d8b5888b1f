import { type ChildProcess, fork } from 'node:child_process';
import type { CellLayout } from '../cell-layout.js';
import { CodedError } from '../errors.js';
import { packagePath } from '../package-info.js';
import { Mirror, withReferences, type WordChanges } from './mirror.js';
import { type Executor, IDLE_MS, type TaskCall, type TaskOutcome } from './task-call.js';

type Question = { pool: number } & ({ run: TaskCall; cell: CellLayout } | { close: true });
type Changed = { mirror: number; changes: WordChanges };

export type ToWorker = (Question & { id: number }) | Changed | { forget: number };
export type FromWorker = { id: number; outcome: TaskOutcome } | Changed;

/** Left to itself, glibc learns to keep freed buffers of a piece's size, on every thread. */
const ALLOCATOR_SETTINGS = { MALLOC_MMAP_THRESHOLD_: '2097152', MALLOC_TRIM_THRESHOLD_: '4194304' };

let lastId = 0;
/** All pools of a process share one worker process, as they would share its threads. */
let running: WorkerProcess | undefined;

/**
 * Runs tasks on the threads of the worker process. Memory that a thread has used stays with its
 * process, so that process starts with the first task and ends when it has been idle.
 */
export class ProcessPool implements Executor {
  private readonly pool = ++lastId;

  constructor(private readonly cell: CellLayout) {}

  run(call: TaskCall): Promise<TaskOutcome> {
    return (running ??= new WorkerProcess()).run(this.pool, this.cell, call);
  }

  async close(): Promise<void> {
    // If the process ends instead of answering, the tasks have ended too.
    await running?.ask({ pool: this.pool, close: true }).catch(() => undefined);
  }
}

class WorkerProcess {
  private readonly child: ChildProcess;
  private readonly waiting = new Map<number, (answer: TaskOutcome | Error) => void>();
  private readonly shared = new Map<SharedArrayBuffer, Shared>();
  private idle?: NodeJS.Timeout;

  constructor() {
    this.child = fork(
      packagePath('dist/src/engine/base/workers/worker-process.main.js'),
      [String(process.pid)],
      {
        execArgv: [],
        env: { ...ALLOCATOR_SETTINGS, ...process.env },
        serialization: 'advanced',
        // With the same output it can tell the file that this process logs to.
        stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
      },
    );
    this.child
      .on('message', (message: FromWorker) => this.receive(message))
      .on('error', (error) => this.ended(error.message))
      .on('exit', (code, signal) => this.ended(signal ?? `exit code ${code}`));
  }

  async run(pool: number, cell: CellLayout, call: TaskCall): Promise<TaskOutcome> {
    const used: Shared[] = [];
    try {
      const args = withReferences(call.args, (memory) => {
        const shared = this.share(memory);
        used.push(shared);
        return { mirror: shared.id, words: shared.mirror.sent };
      });
      return await this.ask({ pool, cell, run: { ...call, args } });
    } finally {
      for (const shared of used) this.unshare(shared);
    }
  }

  async ask(question: Question): Promise<TaskOutcome> {
    const id = ++lastId;
    try {
      const answer = await new Promise<TaskOutcome | Error>((resolve) => {
        this.waiting.set(id, resolve);
        this.noteActivity();
        this.send({ ...question, id });
      });
      if (answer instanceof Error) throw answer;
      return answer;
    } finally {
      this.waiting.delete(id);
      this.noteActivity();
    }
  }

  /** A message that cannot be delivered is reported by the end of the process. */
  private send(message: ToWorker): void {
    if (this.child.connected) this.child.send(message, () => undefined);
  }

  private receive(message: FromWorker): void {
    if ('outcome' in message) return this.waiting.get(message.id)?.(message.outcome);
    for (const { id, mirror } of this.shared.values())
      if (id === message.mirror) mirror.apply(message.changes);
  }

  private share(memory: SharedArrayBuffer): Shared {
    const id = ++lastId;
    const shared = this.shared.get(memory) ?? {
      id,
      users: 0,
      mirror: new Mirror(memory, (changes) => this.send({ mirror: id, changes })),
    };
    this.shared.set(memory, shared);
    shared.users++;
    shared.mirror.flush();
    return shared;
  }

  private unshare(shared: Shared): void {
    if (--shared.users > 0) return;
    shared.mirror.close();
    this.shared.delete(shared.mirror.memory);
    this.send({ forget: shared.id });
  }

  /** An idle worker keeps nobody from exiting. This side ends it, so no task meets it as it goes. */
  private noteActivity(): void {
    const { child } = this;
    const isIdle = this.waiting.size === 0;
    for (const handle of [child, child.channel]) handle?.[isIdle ? 'unref' : 'ref']();
    clearTimeout(this.idle);
    if (!isIdle || running !== this) return;
    this.idle = setTimeout(() => {
      running = undefined;
      child.kill('SIGKILL');
    }, IDLE_MS).unref();
  }

  /** Tasks fail only once the process is gone, since their callers then give up their locks. */
  private ended(cause: string): void {
    if (running === this) running = undefined;
    clearTimeout(this.idle);
    const message = `The worker process ended before its work was done (${cause}).`;
    const detail = cause === 'SIGKILL' ? 'The system may have run out of memory.' : undefined;
    for (const settle of this.waiting.values())
      settle(new CodedError('failed', 'WORKER_STOPPED', message, { detail }));
  }
}

interface Shared {
  id: number;
  mirror: Mirror;
  /** How many running tasks were given it. */
  users: number;
}
