import { Injectable, Logger, type BeforeApplicationShutdown } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { describeError, ignoring, toCodedError } from '../../engine/errors.js';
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
    const backups = soundBackups(snapshots, now);
    const [newest] = backups;
    if (!newest || newest.verifiedAt) return this.remove(doomed);
    if (await this.verifyIfRoom(newest.id)) return this.prune(limits);

    // Only pruning can make the room, so the newest backup that is known to be good stays as well.
    const proven = backups.find(({ verifiedAt }) => verifiedAt);
    return this.remove(doomed.filter((id) => id !== proven?.id));
  }

  /** False if the disk has no room for the copy of the database that verifying needs. */
  private async verifyIfRoom(id: string): Promise<boolean> {
    try {
      await this.verification.verify(id, Infinity);
      return true;
    } catch (error) {
      if (toCodedError(error).code === 'DISK_FULL') return false;
      throw error;
    }
  }

  private async remove(ids: string[]): Promise<void> {
    for (const id of ids) {
      await this.snapshots
        .delete(id, (entry) => toCandidate(entry).held)
        .catch(ignoring('SNAPSHOT_IN_USE', 'SNAPSHOT_NOT_FOUND'));
    }
    if (ids.length > 0) this.logger.log({ msg: 'Retention pruned snapshots', ids });
  }
}
