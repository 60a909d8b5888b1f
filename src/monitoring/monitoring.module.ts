import { type MiddlewareConsumer, Module, type NestModule } from '@nestjs/common';
import { APP_INTERCEPTOR } from '@nestjs/core';
import { AlertsController } from './alerts.controller.js';
import { CorruptionInterceptor } from './corruption.interceptor.js';
import { MetricsService, RequestMetricsMiddleware } from './metrics/metrics.service.js';
import { MonitoringController } from './monitoring.controller.js';

@Module({
  controllers: [AlertsController, MonitoringController],
  providers: [{ provide: APP_INTERCEPTOR, useClass: CorruptionInterceptor }, MetricsService],
})
export class MonitoringModule implements NestModule {
  configure(consumer: MiddlewareConsumer): void {
    consumer.apply(RequestMetricsMiddleware).forRoutes('/');
  }
}
