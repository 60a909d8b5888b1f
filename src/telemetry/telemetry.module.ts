import { Module } from '@nestjs/common';
import { LogReader } from './logs/log-reader.js';
import { LogsController } from './logs/logs.controller.js';
import { LogsService } from './logs/logs.service.js';
import { LogRetention } from './retention/log-retention.js';
import { LogSettingsController } from './retention/log-settings.controller.js';
import { EventStreams } from './stream/event-streams.js';
import { LogBatches } from './stream/log-batches.js';
import { LogStreamController } from './stream/log-stream.controller.js';
import { LogStreamService } from './stream/log-stream.service.js';
import { LogTimeline } from './stream/log-timeline.js';
import { LogWatcher } from './stream/log-watcher.js';
import { ActivityService } from './summary/activity.service.js';
import { RuntimeService } from './summary/runtime.service.js';
import { TelemetryController } from './summary/telemetry.controller.js';
import { TelemetryService } from './summary/telemetry.service.js';
import { UsageReportService } from './usage/usage-report.service.js';
import { UsageController } from './usage/usage.controller.js';
import { UsageService } from './usage/usage.service.js';

@Module({
  controllers: [
    LogsController,
    LogSettingsController,
    LogStreamController,
    UsageController,
    TelemetryController,
  ],
  providers: [
    LogReader,
    LogsService,
    LogRetention,
    LogTimeline,
    LogBatches,
    LogWatcher,
    LogStreamService,
    EventStreams,
    UsageService,
    UsageReportService,
    ActivityService,
    RuntimeService,
    TelemetryService,
  ],
})
export class TelemetryModule {}
