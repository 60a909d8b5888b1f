import { join } from 'node:path';
import {
  type BeforeApplicationShutdown,
  Injectable,
  Logger,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { z } from 'zod';
import { describeError } from '../../engine/errors.js';
import { writeJsonDurably } from '../../engine/io/durable.js';
import { readJsonIfValid } from '../../engine/io/json-file.js';
import { isTroubled, type JobStatus } from '../../engine/policy/job-timing.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { JobScheduler } from '../../platform/scheduling/job-scheduler.js';
import { SingleFlight } from '../../platform/scheduling/single-flight.js';
import { Webhooks } from './webhooks.js';

const PAUSE_AFTER_FAILURE_MS = 60_000;

/**
 * Keeps the receiver's picture equal to the jobs' state: one alert when a job gets into trouble and
 * one when it is out. What was delivered is remembered across restarts; the rest is tried again.
 */
@Injectable()
export class Alerter implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly logger = new Logger(Alerter.name);
  private readonly flight = new SingleFlight((error) =>
    this.logger.warn(`Alerts were put off: ${describeError(error)}`),
  );
  private readonly file: string;
  private firing?: Set<string>;
  private pausedUntil = 0;

  constructor(
    private readonly config: AppConfig,
    private readonly scheduler: JobScheduler,
    private readonly webhooks: Webhooks,
  ) {
    this.file = join(config.cell.state, 'alerts.json');
  }

  /** Before the first tick makes up for a run that was missed while the server was down. */
  onApplicationBootstrap(): void {
    if (this.config.role === 'server') this.tick();
  }

  @Interval(1000)
  tick(): void {
    const { alertUrl } = this.config.alerts;
    if (alertUrl && performance.now() >= this.pausedUntil)
      this.flight.start(() => this.reportChanges(alertUrl));
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.flight.stop();
  }

  private async reportChanges(alertUrl: string): Promise<void> {
    const firing = (this.firing ??= new Set(await readJsonIfValid(this.file, z.array(z.string()))));
    for (const job of (await this.scheduler.statuses()).filter(({ watched }) => watched)) {
      if (isTroubled(job) === firing.has(job.name)) continue;
      if (
        !(await this.webhooks.deliver('alert', alertUrl, describeAlert(job, this.config.cellId)))
      ) {
        this.pausedUntil = performance.now() + PAUSE_AFTER_FAILURE_MS;
        return;
      }
      if (!firing.delete(job.name)) firing.add(job.name);
      await writeJsonDurably(this.file, [...firing]);
    }
  }
}

function describeAlert(
  { name, enabled, lastError, overdue, lastSuccessAt }: JobStatus,
  cellId: string,
) {
  const cleared = enabled ? 'works again' : 'was switched off';
  const [event, news] = lastError
    ? ['failed', `failed: ${lastError.message}`]
    : overdue
      ? ['overdue', 'is overdue']
      : ['resolved', cleared];
  return {
    event,
    job: name,
    cellId,
    at: new Date(),
    lastSuccessAt,
    error: lastError?.message ?? null,
    // The field that chat webhooks show.
    text: `relay-ops (${cellId}): the scheduled ${name} ${news}`,
  };
}
