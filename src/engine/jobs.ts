import type { Clock } from './base/clock.js';
import { every, notAtOnce, parseInterval } from './policy/interval.js';
import { HOUSEKEEPING, type Job, ON_DEMAND, SCHEDULED } from './policy/jobs.js';
import { BACKUP_SETTINGS } from './policy/settings.js';
import { BACKUP_JOB } from './policy/verdict.js';
import { DatabaseWatch } from './snapshots/database-watch.js';
import { Retention } from './snapshots/retention.js';
import { Snapshots } from './snapshots/snapshots.js';
import { Settings } from './store/settings.js';
import { Timeline } from './timeline/timeline.js';

const MINUTE = 60_000;
/** A part that many snapshots share is read once in this many turns of the verification. */
const TURNS_PER_READ = 24;

/** `engine.ts` passes all of its parts, so a job that needs another one only adds it here. */
export interface JobParts {
  settings: Settings;
  snapshots: Snapshots;
  retention: Retention;
  databaseWatch: DatabaseWatch;
  timeline: Timeline;
  clock: Clock;
  /** How often the snapshots are verified, as the operator typed it. */
  verifyInterval: string;
}

/** The jobs that work on this disk. `offsite/offsite.ts` has those of the vaults and the bundles. */
export function localJobs(parts: JobParts): Job[] {
  const { settings, snapshots, retention, databaseWatch, timeline, clock } = parts;
  const { checks } = snapshots;
  const turn = parseInterval(parts.verifyInterval);
  return [
    {
      ...SCHEDULED,
      name: BACKUP_JOB,
      makesCopies: true,
      interval() {
        const { enabled, interval } = settings.read(BACKUP_SETTINGS);
        return enabled ? parseInterval(interval) : undefined;
      },
      run: () => snapshots.create({ label: 'Scheduled backup', type: 'auto' }),
      failureReason: (message) => ({
        code: 'BACKUP_FAILED',
        message: `The last backup failed: ${message}`,
      }),
    },
    {
      ...ON_DEMAND,
      name: 'snapshot-check',
      interval: () => every(15 * MINUTE),
      hasWork: () => checks.hasNew(),
      run: () => checks.checkNew(),
    },
    {
      // It also runs while backups are off, since restores and bundles leave automatic snapshots too.
      ...ON_DEMAND,
      name: 'retention',
      interval: () => every(5 * MINUTE),
      hasWork: () => retention.hasWork(),
      run: () => retention.prune(),
    },
    {
      // It fails for as long as a damaged snapshot is listed, and runs again as soon as none is.
      ...SCHEDULED,
      name: 'snapshot-verify',
      interval: () => (turn && checks.hasAnyToCheck() ? notAtOnce(turn) : undefined),
      hasWork: (failure) => failure?.code === 'SNAPSHOT_DAMAGED' && checks.isDamageGone(),
      run() {
        const now = clock.now();
        return checks.verifyInTurn(((turn?.after(now) ?? now) - now) * TURNS_PER_READ);
      },
    },
    {
      // It reads four chains an hour, where one an hour is added.
      ...SCHEDULED,
      name: 'timeline-verify',
      interval: () => (timeline.settings().enabled ? notAtOnce(every(15 * MINUTE)) : undefined),
      run: () => timeline.checks.checkInTurn(),
    },
    {
      // It repeats while the database is in doubt, since another program may repair it.
      ...HOUSEKEEPING,
      name: 'database-check',
      interval: () => (databaseWatch.isDoubted ? every(15 * MINUTE) : undefined),
      hasWork: () => databaseWatch.awaitsCheck,
      run: () => databaseWatch.check(),
    },
  ];
}
