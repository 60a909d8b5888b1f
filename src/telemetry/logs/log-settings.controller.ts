import { Body, Controller, Get, Put, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { LOG_SETTINGS } from '../../engine/policy/settings.js';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { ChangesSettings, ReadsSettings } from '../../platform/http/versioned-settings.js';
import { LogRetention } from './log-retention.js';
import { LogRetentionDto, LogSettingsDto, UpdateLogSettingsDto } from './log.dto.js';

@ApiTags('Logs')
@Controller('api/logs')
export class LogSettingsController {
  constructor(private readonly retention: LogRetention) {}

  @Get('settings')
  @ReadsSettings(LOG_SETTINGS)
  @ApiOperation({ summary: 'Get how long log rows are kept' })
  @ApiOkResponse({ type: LogSettingsDto })
  get(): LogSettingsDto {
    return this.retention.settings();
  }

  @Get('retention')
  @ApiOperation({ summary: 'Show how many rows retention deletes, with any setting tried out' })
  @ApiOkResponse({ type: LogRetentionDto })
  @ApiErrors({ 400: 'maxAgeDays must be a whole number from 0 to 999999' })
  preview(@Query() changes: UpdateLogSettingsDto): Promise<LogRetentionDto> {
    return this.retention.preview(changes);
  }

  @Put('settings')
  @ChangesSettings(LOG_SETTINGS)
  @ApiOperation({
    summary: 'Set how long log rows are kept, and start deleting older ones',
    description:
      'They are then deleted every 10 minutes. The last inserted row always stays, and the ' +
      'database’s file reuses the space without shrinking.',
  })
  @ApiOkResponse({ type: LogSettingsDto })
  @ApiErrors({ 400: 'maxAgeDays must be a whole number from 0 to 999999' })
  update(@Body() changes: UpdateLogSettingsDto): Promise<LogSettingsDto> {
    return this.retention.update(changes);
  }
}
