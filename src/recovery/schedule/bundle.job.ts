import { Injectable, Logger } from '@nestjs/common';
import { describeError, hasCode } from '../../engine/errors.js';
import { SettingsStore } from '../../platform/database/settings.store.js';
import { type Interval, parseInterval } from '../../engine/policy/interval.js';
import { JobScheduler, type RecurringJob } from '../../platform/scheduling/job-scheduler.js';
import { isOn, limitOf } from '../../platform/scheduling/schedule-settings.js';
import { RecoveryService } from '../recovery.service.js';
import { failIfUnconfigured } from './missing-setting.js';
import { RECOVERY_SETTINGS } from './recovery-settings.dto.js';

/** S3 stores have no common way to say that they are full, so any refusal of theirs may mean it. */
const MAY_LACK_ROOM = ['RECOVERY_DISK_FULL', 'RECOVERY_DESTINATION_UNAVAILABLE'];

@Injectable()
export class BundleJob implements RecurringJob {
  readonly name = 'bundle';
  readonly watched = true;
  private readonly logger = new Logger(BundleJob.name);

  constructor(
    scheduler: JobScheduler,
    private readonly settings: SettingsStore,
    private readonly recovery: RecoveryService,
  ) {
    scheduler.register(this);
  }

  async interval(): Promise<Interval | undefined> {
    const { enabled, interval } = await this.settings.read(RECOVERY_SETTINGS);
    return isOn(enabled) ? parseInterval(interval) : undefined;
  }

  async run(): Promise<void> {
    const { receipt } = await this.recovery.create().catch(async (error: unknown) => {
      if (hasCode(error, ...MAY_LACK_ROOM)) await this.tryToPrune();
      return failIfUnconfigured(error);
    });
    await this.tryToPrune(receipt.bundleFile);
  }

  /** A retry of the whole job would only add to the bundles that cannot be removed. */
  private tryToPrune(justVerified?: string): Promise<void> {
    return this.prune(justVerified).catch((error: unknown) =>
      this.logger.warn(`Old bundles were not pruned: ${describeError(error)}`),
    );
  }

  private async prune(justVerified?: string): Promise<void> {
    const { maxCount, maxAgeDays } = await this.settings.read(RECOVERY_SETTINGS);
    const limits = { maxCount: limitOf(maxCount), maxAgeDays: limitOf(maxAgeDays) };
    const bundles = await this.recovery.prune({ ...limits, justVerified });
    if (bundles.length > 0) this.logger.log({ msg: 'Retention pruned bundles', bundles });
  }
}
