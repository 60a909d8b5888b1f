import { setEnvironmentData } from 'node:worker_threads';
import type { CellLayout } from '../cell-layout.js';
import { workerLock } from '../cell-locks.js';
import type { Release } from '../io/file-lock.js';
import { OWNER_PID } from '../io/open-files.js';
import { Mirror, type MirrorReference, withSharedMemory } from './mirror.js';
import { failureOf, type TaskCall, type TaskOutcome } from './task-call.js';
import { ThreadPool } from './thread-pool.js';
import type { FromWorker, ToWorker } from './worker-process.js';

// The worker process. Its tasks write under locks that its owner holds, so it must not outlive that
// owner. This thread only passes messages, and is therefore free to kill the process the moment the
// channel closes. For that moment it holds a lock of its own, which the Cell's next owner waits for.

const owner = Number(process.argv[2]);
const die = () => process.kill(process.pid, 'SIGKILL');
process.on('disconnect', die);
if (!process.connected) die();
// A terminal or a service manager sends these to the owner too, which lets running work finish.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => undefined);
setEnvironmentData(OWNER_PID, owner);

interface Pool {
  threads: ThreadPool;
  locked: Promise<Release>;
}

const pools = new Map<number, Pool>();
const mirrors = new Map<number, Mirror>();

const send = (message: FromWorker) =>
  process.send?.(message, undefined, undefined, () => undefined);

function memoryOf({ mirror: id, words }: MirrorReference): SharedArrayBuffer {
  const known = mirrors.get(id);
  if (known) return known.memory;
  const memory = new SharedArrayBuffer(words.byteLength);
  new Int32Array(memory).set(words);
  mirrors.set(id, new Mirror(memory, (changes) => send({ mirror: id, changes })));
  return memory;
}

async function run(id: number, cell: CellLayout, call: TaskCall): Promise<TaskOutcome> {
  const args = withSharedMemory(call.args, memoryOf);
  const pool = pools.get(id) ?? {
    threads: new ThreadPool(),
    locked: workerLock(cell).acquire('shared'),
  };
  pools.set(id, pool);
  await pool.locked.catch((error: unknown) => {
    pools.delete(id);
    throw error;
  });
  // The next owner may have come and found the lock free before it was taken.
  if (process.ppid !== owner) die();
  return pool.threads.run({ ...call, args });
}

async function close(id: number): Promise<TaskOutcome> {
  const pool = pools.get(id);
  pools.delete(id);
  await pool?.threads.close();
  (await pool?.locked)?.();
  return { value: undefined };
}

function answer(id: number, work: Promise<TaskOutcome>): void {
  const reply = (outcome: TaskOutcome) => {
    for (const mirror of mirrors.values()) mirror.flush();
    send({ id, outcome });
  };
  work.then(reply).catch((error: unknown) => reply(failureOf(error)));
}

process.on('message', (message: ToWorker) => {
  if ('run' in message) {
    answer(message.id, run(message.pool, message.cell, message.run));
  } else if ('close' in message) {
    answer(message.id, close(message.pool));
  } else if ('changes' in message) {
    mirrors.get(message.mirror)?.apply(message.changes);
  } else {
    mirrors.get(message.forget)?.close();
    mirrors.delete(message.forget);
  }
});
