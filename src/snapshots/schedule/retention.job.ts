import { Injectable, Logger, type BeforeApplicationShutdown } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { describeError, ignoring } from '../../engine/errors.js';
import { SettingsStore } from '../../platform/database/settings.store.js';
import { limitOf } from '../../platform/scheduling/schedule-settings.js';
import { SingleFlight } from '../../platform/scheduling/single-flight.js';
import { Catalogue } from '../catalogue/catalogue.js';
import { SnapshotsService } from '../snapshots.service.js';
import { soundBackups } from '../soundness.js';
import { VerificationService } from '../verification/verification.service.js';
import { BACKUP_SETTINGS } from './backup-settings.dto.js';
import { toCandidate } from './retention-candidate.js';
import { planRetention, type RetentionLimits } from './retention-plan.js';

/** How soon it notices what no row shows: ageing, an unpinned snapshot, or one no longer in use. */
const REPLAN_MS = 30_000;

@Injectable()
export class RetentionJob implements BeforeApplicationShutdown {
  private readonly logger = new Logger(RetentionJob.name);
  private readonly flight = new SingleFlight((error) =>
    this.logger.warn(`Retention was put off: ${describeError(error)}`),
  );
  private plannedFor?: string;

  constructor(
    private readonly settings: SettingsStore,
    private readonly catalogue: Catalogue,
    private readonly snapshots: SnapshotsService,
    private readonly verification: VerificationService,
  ) {}

  @Interval(1000)
  tick(): void {
    this.flight.start(() => this.pruneIfChanged());
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.flight.stop();
  }

  /** Planning looks into every folder, so it waits until the settings or the rows have changed. */
  private async pruneIfChanged(): Promise<void> {
    const { maxCount, maxAgeWeeks } = await this.settings.read(BACKUP_SETTINGS);
    const limits = { maxCount: limitOf(maxCount), maxAgeWeeks: limitOf(maxAgeWeeks) };
    const rows = await this.catalogue.rows();
    const situation = JSON.stringify([
      limits,
      rows.map(({ id, status }) => id + status),
      Math.floor(Date.now() / REPLAN_MS),
    ]);
    if (situation === this.plannedFor) return;
    this.plannedFor = situation;
    if (rows.some(({ type }) => type === 'auto')) await this.prune(limits);
  }

  private async prune(limits: RetentionLimits): Promise<void> {
    const snapshots = (await this.catalogue.entries()).map(toCandidate);
    const now = Date.now();
    const doomed = planRetention(snapshots, limits, now);
    if (doomed.length === 0) return;

    // A database that has gone bad is still copied faithfully, and must not push out the good copies.
    const [newest] = soundBackups(snapshots, now);
    if (newest && !newest.verifiedAt) {
      await this.verification.verify(newest.id, Infinity);
      return this.prune(limits);
    }
    for (const id of doomed) {
      await this.snapshots
        .delete(id, (entry) => toCandidate(entry).held)
        .catch(ignoring('SNAPSHOT_IN_USE', 'SNAPSHOT_NOT_FOUND'));
    }
    this.logger.log({ msg: 'Retention pruned snapshots', ids: doomed });
  }
}
