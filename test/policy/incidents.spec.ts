import { describe, expect, it } from '@jest/globals';
import { nextNews, toldSchema } from '../../src/engine/policy/incidents.js';

const JOBS = [
  'backup',
  'snapshot-verify',
  ...['push', 'probe', 'timeline'].map((task) => `vault-${task}:usb`),
];
const STORE = JOBS.slice(2);

/** A word in capitals is a reason. Any other is a job that fails, or with `?` is overdue. */
function picture(troubles: string[]) {
  const jobs = JOBS.map((name) => ({
    name,
    watched: true,
    enabled: true,
    overdue: troubles.includes(`${name}?`),
    ...(troubles.includes(name) && {
      failure: { code: name === 'snapshot-verify' ? 'SNAPSHOT_DAMAGED' : 'FAILED' },
      reason: STORE.includes(name) ? { code: 'VAULT_UNREACHABLE' } : undefined,
    }),
  }));
  const codes = troubles.map((word) =>
    /^[A-Z]/.test(word) ? word : STORE.includes(word) ? 'VAULT_UNREACHABLE' : 'JOB_FAILED',
  );
  const verdict = troubles.length > 0 ? 'at_risk' : 'protected';
  return { jobs, status: { verdict, reasons: codes.map((code) => ({ code })) } };
}

/** Shows the rule each state at its second, and returns the alerts that it asks for. */
function alerts(
  states: [number, ...string[]][],
  { stored = { verdict: 'protected' }, wokeAt } = {},
) {
  let told = toldSchema.parse(stored);
  const sent = [];
  for (const [second, ...troubles] of states) {
    for (let about = true; about;) {
      ({ about, told } = nextNews(told, { ...picture(troubles), wokeAt }, second * 1000));
      if (about) sent.push(`${second} ${about.job ?? about} ${told.verdict}`);
    }
  }
  return sent;
}

describe('an incident', () => {
  it('is one alert and one for its end, however many jobs a store takes down', () => {
    expect(
      alerts([
        [0, STORE[1]],
        [5, ...STORE],
        [70, ...STORE, 'VAULT_LAGGING'],
        [80, 'VAULT_LAGGING'],
        [90],
        [139],
        [140],
      ]),
    ).toEqual(['0 vault-probe:usb at_risk', '140 vault-probe:usb protected']);
  });

  it('does not end while its store flaps', () => {
    const flapping = Array.from({ length: 60 }, (_, second) =>
      second % 2 ? [second] : [second, ...STORE],
    );

    expect(alerts([...flapping, [1000], [59 + 1800]])).toEqual([
      '0 vault-push:usb at_risk',
      '1859 vault-push:usb protected',
    ]);
  });

  it('waits longer to end when it has returned', () => {
    expect(alerts([[0, 'backup'], [1], [61], [100, 'backup'], [101], [161], [221]])).toEqual([
      '0 backup at_risk',
      '61 backup protected',
      '100 backup at_risk',
      '221 backup protected',
    ]);
  });

  it('hides no other, and the Cell is called protected only after the last', () => {
    expect(
      alerts([
        [0, ...STORE],
        [1, ...STORE, 'SUDDEN_LOSS'],
        [2, ...STORE, 'SUDDEN_LOSS', 'backup'],
        [3, 'backup'],
        [63],
        [123],
      ]),
    ).toEqual([
      '0 vault-push:usb at_risk',
      '1 verdict at_risk',
      '2 backup at_risk',
      '63 vault-push:usb at_risk',
      '123 backup protected',
    ]);
  });

  it('ends at once when someone has put its reason right, whichever job ran into it', () => {
    expect(
      alerts([[0, 'SNAPSHOT_DAMAGED'], [1, 'SNAPSHOT_DAMAGED', 'snapshot-verify'], [2]]),
    ).toEqual(['0 verdict at_risk', '2 verdict protected']);
  });

  it.each([
    [[[1, 'backup?', 'TIMELINE_LAGGING', ...STORE], [30], [200]], []],
    [
      [
        [1, ...STORE],
        [90, ...STORE],
      ],
      ['90 vault-push:usb at_risk'],
    ],
    [[[1, 'backup']], ['1 backup at_risk']],
  ])('after sleep, %j sends %j', (states, sent) =>
    expect(alerts(states, { wokeAt: 0 })).toEqual(sent),
  );

  it.each([
    [{}, ['SCHEDULE_OFF'], []],
    [{}, ['CATALOGUE_DAMAGED'], ['0 verdict at_risk']],
    [
      { verdict: 'at_risk', reasons: ['LOW_DISK'], troubledJobs: ['backup'] },
      ['LOW_DISK', 'backup'],
      [],
    ],
  ])('with the record %j, %j sends %j', (stored, troubles, sent) =>
    expect(alerts([[0, ...troubles]], { stored })).toEqual(sent),
  );
});
