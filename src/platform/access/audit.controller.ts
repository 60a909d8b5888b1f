import { Controller, Get, Query, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiProperty, ApiTags } from '@nestjs/swagger';
import type { Response } from 'express';
import { ApiErrors } from '../http/api-errors.js';
import { FailsWith } from '../http/error.filter.js';
import { PAGE_HEADERS, pageBody, PageQuery } from '../http/paging.dto.js';
import { type AuditEntry, AuditLog } from './audit-log.js';

class AuditEntryDto implements AuditEntry {
  @ApiProperty({ format: 'date-time' })
  at!: string;

  @ApiProperty({
    description: 'The token’s name, `RELAY_API_TOKEN`, `the command line` or `no token`.',
  })
  token!: string;

  @ApiProperty({ example: 'PUT /api/snapshots/settings' })
  action!: string;

  @ApiProperty({ type: String, nullable: true, description: 'The start of the request’s JSON.' })
  details!: string | null;

  @ApiProperty({
    description: '`done`, the code of the error, or `unfinished` while it runs and after a crash.',
  })
  outcome!: string;
}

@ApiTags('Monitoring')
@Controller('api/audit')
export class AuditController {
  constructor(private readonly audit: AuditLog) {}

  @Get()
  @ApiOperation({ summary: 'Who restored, deleted or changed a setting, newest first' })
  @ApiOkResponse({ type: [AuditEntryDto], headers: PAGE_HEADERS })
  @ApiErrors({ 400: 'limit must not be greater than 1000' })
  @FailsWith('Failed to read the audit log')
  async list(
    @Query() page: PageQuery,
    @Res({ passthrough: true }) response: Response,
  ): Promise<AuditEntryDto[]> {
    return pageBody(response, await this.audit.read(page));
  }
}
