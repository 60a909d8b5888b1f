import { Module } from '@nestjs/common';
import { LogReader } from './logs/log-reader.js';
import { LogsController } from './logs/logs.controller.js';
import { LogsService } from './logs/logs.service.js';
import { UsageController } from './usage/usage.controller.js';
import { UsageService } from './usage/usage.service.js';

@Module({
  controllers: [LogsController, UsageController],
  providers: [LogReader, LogsService, UsageService],
})
export class TelemetryModule {}
