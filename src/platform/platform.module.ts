import { type DynamicModule, Module } from '@nestjs/common';
import { APP_FILTER, APP_PIPE } from '@nestjs/core';
import { ScheduleModule } from '@nestjs/schedule';
import { CellEvents } from './cell-events.js';
import { AppConfig } from './config/app-config.js';
import { DatabaseModule } from './database/database.module.js';
import { EngineWorkers } from './engine-workers.js';
import { ErrorFilter } from './http/error.filter.js';
import { DtoValidationPipe } from './http/validation.js';
import { OperationsService } from './operations/operations.service.js';
import { JobHistoryStore } from './scheduling/job-history.store.js';
import { JobScheduler } from './scheduling/job-scheduler.js';

/** What every family builds on. */
@Module({})
export class PlatformModule {
  static forRoot(config: AppConfig): DynamicModule {
    const timers = config.role === 'server';
    const services = [CellEvents, EngineWorkers, JobScheduler, OperationsService];
    return {
      module: PlatformModule,
      global: true,
      imports: [
        DatabaseModule,
        ScheduleModule.forRoot({ cronJobs: timers, intervals: timers, timeouts: timers }),
      ],
      providers: [
        { provide: AppConfig, useValue: config },
        { provide: APP_FILTER, useValue: new ErrorFilter() },
        { provide: APP_PIPE, useClass: DtoValidationPipe },
        JobHistoryStore,
        ...services,
      ],
      exports: [AppConfig, DatabaseModule, ...services],
    };
  }
}
