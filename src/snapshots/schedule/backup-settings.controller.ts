import { Body, Controller, Get, Put } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { SettingsStore } from '../../platform/database/settings.store.js';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { FailsWith } from '../../platform/http/error.filter.js';
import { JsonBody } from '../../platform/http/json-body.js';
import { SuccessDto } from '../../platform/http/success.dto.js';
import {
  BACKUP_SETTINGS,
  BackupSettingsDto,
  UpdateBackupSettingsDto,
} from './backup-settings.dto.js';

@ApiTags('Snapshots')
@Controller('api/snapshots/settings')
export class BackupSettingsController {
  constructor(private readonly settings: SettingsStore) {}

  @Get()
  @ApiOperation({ summary: 'Read the backup schedule and retention' })
  @ApiOkResponse({ type: BackupSettingsDto })
  @FailsWith('Failed to read settings')
  read(): Promise<BackupSettingsDto> {
    return this.settings.read(BACKUP_SETTINGS);
  }

  @Put()
  @JsonBody()
  @ApiOperation({ summary: 'Change any of the backup settings' })
  @ApiOkResponse({ type: SuccessDto })
  @ApiErrors({ 400: ['Invalid JSON body', 'enabled must be true or false'] })
  @FailsWith('Failed to save settings')
  async update(@Body() changes: UpdateBackupSettingsDto): Promise<SuccessDto> {
    await this.settings.write(BACKUP_SETTINGS, changes);
    return { success: true };
  }
}
