import { ApiProperty } from '@nestjs/swagger';
import { LimitSetting } from '../../platform/scheduling/schedule-settings.js';

export class UpdateLogSettingsDto {
  @LimitSetting('Log rows that are older than so many days are deleted.', 90)
  maxAgeDays?: string;
}

export class LogSettingsDto {
  @ApiProperty({ description: 'In days. 0 keeps the log for ever.', example: '0' })
  maxAgeDays!: string;
}
