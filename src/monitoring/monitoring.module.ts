import { type MiddlewareConsumer, Module, type NestModule } from '@nestjs/common';
import { Alerter } from './alerts/alerter.js';
import { Heartbeat } from './alerts/heartbeat.js';
import { Webhooks } from './alerts/webhooks.js';
import { MetricsService } from './metrics/metrics.service.js';
import { RequestMetricsMiddleware } from './metrics/request-metrics.middleware.js';
import { MonitoringController } from './monitoring.controller.js';
import { StatusService } from './status/status.service.js';

@Module({
  controllers: [MonitoringController],
  providers: [Alerter, Heartbeat, MetricsService, StatusService, Webhooks],
})
export class MonitoringModule implements NestModule {
  configure(consumer: MiddlewareConsumer): void {
    consumer.apply(RequestMetricsMiddleware).forRoutes('/');
  }
}
