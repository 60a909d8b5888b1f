import { ApiProperty } from '@nestjs/swagger';
import type { SettingsGroup } from '../../platform/database/settings.store.js';
import {
  IntervalSetting,
  LimitSetting,
  SwitchSetting,
} from '../../platform/scheduling/schedule-settings.js';

export const RECOVERY_SETTINGS: SettingsGroup<keyof RecoverySettingsDto> = {
  enabled: { key: 'recovery.enabled', fallback: 'false' },
  interval: { key: 'recovery.interval', fallback: '1d' },
  maxCount: { key: 'recovery.maxCount', fallback: '7' },
  maxAgeDays: { key: 'recovery.maxAgeDays', fallback: '0' },
  drillInterval: { key: 'recovery.drillInterval', fallback: '7d' },
};

export class RecoverySettingsDto {
  @ApiProperty({ example: 'false' })
  enabled!: string;

  @ApiProperty({ example: '1d' })
  interval!: string;

  @ApiProperty({ example: '7' })
  maxCount!: string;

  @ApiProperty({ example: '0' })
  maxAgeDays!: string;

  @ApiProperty({ example: '7d' })
  drillInterval!: string;
}

export class UpdateRecoverySettingsDto {
  @SwitchSetting('Whether bundles are made, pruned and drilled on a schedule.')
  enabled?: string;

  @IntervalSetting('How often a bundle is made', '1d')
  interval?: string;

  @LimitSetting('How many bundles are kept.', 7)
  maxCount?: string;

  @LimitSetting('For how many days a bundle is kept.', 30)
  maxAgeDays?: string;

  @IntervalSetting('How often the newest bundle is drilled', '7d', ['off', '0'])
  drillInterval?: string;
}
