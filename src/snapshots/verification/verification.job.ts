import { Injectable } from '@nestjs/common';
import { CodedError, ignoring } from '../../engine/errors.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { type Interval, parseInterval } from '../../engine/policy/interval.js';
import { JobScheduler, type RecurringJob } from '../../platform/scheduling/job-scheduler.js';
import { Catalogue } from '../catalogue/catalogue.js';
import { toSnapshotDto } from '../catalogue/snapshot-view.js';
import type { SnapshotDto } from '../snapshot.dto.js';
import { VerificationService } from './verification.service.js';

/** A part that many snapshots share is read once in this many turns. */
const TURNS_PER_READ = 24;

/** Verifies the snapshots in turn, and keeps failing for as long as a damaged one is listed. */
@Injectable()
export class VerificationJob implements RecurringJob {
  readonly name = 'snapshot-verify';
  readonly watched = true;
  private readonly configured?: Interval;

  constructor(
    config: AppConfig,
    scheduler: JobScheduler,
    private readonly catalogue: Catalogue,
    private readonly verification: VerificationService,
  ) {
    const interval = parseInterval(config.snapshots.verifyInterval);
    this.configured = interval && { ...interval, startsAtOnce: false };
    scheduler.register(this);
  }

  async interval(): Promise<Interval | undefined> {
    return (await this.catalogue.hasCompleted()) ? this.configured : undefined;
  }

  async run(): Promise<void> {
    const now = Date.now();
    const turnMs = (this.configured?.after(now) ?? now) - now;
    // An unreadable one can take no note of its turn, so it would have every turn.
    const [next] = (await this.catalogue.entries())
      .filter(({ inspection }) => inspection && !inspection.unreadable)
      .map(toSnapshotDto)
      .sort((a, b) => waitingSince(a, now) - waitingSince(b, now));
    if (next)
      await this.verification
        .verify(next.id, turnMs * TURNS_PER_READ)
        .catch(ignoring('SNAPSHOT_NOT_FOUND'));

    const damaged = (await this.catalogue.entries())
      .map(toSnapshotDto)
      .find((snapshot) => snapshot.damaged);
    if (damaged) {
      throw new CodedError(
        'failed',
        'SNAPSHOT_DAMAGED',
        `Snapshot ${damaged.id} is damaged: ${damaged.problems.join(' ')}`,
      );
    }
  }
}

/** A time in the future, left by a clock that was set back, must not put off its turn. */
function waitingSince({ verifiedAt, createdAt }: SnapshotDto, now: number): number {
  const since = (verifiedAt ?? createdAt).getTime();
  return since > now ? 0 : since;
}
