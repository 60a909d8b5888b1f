// The worker of `run --follow`: the whole engine, in a process that `engine/waiter.ts` starts and ends.

import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { failureOf, type TaskCall } from '../../engine/base/workers/task-call.js';
import type { Engine } from '../../engine/engine.js';
import { hasJournal } from '../../engine/restore/index.js';
import type { WorkerTasks } from '../../engine/waiter.js';
import { loadConfig } from '../../platform/config/load-config.js';
import { withOwnEngine } from '../open-cell.js';
import { clearUp, PLAIN_LOG } from './keeping.js';

/** A tick that takes longer goes on, and the worker is reported as busy. */
const TICK_WAIT_MS = 500;

function tasksOf(engine: Engine): WorkerTasks {
  const { scheduler, alerter, timeline, vaults, state } = engine;
  return {
    open: () => undefined,
    async tick(hasMoment) {
      if (hasMoment) timeline.noteMoment();
      await Promise.race([engine.tick(), sleep(TICK_WAIT_MS)]);
      const { hasUnsent, ...expected } = vaults.expectations();
      return {
        // On a full disk only this process knows what has failed, and which alerts have been sent.
        isBusy: scheduler.isBusy || alerter.isBusy || hasUnsent || state.hasUnsaved,
        dueAt: Math.min(scheduler.nextDueAt(), alerter.nextDueAt()),
        ...expected,
      };
    },
    tidy: () => timeline.work.tidy(),
    assertDatabaseSound: () => timeline.work.assertDatabaseSound(),
    takeBase: (location, rules) => timeline.work.takeBase(location, rules),
  };
}

const config = loadConfig(process.env, 'command');
// The channel closes however the waiter ends. A terminal's signals reach the waiter too.
const disconnected = once(process, 'disconnect');
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => undefined);

/** Keeps the Cell open until the channel closes. */
async function keepOpen(onOpen: (tasks: WorkerTasks) => void): Promise<void> {
  if (process.argv.includes('--first') || hasJournal(config.cell)) await clearUp(config.cell);
  await withOwnEngine(config, { log: PLAIN_LOG }, async ({ engine }) => {
    engine.start();
    onOpen(tasksOf(engine));
    await disconnected;
    await Promise.all([engine.scheduler.stop(), engine.stop()]);
  });
}

const opened = new Promise<WorkerTasks>((resolve, reject) => {
  void keepOpen(resolve)
    .catch(reject)
    .then(() => disconnected)
    .then(() => process.exit(0));
});

process.on('message', ({ id, name, args }: TaskCall & { id: number }) => {
  void opened
    .then(async (tasks) => {
      const task = tasks[name as keyof WorkerTasks].bind(tasks) as (
        ...values: unknown[]
      ) => unknown;
      return { value: await task(...args) };
    })
    .catch(failureOf)
    .then((outcome) => process.send?.({ id, outcome }, undefined, undefined, () => undefined));
});
// A Cell that cannot be opened is reported as the answer to each call.
opened.catch(() => undefined);
