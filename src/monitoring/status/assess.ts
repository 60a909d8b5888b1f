import prettyBytes from 'pretty-bytes';
import type { JobStatus } from '../../platform/scheduling/job-scheduler.js';
import type { SnapshotDto } from '../../snapshots/snapshot.dto.js';
import { isPostdated, soundBackups } from '../../snapshots/snapshots.service.js';
import type { ReasonDto, StatusDto } from './status.dto.js';

type Facts = Omit<StatusDto, 'verdict' | 'reasons' | 'advice'>;

/** A message where the condition holds. */
type Findings = Record<string, string | false | null | undefined>;

const MIN_FREE_BYTES = 100 * 1024 * 1024;

/** Unprotected: there is nothing to restore. At risk: there is, but it is not being kept fresh and sound. */
export function assess(
  facts: Facts,
  snapshots: SnapshotDto[],
  jobs: JobStatus[],
  now: number,
): Pick<StatusDto, 'verdict' | 'reasons' | 'advice'> {
  const { lastError, nextRunAt, offsite, disk } = facts;
  const [newest] = soundBackups(snapshots, now);
  const postdated = snapshots.filter((snapshot) => isPostdated(snapshot, now)).length;
  const damaged = snapshots.filter((snapshot) => snapshot.damaged).length;
  const overdue = jobs.filter((job) => job.watched && job.overdue).map(({ name }) => name);
  // A restore stages one copy of the database and logs another, beside its safety snapshot.
  const roomNeeded = MIN_FREE_BYTES + 3 * (newest?.dbSizeBytes ?? 0);

  const reasons = toReasons({
    NO_SNAPSHOT: !newest && 'There is no sound snapshot to restore from.',
    SCHEDULE_OFF: !nextRunAt && 'Scheduled backups are off.',
    BACKUP_FAILED: lastError && `The last backup failed: ${lastError.message}`,
    OVERDUE:
      overdue.length > 0 &&
      `Scheduled work is overdue: ${overdue.join(', ')}. Is the server running?`,
    SNAPSHOT_DAMAGED:
      damaged > 0 && `${damaged} damaged snapshot(s). Take a new one, then delete them.`,
    FILES_UNSAVED:
      newest &&
      newest.unsavedCount > 0 &&
      `The newest snapshot lacks ${newest.unsavedCount} path(s) that could not be read. See its warnings.`,
    OFFSITE_FAILED: offsite.lastError && `Off-site recovery failed: ${offsite.lastError.message}`,
    LOW_DISK:
      disk.freeBytes < roomNeeded &&
      `Only ${prettyBytes(disk.freeBytes)} is free; a backup or a restore may need ${prettyBytes(roomNeeded)}.`,
  });
  const advice = toReasons({
    NO_OFFSITE_COPY:
      !offsite.lastBundleAt &&
      'No recovery bundle has been made, so the loss of this disk would lose everything.',
    OFFSITE_UNSCHEDULED:
      offsite.lastBundleAt && !offsite.scheduled && 'Recovery bundles are not made on a schedule.',
    SNAPSHOT_POSTDATED:
      postdated > 0 &&
      `${postdated} snapshot(s) are dated in the future, and do not count. Check the clock.`,
    SNAPSHOT_WARNINGS:
      newest?.warnings[0] && `The newest snapshot has warnings, such as: ${newest.warnings[0]}`,
  });
  if (!newest) return { verdict: 'unprotected', reasons, advice };
  return { verdict: reasons.length > 0 ? 'at_risk' : 'protected', reasons, advice };
}

function toReasons(findings: Findings): ReasonDto[] {
  return Object.entries(findings).flatMap(([code, message]) =>
    message ? [{ code, message }] : [],
  );
}
