import { Body, Controller, Get, Put } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { SettingsStore } from '../../platform/database/settings.store.js';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { FailsWith } from '../../platform/http/error.filter.js';
import { JsonBody } from '../../platform/http/json-body.js';
import { SuccessDto } from '../../platform/http/success.dto.js';
import {
  RECOVERY_SETTINGS,
  RecoverySettingsDto,
  UpdateRecoverySettingsDto,
} from './recovery-settings.dto.js';

@ApiTags('Recovery')
@Controller('api/recovery/settings')
export class RecoverySettingsController {
  constructor(private readonly settings: SettingsStore) {}

  @Get()
  @ApiOperation({ summary: 'Read the schedule and retention of bundles' })
  @ApiOkResponse({ type: RecoverySettingsDto })
  @FailsWith('Failed to read settings')
  read(): Promise<RecoverySettingsDto> {
    return this.settings.read(RECOVERY_SETTINGS);
  }

  @Put()
  @JsonBody()
  @ApiOperation({ summary: 'Change any of the recovery settings' })
  @ApiOkResponse({ type: SuccessDto })
  @ApiErrors({ 400: ['Invalid JSON body', 'enabled must be true or false'] })
  @FailsWith('Failed to save settings')
  async update(@Body() changes: UpdateRecoverySettingsDto): Promise<SuccessDto> {
    await this.settings.write(RECOVERY_SETTINGS, changes);
    return { success: true };
  }
}
