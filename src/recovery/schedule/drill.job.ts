import { Injectable } from '@nestjs/common';
import { SettingsStore } from '../../platform/database/settings.store.js';
import { type Interval, parseInterval } from '../../engine/policy/interval.js';
import { JobScheduler, type RecurringJob } from '../../platform/scheduling/job-scheduler.js';
import { RecoveryService } from '../recovery.service.js';
import { BundleJob } from './bundle.job.js';
import { failIfUnconfigured } from './missing-setting.js';
import { RECOVERY_SETTINGS } from './recovery-settings.dto.js';

@Injectable()
export class DrillJob implements RecurringJob {
  readonly name = 'bundle-drill';
  readonly watched = true;

  constructor(
    private readonly scheduler: JobScheduler,
    private readonly settings: SettingsStore,
    private readonly recovery: RecoveryService,
    private readonly bundleJob: BundleJob,
  ) {
    scheduler.register(this);
  }

  /** Off until the schedule has made a bundle, since there may be nothing to drill before that. */
  async interval(): Promise<Interval | undefined> {
    const { enabled, lastSuccessAt } = await this.scheduler.statusOf(this.bundleJob);
    if (!enabled || !lastSuccessAt) return undefined;
    return parseInterval((await this.settings.read(RECOVERY_SETTINGS)).drillInterval);
  }

  async run(): Promise<void> {
    await this.recovery.check('drill').catch(failIfUnconfigured);
  }
}
