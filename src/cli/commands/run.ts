import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, Option } from 'commander';
import { describeError } from '../../engine/base/errors.js';
import type { Engine } from '../../engine/engine.js';
import type { Status } from '../../engine/protection.js';
import type { JobRun } from '../../engine/scheduler.js';
import { commandConfig, environmentOf } from '../config.js';
import { interruptible, openCell, requireCell } from '../open-cell.js';
import { addCommand } from '../options.js';
import { clearUp, PLAIN_LOG } from '../run/keeping.js';
import { runningServer, toWire, type Wire } from '../server-client.js';
import { type JsonFlag, lines, print, printable, table } from '../terminal.js';
import { stopSignal } from './serve.js';
import { describeVerdict } from './status.js';

/** A command that only looks at the keeper's lock holds it for a moment. */
const LOCK_TRIES = 5;

interface Report {
  /** What keeps the Cell in this command's place, if anything does. */
  keptBy: 'server' | 'run' | null;
  jobs: JobRun[];
  /** Why an alert did not arrive. */
  alertError: string | null;
  status: Wire<Status> | null;
}

export function addRunCommand(program: Command): void {
  addCommand(program, 'run', 'do every job that is due, without a server; exits 1 if one fails')
    .addOption(
      new Option('--follow', 'stay, and also record and send the timeline').conflicts('json'),
    )
    .action((flags: JsonFlag & { follow?: boolean }, command: Command) =>
      flags.follow ? stay(command) : runOnce(flags, command),
    );
}

async function stay(command: Command): Promise<void> {
  const { cell } = commandConfig(command);
  requireCell(cell);
  const stop = new AbortController();
  void stopSignal().then(() => stop.abort());
  const { follow } = await import('../run/follow.js');
  await follow(cell, environmentOf(command, { RELAY_DATA_DIR: cell.root }), stop.signal);
}

async function runOnce(flags: JsonFlag, command: Command): Promise<void> {
  const { cell } = commandConfig(command);
  requireCell(cell);
  const { keeperLock } = await import('../../engine/store/index.js');
  const isServed = (await runningServer(cell)) !== undefined;
  let release = isServed ? undefined : keeperLock(cell).tryAcquire();
  for (let tries = 1; !isServed && !release && tries < LOCK_TRIES; tries++)
    release = await sleep(50).then(() => keeperLock(cell).tryAcquire());
  if (!release) {
    const keptBy = isServed ? 'server' : 'run';
    print<Report>(flags, { keptBy, jobs: [], alertError: null, status: null }, describe);
    return;
  }
  try {
    await clearUp(cell);
    const report = await openCell(command, { here: true }, ({ engine }) => runDue(engine));
    print(flags, report, describe);
    if (report.alertError ?? report.jobs.some(({ result }) => result === 'failed'))
      process.exitCode = 1;
  } finally {
    release();
  }
}

async function runDue(engine: Engine): Promise<Report> {
  const { keeper, clock, scheduler, timeline, alerter, protection } = engine;
  await keeper.begin('run', clock.now());
  const jobs = await interruptible(
    () => void scheduler.stop(),
    () => scheduler.runDue(),
  );
  await timeline.work
    .tidy()
    .catch((error: unknown) =>
      PLAIN_LOG.warn(`The timeline was not tidied: ${describeError(error)}`),
    );
  await alerter.tick();
  await alerter.sendHeartbeat();
  const status = toWire(await protection.status());
  return { keptBy: null, jobs, alertError: alerter.failure ?? null, status };
}

function describe({ keptBy, jobs, alertError, status }: Report): string {
  if (!status)
    return `${keptBy === 'server' ? 'The server' : 'Another relay-ops run'} keeps this Cell, so nothing was done.`;
  const rows = jobs.map(({ job, result, error }) => [result.replace('_', ' '), job, error ?? '']);
  return lines(
    rows.length > 0 ? table([], rows) : 'Nothing was due.',
    alertError ? `An alert was not delivered: ${printable(alertError)}` : [],
    '',
    describeVerdict(status),
  );
}
