import { Controller, Get, HttpCode, Post } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiProperty, ApiTags } from '@nestjs/swagger';
import { AppConfig } from '../platform/config/app-config.js';
import { ALERT_FORMATS, type AlertFormat } from '../engine/policy/alerting.js';
import { ApiErrors } from '../platform/http/api-errors.js';
import { AlertChannel } from '../engine/alerts/index.js';

class AlertSetupDto {
  @ApiProperty({ description: 'Whether alerts have an address. It is never shown.' })
  configured!: boolean;

  @ApiProperty({ type: String, enum: [...ALERT_FORMATS, null], nullable: true })
  format!: AlertFormat | null;

  @ApiProperty()
  heartbeatConfigured!: boolean;
}

class AlertTestDto {
  @ApiProperty({ enum: [true] })
  delivered!: true;

  @ApiProperty({ type: String, enum: ALERT_FORMATS })
  format!: AlertFormat;
}

@ApiTags('Monitoring')
@Controller('api/alerts')
export class AlertsController {
  constructor(
    private readonly config: AppConfig,
    private readonly channel: AlertChannel,
  ) {}

  @Get()
  @ApiOperation({ summary: 'Whether alerts and the heartbeat are set up' })
  @ApiOkResponse({ type: AlertSetupDto })
  async describe(): Promise<AlertSetupDto> {
    const format = (await this.channel.receiver())?.format ?? null;
    const heartbeatConfigured = this.config.alerts.heartbeatUrl !== undefined;
    return { configured: format !== null, format, heartbeatConfigured };
  }

  @Post('test')
  @HttpCode(200)
  @ApiOperation({ summary: 'Send a test alert' })
  @ApiOkResponse({ type: AlertTestDto })
  @ApiErrors({ 400: 'No alert address is set', 500: 'The test alert was not delivered' })
  test(): Promise<AlertTestDto> {
    return this.channel.test();
  }
}
