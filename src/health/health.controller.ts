import { Controller, Get, Header } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { ApiErrors } from '../platform/http/api-errors.js';
import { ErrorBody } from '../platform/http/error.filter.js';
import { LiveDto, NOT_READY_REASONS, notReady, NotReadyDto, ReadyDto } from './health.dto.js';
import { HealthService } from './health.service.js';

@ApiTags('Health')
@Controller('api/health')
export class HealthController {
  constructor(private readonly health: HealthService) {}

  @Get('live')
  @Header('Cache-Control', 'no-store')
  @ApiOperation({ summary: 'Whether the process answers; touches no storage' })
  @ApiOkResponse({ type: LiveDto })
  live(): LiveDto {
    return this.health.liveness();
  }

  @Get('ready')
  @Header('Cache-Control', 'no-store')
  @ErrorBody(({ error }) => notReady(error.code))
  @ApiOperation({ summary: 'Whether the Cell has a valid id and its database answers' })
  @ApiOkResponse({ type: ReadyDto })
  @ApiErrors({ 503: NOT_READY_REASONS.map(notReady) }, NotReadyDto)
  ready(): Promise<ReadyDto> {
    return this.health.readiness();
  }
}
