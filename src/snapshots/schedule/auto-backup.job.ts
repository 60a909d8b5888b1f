import { Injectable } from '@nestjs/common';
import { SettingsStore } from '../../platform/database/settings.store.js';
import { type Interval, parseInterval } from '../../engine/policy/interval.js';
import { JobScheduler, type RecurringJob } from '../../platform/scheduling/job-scheduler.js';
import { isOn } from '../../platform/scheduling/schedule-settings.js';
import { SnapshotsService } from '../snapshots.service.js';
import { BACKUP_JOB, BACKUP_SETTINGS } from './backup-settings.dto.js';

@Injectable()
export class AutoBackupJob implements RecurringJob {
  readonly name = BACKUP_JOB;
  readonly watched = true;

  constructor(
    scheduler: JobScheduler,
    private readonly settings: SettingsStore,
    private readonly snapshots: SnapshotsService,
  ) {
    scheduler.register(this);
  }

  async interval(): Promise<Interval | undefined> {
    const { enabled, interval } = await this.settings.read(BACKUP_SETTINGS);
    if (!isOn(enabled)) return undefined;
    // Relay stores any text. Backups that are switched on still have to happen.
    return parseInterval(interval) ?? parseInterval(BACKUP_SETTINGS.interval.fallback);
  }

  async run(): Promise<void> {
    await this.snapshots.create('Scheduled backup', 'auto');
  }
}
