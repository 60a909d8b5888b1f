import { Controller, Get, Header } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { ApiErrors } from '../../platform/http/api-errors.js';
import { ErrorBody } from '../../platform/http/error.filter.js';
import { TELEMETRY_ERROR, TelemetryDto, TelemetryErrorDto } from './telemetry.dto.js';
import { TelemetryService } from './telemetry.service.js';

@ApiTags('Telemetry')
@Controller('api/telemetry')
export class TelemetryController {
  constructor(private readonly telemetry: TelemetryService) {}

  @Get()
  @Header('Cache-Control', 'no-store')
  @ErrorBody(({ error }) => ({ error: TELEMETRY_ERROR, message: error.message }))
  @ApiOperation({
    summary: 'Counts, costs, trends, the runtime and the host, as of now',
    description:
      'Days and hours are in the server’s time zone. The runtime is that of `RELAY_RUNTIME`, or ' +
      'else the first for which Relay’s settings or the usual variables hold a login, a key or ' +
      'an address.',
  })
  @ApiOkResponse({ type: TelemetryDto })
  @ApiErrors(
    { 500: { error: TELEMETRY_ERROR, message: 'The database is damaged.' } },
    TelemetryErrorDto,
  )
  summary(): Promise<TelemetryDto> {
    return this.telemetry.summary(new Date());
  }
}
