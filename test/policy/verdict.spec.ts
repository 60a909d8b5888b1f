import { describe, expect, it } from '@jest/globals';
import { parseInterval } from '../../src/engine/policy/interval.js';
import { jobStatus, settle } from '../../src/engine/policy/jobs.js';
import { judge } from '../../src/engine/policy/verdict.js';
import { copies, NOW } from './copies.js';

const WELL = {
  snapshots: copies({}),
  keeper: 'server',
  scheduled: true,
  jobs: [],
  freeBytes: 1e12,
  others: [],
};
const job = (name, trouble) => ({
  name,
  watched: true,
  enabled: true,
  canBeLate: true,
  overdue: false,
  ...trouble,
});
const failingWith = (code) => ({ failure: { at: NOW, count: 1, code, message: 'It failed.' } });
const failing = failingWith('DISK_FULL');
const reason = { code: 'VAULT_UNREACHABLE', message: 'It is away.' };

describe('the verdict', () => {
  it.each([
    [{}, 'protected'],
    [{ snapshots: [] }, 'unprotected NO_SNAPSHOT'],
    [
      { snapshots: copies({ purpose: 'safety' }, { purpose: 'foreign' }, { purpose: 'moment' }) },
      'unprotected NO_SNAPSHOT',
    ],
    [{ snapshots: copies({ condition: 'unchecked' }) }, 'at_risk NOT_CHECKED'],
    [{ snapshots: copies({ condition: 'unchecked' }, {}) }, 'protected'],
    [
      {
        snapshots: copies({ condition: 'damaged' }, {}),
        jobs: [job('snapshot-verify', failingWith('SNAPSHOT_DAMAGED'))],
      },
      'at_risk SNAPSHOT_DAMAGED',
    ],
    [{ snapshots: copies({ unsavedCount: 1 }, {}) }, 'at_risk FILES_UNSAVED'],
    [{ scheduled: false }, 'at_risk SCHEDULE_OFF'],
    [{ keeper: undefined }, 'at_risk SERVER_STOPPED'],
    [
      { jobs: [job('backup', { ...failing, enabled: false, reason: { code: 'BACKUP_FAILED' } })] },
      'at_risk BACKUP_FAILED',
    ],
    [{ jobs: [job('retention', { ...failing, enabled: false })] }, 'protected'],
    [{ jobs: [job('snapshot-verify', failing)] }, 'at_risk JOB_FAILED'],
    [{ jobs: [job('bundle', { overdue: true })] }, 'at_risk OVERDUE'],
    [{ jobs: [job('upload-cleanup', { ...failing, watched: false })] }, 'protected'],
    [
      { jobs: ['push', 'probe'].map((name) => job(name, { ...failing, reason })) },
      'at_risk VAULT_UNREACHABLE',
    ],
    [{ freeBytes: 2e8, newest: { dbSizeBytes: 1e8, warnings: [] } }, 'at_risk LOW_DISK'],
  ])('judges case %#', (changes, expected) => {
    const { verdict, reasons } = judge({ ...WELL, ...changes }, NOW);
    expect([verdict, ...reasons.map(({ code }) => code)].join(' ')).toBe(expected);
  });
});

describe('a job whose interval is shortened', () => {
  it('is due at once, but overdue only if it then does not run', () => {
    const hourly = parseInterval('1h');
    const onTime = { enabledAt: 0, interval: '1d', succeededAt: NOW - 20 * 3600_000 };
    const history = settle(onTime, hourly, NOW);
    const at = (now) =>
      jobStatus(job('backup'), hourly, settle(history, hourly, now), undefined, now);

    expect(at(NOW).nextRunAt.getTime()).toBeLessThan(NOW);
    expect([at(NOW).overdue, at(NOW + 3600_000).overdue]).toEqual([false, true]);
  });
});
