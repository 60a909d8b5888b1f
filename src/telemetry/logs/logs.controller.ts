import { Body, Controller, Get, Post, Query, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import type { Response } from 'express';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { CURSOR_PAGE_HEADERS, streamPage } from '../../platform/http/paging.dto.js';
import { type Batch, BatchPipe, BatchRoute } from '../ingest.js';
import { CreateLogDto, LogDto, LogHistoryQuery } from './log.dto.js';
import { LogsService } from './logs.service.js';

@ApiTags('Logs')
@Controller('api/logs')
export class LogsController {
  constructor(private readonly logs: LogsService) {}

  @Post()
  @ApiOperation({
    summary: 'Append one log row, or a batch',
    description:
      'A batch of up to 1,000 is stored whole or not at all, and answered once it is on disk. ' +
      'Times are kept in whole seconds.',
  })
  @BatchRoute(CreateLogDto, LogDto, {
    agentType: 'price-checker',
    event: 'message',
    payload: { text: 'Reading the price list' },
  })
  append(
    @Body(new BatchPipe(CreateLogDto, 'payload')) batch: Batch<CreateLogDto>,
  ): Promise<LogDto | LogDto[]> {
    return this.logs.append(batch);
  }

  @Get()
  @ApiOperation({ summary: 'List log rows, the last inserted first' })
  @ApiOkResponse({ type: [LogDto], headers: CURSOR_PAGE_HEADERS })
  @ApiErrors({ 400: ['limit must not be less than 1', 'until must not be before since'] })
  async history(@Query() query: LogHistoryQuery, @Res() response: Response): Promise<void> {
    await streamPage(response, await this.logs.history(query));
  }
}
