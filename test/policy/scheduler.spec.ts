import { describe, expect, it } from '@jest/globals';
import { CodedError } from '../../src/engine/base/errors.js';
import { every, parseInterval } from '../../src/engine/policy/interval.js';
import { isDueInRun, jobStatus, ON_DEMAND, SCHEDULED } from '../../src/engine/policy/jobs.js';
import { Scheduler } from '../../src/engine/scheduler.js';
import { JobHistories } from '../../src/engine/store/job-histories.js';
import { OpsDatabase } from '../../src/engine/store/ops-database.js';
import { Outcomes } from '../../src/engine/store/outcomes.js';
import { StateStore } from '../../src/engine/store/state-store.js';
import { cleanUp } from '../support/cleanup.js';

const [SECOND, HOUR] = [1000, 3600_000];
const START = new Date(2030, 0, 1, 12).getTime();

/** One hourly job. `runsAt` ticks at each of the given times, and returns those at which the job ran. */
function schedule(changes = {}) {
  const store = OpsDatabase.inMemory();
  cleanUp(() => store.close());
  const [state, log] = [new StateStore(store), { log() {}, warn() {} }];
  let [time, ran] = [0, false];
  const clock = { now: () => START + time, elapsed: () => time };
  const outcomes = new Outcomes(state, clock, log);
  const job = { ...SCHEDULED, name: 'job', interval: () => every(HOUR), work() {}, ...changes };
  const run = async () => {
    ran = true;
    await job.work(outcomes);
  };
  const scheduler = new Scheduler(
    () => [{ ...job, run }],
    new JobHistories(state, log),
    outcomes,
    clock,
    log,
  );
  scheduler.start();
  const runsAt = async (...times: number[]) => {
    const runs = [];
    for (time of times) {
      ran = false;
      await scheduler.tick();
      if (ran) runs.push(time);
    }
    return runs;
  };
  return { job, outcomes, runsAt, status: () => scheduler.statuses()[0] };
}

const fail =
  (context = {}) =>
  () => {
    throw new CodedError('conflict', 'NO', 'It failed.', context);
  };

describe('a job', () => {
  it.each([
    ['runs at once, and then by its interval', {}, [0, HOUR - 1, HOUR], [0, HOUR]],
    [
      'makes up for a long sleep with one run',
      {},
      [0, 50 * HOUR, 50 * HOUR + SECOND],
      [0, 50 * HOUR],
    ],
    [
      'waits for the time of a cron expression',
      { interval: () => parseInterval('0 14 * * *') },
      [0, HOUR, 2 * HOUR],
      [2 * HOUR],
    ],
    [
      'never runs while it is off',
      { interval: () => undefined, hasWork: () => true },
      [0, HOUR],
      [],
    ],
    ['runs early when it has work', { hasWork: () => true }, [0, SECOND], [0, SECOND]],
    [
      'backs off after each failure',
      { work: fail() },
      [0, 4999, 5000, 14_999, 15_000],
      [0, 5000, 15_000],
    ],
    [
      'only pauses after a transient error',
      { work: fail({ isTransient: true }) },
      [0, 4999, 5000, 10_000],
      [0, 5000, 10_000],
    ],
  ])('%s', async (_, changes, ticks, runs) => {
    expect(await schedule(changes).runsAt(...ticks)).toEqual(runs);
  });

  it.each([
    [SCHEDULED, true],
    [ON_DEMAND, false],
  ])(
    'with %j that is put off for hours has no failure, and is overdue: %s',
    async (kind, overdue) => {
      const { runsAt, status } = schedule({ ...kind, work: fail({ isTransient: true }) });
      await runsAt(0, 2 * HOUR);
      expect(status()).toMatchObject({ overdue, failure: undefined });
    },
  );

  it('counts once a failure that its operation has recorded too', async () => {
    const { runsAt, status } = schedule({ work: (outcomes) => outcomes.record('job', fail()) });
    await runsAt(0);
    expect(status().failure).toMatchObject({ code: 'NO', count: 1 });
  });

  it('loses its failure to a success by hand, which does not move its schedule', async () => {
    const { job, outcomes, runsAt, status } = schedule();
    await runsAt(0);
    job.work = fail();
    await runsAt(HOUR);
    await outcomes.record('job', async () => undefined);
    expect(status()).toMatchObject({ failure: undefined, lastSuccessAt: new Date(START) });
  });

  it('goes on with its last schedule when that cannot be read, and says so', async () => {
    const { job, runsAt, status } = schedule();
    await runsAt(0);
    job.interval = fail();
    expect(await runsAt(SECOND, HOUR)).toEqual([HOUR]);
    expect(status().failure.message).toMatch(/schedule cannot be read/);
  });
});

describe('lateness', () => {
  const history = { enabledAt: 0, startedAt: 0, succeededAt: 0 };
  const isOverdue = (job, keeper) =>
    jobStatus({ ...SCHEDULED, ...job }, every(HOUR), history, undefined, 9 * HOUR, keeper).overdue;

  it.each([
    [{}, { kind: 'server' }, true],
    [{ makesCopies: true }, { kind: 'server', wokeAt: 9 * HOUR - SECOND }, false],
    [{ makesCopies: true }, { kind: 'follow', wokeAt: 8 * HOUR }, true],
    [{ makesCopies: true }, { kind: 'run', startedAt: 0 }, true],
    [{}, { kind: 'run', startedAt: 0 }, false],
    [{}, { kind: 'run', startedAt: 8 * HOUR }, true],
  ])('of %j under %j, nine hours on: %s', (job, keeper, late) =>
    expect(isOverdue(job, keeper)).toBe(late),
  );

  it.each([
    ['1h', HOUR - 60 * SECOND, true],
    ['1h', HOUR - 300 * SECOND, false],
    ['0 * * * *', HOUR - 60 * SECOND, false],
  ])('lets a run take a job of %s after %i ms: %s', (text, elapsed, due) => {
    const last = { startedAt: START, succeededAt: START + 600 * SECOND };
    expect(isDueInRun(parseInterval(text), last, START + elapsed)).toBe(due);
  });
});
