import { Injectable, Logger } from '@nestjs/common';
import { ignoring, toCodedError } from '../../engine/errors.js';
import { SettingsStore } from '../../platform/database/settings.store.js';
import { limitOf } from '../../platform/scheduling/schedule-settings.js';
import { Catalogue } from '../catalogue/catalogue.js';
import { SnapshotsService } from '../snapshots.service.js';
import { soundBackups } from '../soundness.js';
import { VerificationService } from '../verification/verification.service.js';
import { BACKUP_SETTINGS } from './backup-settings.dto.js';
import { toCandidate } from './retention-candidate.js';
import { planRetention, type RetentionLimits } from './retention-plan.js';

/** Removes the automatic snapshots that the Cell can do without. */
@Injectable()
export class RetentionService {
  private readonly logger = new Logger(RetentionService.name);

  constructor(
    private readonly settings: SettingsStore,
    private readonly catalogue: Catalogue,
    private readonly snapshots: SnapshotsService,
    private readonly verification: VerificationService,
  ) {}

  async limits(): Promise<RetentionLimits> {
    const { maxCount, maxAgeWeeks } = await this.settings.read(BACKUP_SETTINGS);
    return { maxCount: limitOf(maxCount), maxAgeWeeks: limitOf(maxAgeWeeks) };
  }

  async prune(limits: RetentionLimits): Promise<void> {
    const { backups, doomed } = await this.plan(limits);
    if (doomed.length === 0) return;

    // A database that has gone bad is still copied faithfully, and must not push out the good copies.
    const [newest] = backups;
    if (!newest || newest.verifiedAt) return this.remove(doomed);
    if (await this.verifyIfRoom(newest.id)) return this.prune(limits);

    // Only pruning can make the room, so the newest backup that is known to be good stays as well.
    const proven = backups.find(({ verifiedAt }) => verifiedAt);
    return this.remove(doomed.filter((id) => id !== proven?.id));
  }

  /** Removes a snapshot ahead of its turn, and returns false if no other backup would be left. */
  async discardIfSpare(id: string): Promise<boolean> {
    const { backups, doomed } = await this.plan(await this.limits());
    // A pruning under way may be counting on this snapshot, so what it dooms is no copy.
    const spare = backups.some((other) => other.id !== id && !doomed.includes(other.id));
    if (spare) await this.remove([id]);
    return spare;
  }

  private async plan(limits: RetentionLimits) {
    const snapshots = (await this.catalogue.entries()).map(toCandidate);
    const now = Date.now();
    return { backups: soundBackups(snapshots, now), doomed: planRetention(snapshots, limits, now) };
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
