import { Injectable, type OnModuleInit } from '@nestjs/common';
import { filter, mergeMap } from 'rxjs';
import { AppConfig } from '../../platform/config/app-config.js';
import { isTroubled, JobScheduler } from '../../platform/scheduling/job-scheduler.js';
import { Webhooks } from './webhooks.js';

/** Tells a dead man's switch of each scheduled success. Its silence covers what an alert cannot: a dead server. */
@Injectable()
export class Heartbeat implements OnModuleInit {
  constructor(
    private readonly config: AppConfig,
    private readonly scheduler: JobScheduler,
    private readonly webhooks: Webhooks,
  ) {}

  onModuleInit(): void {
    const { heartbeatUrl } = this.config.alerts;
    if (!heartbeatUrl) return;
    this.scheduler.outcomes$
      .pipe(
        filter(({ job, error }) => job.watched && !error),
        mergeMap(() => this.beatIfAllIsWell(heartbeatUrl)),
      )
      .subscribe();
  }

  /** One job's success must not vouch for another that is failing. */
  private async beatIfAllIsWell(heartbeatUrl: string): Promise<void> {
    const jobs = await this.scheduler.statuses();
    if (!jobs.some((job) => job.watched && isTroubled(job)))
      await this.webhooks.deliver('heartbeat', heartbeatUrl);
  }
}
