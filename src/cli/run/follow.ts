import { type ChildProcess, fork } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CellLayout } from '../../engine/base/cell-layout.js';
import { CodedError, describeError } from '../../engine/base/errors.js';
import { packagePath } from '../../engine/base/package-info.js';
import {
  failureOf,
  type TaskCall,
  type TaskOutcome,
  taskRunner,
} from '../../engine/base/workers/task-call.js';
import { keeperLock } from '../../engine/store/index.js';
import { Waiter, type Worker, type WorkerTasks } from '../../engine/waiter.js';
import type { Environment } from '../../platform/config/app-config.js';
import { runningServer } from '../server-client.js';
import { PLAIN_LOG as log } from './keeping.js';

const POLL_MS = 1000;
const RETRY_MS = 30_000;
/** A worker that has been told to end cancels its work, so only one that is stuck takes this long. */
const KILL_AFTER_MS = 120_000;

/**
 * Keeps the Cell until `stop` is aborted. It gives way to a server for as long as that runs, and
 * outlasts a Cell that cannot be opened for a while, as on a full disk.
 */
export async function follow(cell: CellLayout, variables: Environment, stop: AbortSignal) {
  const worker = new EngineProcess(variables);
  const shouldEnd = async () => stop.aborted || (await runningServer(cell)) !== undefined;
  let said: string | undefined;
  const say = (text: string) => {
    if (text !== said) log.log((said = text));
  };
  while (!stop.aborted) {
    let pauseMs = POLL_MS;
    try {
      const server = await runningServer(cell);
      const release = server ? undefined : keeperLock(cell).tryAcquire();
      if (release) {
        say(`Keeping the Cell at ${cell.root}.`);
        await Waiter.keep(cell, worker, log, shouldEnd).finally(release);
      } else {
        const other = server ? `The server at ${server.url}` : 'Another relay-ops run';
        say(`${other} keeps this Cell, so nothing is done here until it stops.`);
      }
    } catch (error) {
      say(`The Cell is not being kept, and will be tried again: ${describeError(error)}`);
      pauseMs = RETRY_MS;
    }
    await sleep(pauseMs, undefined, { signal: stop }).catch(() => undefined);
  }
}

/** The process of `worker.ts`, which a call starts. */
class EngineProcess implements Worker {
  readonly call = taskRunner<WorkerTasks>('', (call) => this.send(call));
  private readonly unanswered = new Map<number, (outcome: TaskOutcome) => void>();
  private child?: ChildProcess;
  private ended: Promise<void> = Promise.resolve();
  private calls = 0;

  constructor(private readonly variables: Environment) {}

  get isRunning(): boolean {
    return this.child?.connected === true;
  }

  get isCalled(): boolean {
    return this.unanswered.size > 0;
  }

  async stop(): Promise<void> {
    const { child } = this;
    if (child?.connected) child.disconnect();
    const timeout = setTimeout(() => child?.kill('SIGKILL'), KILL_AFTER_MS);
    await this.ended;
    clearTimeout(timeout);
  }

  private async send(call: TaskCall): Promise<TaskOutcome> {
    // Two workers would run the same job.
    if (this.child && !this.isRunning) await this.ended;
    const child = (this.child ??= this.start());
    const id = ++this.calls;
    const answer = new Promise<TaskOutcome>((resolve) => this.unanswered.set(id, resolve));
    child.send({ ...call, id }, () => undefined);
    return answer.finally(() => this.unanswered.delete(id));
  }

  private start(): ChildProcess {
    const flags = this.calls === 0 ? ['--first'] : [];
    const child = fork(packagePath('dist/src/cli/run/worker.js'), flags, {
      env: this.variables,
      execArgv: [],
      // JSON has no Infinity, which is when a Cell without schedules is due.
      serialization: 'advanced',
    });
    child.on('message', ({ id, outcome }: { id: number; outcome: TaskOutcome }) =>
      this.unanswered.get(id)?.(outcome),
    );
    this.ended = new Promise((resolve) => {
      const end = (cause: string) => {
        if (this.child !== child) return;
        this.child = undefined;
        const error = new CodedError('failed', 'WORKER_ENDED', `The worker ended (${cause}).`);
        for (const answer of this.unanswered.values()) answer(failureOf(error));
        resolve();
      };
      child.on('error', (error) => end(error.message));
      child.on('exit', (code, signal) => end(signal ?? `exit code ${code ?? ''}`));
    });
    return child;
  }
}
