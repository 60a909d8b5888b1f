import { Injectable } from '@nestjs/common';
import { diskSpace } from '../../engine/io/free-space.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { JobScheduler, type JobStatus } from '../../platform/scheduling/job-scheduler.js';
import { RecoveryStatusService } from '../../recovery/recovery-status.service.js';
import { BACKUP_JOB } from '../../snapshots/schedule/backup-settings.dto.js';
import type { SnapshotDto } from '../../snapshots/snapshot.dto.js';
import { isPostdated, SnapshotsService, soundBackups } from '../../snapshots/snapshots.service.js';
import { assess } from './assess.js';
import type { StatusDto } from './status.dto.js';

@Injectable()
export class StatusService {
  constructor(
    private readonly config: AppConfig,
    private readonly scheduler: JobScheduler,
    private readonly recovery: RecoveryStatusService,
    private readonly snapshots: SnapshotsService,
  ) {}

  async status(): Promise<StatusDto> {
    const { cell, dataOperationsAllowed } = this.config;
    const [{ snapshots }, jobs] = await Promise.all([
      this.snapshots.list(),
      this.scheduler.statuses(),
    ]);
    const job = (name: string) => jobs.find((candidate) => candidate.name === name);
    const now = Date.now();
    const facts = {
      lastSuccess: lastSuccess(snapshots, now),
      nextRunAt: job(BACKUP_JOB)?.nextRunAt ?? null,
      lastError: lastError(snapshots, now, job(BACKUP_JOB)),
      lastVerification: lastVerification(snapshots),
      offsite: await this.offsite(job('bundle'), job('bundle-drill')),
      disk: await diskSpace(cell.snapshots).catch(() => diskSpace(cell.root)),
      dataOperationsAllowed,
    };
    return { ...assess(facts, snapshots, jobs, now), ...facts };
  }

  /** Receipts also cover what the command line did; the jobs also cover what left no receipt. */
  private async offsite(bundle?: JobStatus, drill?: JobStatus): Promise<StatusDto['offsite']> {
    const state = await this.recovery.offsiteState();
    return {
      ...state,
      scheduled: bundle?.enabled ?? false,
      nextRunAt: bundle?.nextRunAt ?? null,
      lastError: bundle?.lastError ?? drill?.lastError ?? state.lastError,
    };
  }
}

function lastSuccess(snapshots: SnapshotDto[], now: number): StatusDto['lastSuccess'] {
  const [newest] = soundBackups(snapshots, now);
  if (!newest) return null;
  const { id, createdAt: at } = newest;
  return { id, at, ageSeconds: Math.floor((now - at.getTime()) / 1000) };
}

/** The job's own record comes first, since a full disk can keep a failure out of the table. */
function lastError(
  snapshots: SnapshotDto[],
  now: number,
  backup?: JobStatus,
): StatusDto['lastError'] {
  if (backup?.lastError) return backup.lastError;
  const last = snapshots.find(
    (snapshot) => snapshot.status !== 'in_progress' && !isPostdated(snapshot, now),
  );
  return last?.status === 'failed'
    ? { at: last.createdAt, message: last.error ?? 'The cause was not recorded.' }
    : null;
}

function lastVerification(snapshots: SnapshotDto[]): StatusDto['lastVerification'] {
  const verified = snapshots.flatMap(({ id, verifiedAt, damaged }) =>
    verifiedAt ? [{ snapshotId: id, at: verifiedAt, ok: !damaged }] : [],
  );
  return verified.sort((a, b) => b.at.getTime() - a.at.getTime())[0] ?? null;
}
