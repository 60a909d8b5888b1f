import { Body, Controller, Post } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import { BatchRoute } from '../ingest/batch-route.js';
import { type Batch, BatchPipe, inFormOf } from '../ingest/batch.pipe.js';
import { CreateUsageDto, UsageDto } from './usage.dto.js';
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
  async record(
    @Body(new BatchPipe(CreateUsageDto, 'usageDetails')) batch: Batch<CreateUsageDto>,
  ): Promise<UsageDto | UsageDto[]> {
    return inFormOf(batch, await this.usage.record(batch.rows));
  }
}
