import prettyBytes from 'pretty-bytes';
import { type Copy, goodBackups, isPostdated } from './copies.js';
import type { JobStatus, KeeperKind } from './jobs.js';
import { type Assessment, combine, type Reason, toReasons } from './reasons.js';

export const VERDICTS = ['protected', 'at_risk', 'unprotected'] as const;
export type Verdict = (typeof VERDICTS)[number];

export const BACKUP_JOB = 'backup';

const MIN_FREE_BYTES = 100 * 1024 * 1024;

export interface Situation {
  snapshots: readonly Copy[];
  /** Of the newest good snapshot. */
  newest?: { dbSizeBytes: number; warnings: string[] };
  /** What is wrong with the newest damaged snapshot. */
  damage?: string;

  /** The newest good snapshot is older than the schedule allows, although the schedule has run. */
  stale?: boolean;
  /** Why the server can no longer use the live database. */
  databaseFault?: string;
  /** What runs the schedules, if anything does. */
  keeper?: KeeperKind;
  scheduled: boolean;
  jobs: readonly JobStatus[];
  freeBytes: number;
  /** What the bundles, the vaults and the timeline have to say. */
  others: readonly Assessment[];
}

export interface Judgement extends Pick<Assessment, 'reasons' | 'advice'> {
  verdict: Verdict;
  /** A copy of this directory is known to lie on another disk or host. */
  survivesDiskLoss: boolean;
}

/** Unprotected: there is nothing to restore. At risk: there is, but it is not being kept fresh and good. */
export function judge(situation: Situation, now: number): Judgement {
  const local = assessSnapshots(situation, now);
  const known = [local, ...situation.others].flatMap(({ reasons }) => reasons);
  const all = combine([local, assessJobs(situation, known), ...situation.others]);
  const { reasons, hasOffsiteCopy: survivesDiskLoss = false } = all;
  const lack = all.hasCopyOnSameDisk
    ? 'The vault or the bundles are on the Cell’s own disk, or in memory'
    : 'There is no off-site copy that is recent and within reach';
  const advice = [
    ...toReasons({
      NO_OFFSITE_COPY:
        !survivesDiskLoss && `${lack}, so the loss of this disk would lose everything.`,
    }),
    ...all.advice,
  ];
  const isRestorable = goodBackups(situation.snapshots).length > 0;
  const verdict = !isRestorable ? 'unprotected' : reasons.length > 0 ? 'at_risk' : 'protected';
  return { verdict, reasons, advice, survivesDiskLoss };
}

function assessSnapshots(situation: Situation, now: number): Assessment {
  const { snapshots, newest, damage = '', scheduled, freeBytes } = situation;
  const backups = goodBackups(snapshots);
  const unsaved = backups[0]?.unsavedCount ?? 0;
  const damaged = snapshots.filter(({ condition }) => condition === 'damaged').length;
  const postdated = snapshots.filter((snapshot) => isPostdated(snapshot, now)).length;
  // A restore stages one copy of the database and logs another, beside its safety snapshot.
  const roomNeeded = MIN_FREE_BYTES + 3 * (newest?.dbSizeBytes ?? 0);
  return {
    reasons: toReasons({
      NO_SNAPSHOT: backups.length === 0 && 'There is no good snapshot to restore from.',
      NOT_CHECKED:
        backups.length > 0 &&
        !backups.some(({ condition }) => condition === 'checked') &&
        'No snapshot has passed its check yet.',
      DATABASE_REPLACED: situation.databaseFault,
      SCHEDULE_OFF: !scheduled && 'Scheduled backups are off.',

      BACKUP_STALE: situation.stale && 'The recent backups are gone or damaged. Take a new one.',
      SNAPSHOT_DAMAGED:
        damaged > 0 &&
        `${damaged} damaged snapshot(s). Take a new one, then delete them. ${damage}`,
      FILES_UNSAVED:
        unsaved > 0 &&
        `The newest snapshot lacks ${unsaved} path(s) that could not be read. See its warnings.`,
      LOW_DISK:
        freeBytes < roomNeeded &&
        `Only ${prettyBytes(freeBytes)} is free; a backup or a restore may need ${prettyBytes(roomNeeded)}.`,
    }),
    advice: toReasons({
      SNAPSHOT_POSTDATED:
        postdated > 0 && `${postdated} snapshot(s) are dated in the future. Check the clock.`,
      SNAPSHOT_WARNINGS:
        newest?.warnings[0] && `The newest snapshot has warnings, such as: ${newest.warnings[0]}`,
    }),
  };
}

/** @param known The other reasons. A job that fails with the code of one of them only repeats it. */
function assessJobs({ jobs, keeper }: Situation, known: Reason[]): Assessment {
  const failing = jobs.filter(
    ({ watched, failure }) =>
      watched && failure && !known.some(({ code }) => code === failure.code),
  );
  const overdue = jobs.filter((job) => job.watched && job.overdue).map(({ name }) => name);
  const unnamed = failing.flatMap(({ name, enabled, failure, reason }) =>
    enabled && failure && !reason ? `${name}: ${failure.message}` : [],
  );
  const ofSchedules = keeper
    ? {
        OVERDUE: overdue.length > 0 && `Scheduled work is overdue: ${overdue.join(', ')}.`,
        JOB_FAILED: unnamed.length > 0 && `Scheduled work is failing. ${unnamed.join(' ')}`,
      }
    : {
        SERVER_STOPPED:
          'The server is not running, and neither is relay-ops run, so no schedule runs.',
      };
  return {
    reasons: [...failing.flatMap(({ reason }) => reason ?? []), ...toReasons(ofSchedules)],
    advice: [],
  };
}
