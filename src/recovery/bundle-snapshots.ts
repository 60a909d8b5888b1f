import { Injectable, Logger } from '@nestjs/common';
import type { Receipt } from '../engine/offsite/bundle/receipt.js';
import type { SnapshotUse } from '../engine/offsite/bundle/recovery-engine.js';
import {
  isSnapshotDamage,
  renaming,
  toRecoveryError,
} from '../engine/offsite/bundle/recovery-errors.js';
import { hasCode } from '../engine/errors.js';
import { RetentionService } from '../snapshots/schedule/retention.service.js';
import { SnapshotsService } from '../snapshots/snapshots.service.js';
import { VerificationService } from '../snapshots/verification/verification.service.js';

/** Takes the snapshot behind a bundle, and decides what becomes of it when the bundle fails. */
@Injectable()
export class BundleSnapshots {
  private readonly logger = new Logger(BundleSnapshots.name);

  constructor(
    private readonly snapshots: SnapshotsService,
    private readonly verification: VerificationService,
    private readonly retention: RetentionService,
  ) {}

  /** @param warnings Receives those of the snapshot. */
  async lend(use: SnapshotUse, warnings: string[]): Promise<Receipt> {
    const { id, ...snapshot } = await this.snapshots
      .create('Recovery bundle', 'auto')
      .catch(renaming({ SNAPSHOT_BUSY: 'BUSY' }));
    warnings.push(...snapshot.warnings);
    try {
      return await this.snapshots.using(id, (folder) => use(id, folder));
    } catch (error) {
      await this.settleAfterFailure(id, error).catch((further: unknown) =>
        this.logger.warn(`Snapshot ${id} was left as it is: ${toRecoveryError(further).message}`),
      );
      throw error;
    }
  }

  private async settleAfterFailure(id: string, failure: unknown): Promise<void> {
    // Verifying marks all that share the damage. This one then stays, to warn the next snapshot.
    if (isSnapshotDamage(failure) && !(await this.verification.verify(id)).ok) return;
    // If each retry left its snapshot, they would soon push all older backups out.
    if (await this.retention.discardIfSpare(id)) return;
    if (hasCode(failure, 'RECOVERY_DATABASE_CORRUPT', 'RECOVERY_AUTH_DATABASE_CORRUPT'))
      await this.verification.verify(id);
  }
}
