import { ApiProperty } from '@nestjs/swagger';
import type { SettingsGroup } from '../../platform/database/settings.store.js';
import {
  IntervalSetting,
  LimitSetting,
  SwitchSetting,
} from '../../platform/scheduling/schedule-settings.js';

/** Under Relay's keys, so that either program shows the other's settings. */
export const BACKUP_SETTINGS: SettingsGroup<keyof BackupSettingsDto> = {
  enabled: { key: 'snapshot.autoBackup.enabled', fallback: 'false' },
  interval: { key: 'snapshot.autoBackup.interval', fallback: '1d' },
  maxCount: { key: 'snapshot.retention.maxCount', fallback: '10' },
  maxAgeWeeks: { key: 'snapshot.retention.maxAgeWeeks', fallback: '4' },
};

export class BackupSettingsDto {
  @ApiProperty({ example: 'false' })
  enabled!: string;

  @ApiProperty({ example: '1d' })
  interval!: string;

  @ApiProperty({ example: '10' })
  maxCount!: string;

  @ApiProperty({ example: '4' })
  maxAgeWeeks!: string;
}

export class UpdateBackupSettingsDto {
  @SwitchSetting('Whether snapshots are taken on a schedule.')
  enabled?: string;

  @IntervalSetting('How often', '6h')
  interval?: string;

  @LimitSetting('How many automatic snapshots are kept.', 10)
  maxCount?: string;

  @LimitSetting('For how many weeks an automatic snapshot is kept.', 4)
  maxAgeWeeks?: string;
}

/** The name of the job that these settings steer. */
export const BACKUP_JOB = 'backup';
