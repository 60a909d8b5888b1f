import { Body, Controller, Get, Post, Query, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import type { Response } from 'express';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { CURSOR_PAGE_HEADERS, streamPage } from '../../platform/http/paging.dto.js';
import { type Batch, BatchPipe, BatchRoute } from '../ingest.js';
import {
  CreateUsageDto,
  UsageDto,
  UsageFilter,
  UsageListQuery,
  UsageTotalsDto,
} from './usage.dto.js';
import { UsageService } from './usage.service.js';

@ApiTags('Telemetry')
@Controller('api/usage')
export class UsageController {
  constructor(private readonly usage: UsageService) {}

  @Post()
  @ApiOperation({ summary: 'Record the tokens and cost of one run, or of a batch' })
  @BatchRoute(CreateUsageDto, UsageDto, {
    runtimeId: 'anthropic-direct',
    inputTokens: 1200,
    outputTokens: 300,
    costMicros: 8100,
  })
  record(
    @Body(new BatchPipe(CreateUsageDto, 'usageDetails')) batch: Batch<CreateUsageDto>,
  ): Promise<UsageDto | UsageDto[]> {
    return this.usage.record(batch);
  }

  @Get()
  @ApiOperation({ summary: 'List runs, the last finished first' })
  @ApiOkResponse({ type: [UsageDto], headers: CURSOR_PAGE_HEADERS })
  @ApiErrors({ 400: 'until must not be before since' })
  async list(@Query() query: UsageListQuery, @Res() response: Response): Promise<void> {
    await streamPage(response, await this.usage.list(query));
  }

  @Get('totals')
  @ApiOperation({
    summary: 'Sum up tokens and cost, in all and by day, model and project',
    description:
      'A run counts on the day on which it finished. Without a project it counts for that of ' +
      'its task, and without a customer for that of its project.',
  })
  @ApiOkResponse({ type: UsageTotalsDto })
  @ApiErrors({ 400: 'until must not be before since' })
  totals(@Query() filter: UsageFilter): Promise<UsageTotalsDto> {
    return this.usage.totals(filter);
  }
}
