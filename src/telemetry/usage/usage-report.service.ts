import { Injectable } from '@nestjs/common';
import { DataSource, In } from 'typeorm';
import { AppConfig } from '../../platform/config/app-config.js';
import { UsageEntry } from '../../platform/database/entities/usage-entry.entity.js';
import { EngineWorkers } from '../../platform/engine-workers.js';
import type { LazyPage } from '../../platform/http/stream-page.js';
import { boundsOf } from '../time-range.dto.js';
import type * as Queries from './usage-queries.js';
import type { UsageFilter, UsageListQuery, UsageTotalsDto } from './usage-report.dto.js';

@Injectable()
export class UsageReportService {
  constructor(
    private readonly config: AppConfig,
    private readonly workers: EngineWorkers,
    private readonly database: DataSource,
  ) {}

  async list({ since, until, ...query }: UsageListQuery): Promise<LazyPage<UsageEntry>> {
    const selection = { ...query, ...boundsOf({ since, until }) };
    return {
      ...(await this.run('listIds', this.config.cell, selection)),
      load: (ids) => this.database.manager.findBy(UsageEntry, { id: In(ids) }),
    };
  }

  totals({ since, until, ...filter }: UsageFilter): Promise<UsageTotalsDto> {
    return this.run('sumUp', this.config.cell, { ...filter, ...boundsOf({ since, until }) });
  }

  private get run() {
    return this.workers.tasks<typeof Queries>('telemetry/usage/usage-queries.js');
  }
}
