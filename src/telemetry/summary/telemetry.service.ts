import { Injectable } from '@nestjs/common';
import { AppConfig } from '../../platform/config/app-config.js';
import { SettingsStore } from '../../platform/database/settings.store.js';
import { ActivityService } from './activity.service.js';
import { BUDGET_SETTINGS, budgetOf } from './budget.js';
import { describeHost } from './host.js';
import { RuntimeService } from './runtime.service.js';
import type { TelemetryDto } from './telemetry.dto.js';

@Injectable()
export class TelemetryService {
  constructor(
    private readonly config: AppConfig,
    private readonly settings: SettingsStore,
    private readonly activity: ActivityService,
    private readonly runtime: RuntimeService,
  ) {}

  async summary(): Promise<TelemetryDto> {
    const now = new Date();
    return {
      ...(await this.activity.figures(now)),
      ...budgetOf(await this.settings.read(BUDGET_SETTINGS)),
      ...(await this.runtime.describe()),
      trends: await this.activity.trends(now),
      host: await describeHost(this.config.telemetry.launchDirectory),
    };
  }
}
