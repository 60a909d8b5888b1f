import { join } from 'node:path';
import {
  type BeforeApplicationShutdown,
  Injectable,
  Logger,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { z } from 'zod';
import { StateStore } from '../../engine/catalogue/state-store.js';
import { describeError } from '../../engine/errors.js';
import { readJsonIfValid } from '../../engine/io/json-file.js';
import { isTroubled } from '../../engine/policy/job-timing.js';
import { VERDICTS } from '../../engine/policy/verdict.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { JobScheduler } from '../../platform/scheduling/job-scheduler.js';
import { SingleFlight } from '../../platform/scheduling/single-flight.js';
import { StatusService } from '../status/status.service.js';
import { AlertChannel, type Receiver } from './alert-channel.js';
import { type Alert, jobAlert, verdictAlert } from './alert.js';
import { render } from './formats.js';
import { Webhooks } from './webhooks.js';

const PAUSE_AFTER_FAILURE_MS = 60_000;

const TOLD_KEY = 'alerts.told';
const toldSchema = z.object({
  troubledJobs: z.array(z.string()),
  verdict: z.enum(VERDICTS).optional(),
});
type Told = z.infer<typeof toldSchema>;

/** A change that the receiver has yet to learn of, and what it knows once it has. */
interface News {
  alert?: Alert;
  told: Told;
}

/**
 * Keeps the receiver's picture equal to the Cell's state: one alert when a job gets into trouble,
 * one when it is out, and one for each change of the verdict. What was delivered is remembered
 * across restarts; the rest is tried again.
 */
@Injectable()
export class Alerter implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly logger = new Logger(Alerter.name);
  private readonly flight = new SingleFlight((error) => {
    const warning = `Alerts were put off: ${describeError(error)}`;
    if (warning !== this.lastWarning) this.logger.warn(warning);
    this.lastWarning = warning;
  });
  private lastWarning?: string;
  private told?: Told;
  private pausedUntil = 0;

  constructor(
    private readonly config: AppConfig,
    private readonly channel: AlertChannel,
    private readonly scheduler: JobScheduler,
    private readonly statuses: StatusService,
    private readonly state: StateStore,
    private readonly webhooks: Webhooks,
  ) {}

  /** Before the first tick makes up for a run that was missed while the server was down. */
  onApplicationBootstrap(): void {
    if (this.config.role === 'server') this.tick();
  }

  @Interval(1000)
  tick(): void {
    if (performance.now() >= this.pausedUntil) this.flight.start(() => this.reportChanges());
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.flight.stop();
  }

  private async reportChanges(): Promise<void> {
    const receiver = this.channel.receiver();
    if (!receiver) return;
    this.told ??= await this.recall();
    for await (const { alert, told } of this.news(this.told)) {
      if (alert && !(await this.deliver(receiver, alert))) {
        this.pausedUntil = performance.now() + PAUSE_AFTER_FAILURE_MS;
        return;
      }
      // In memory first: on a full disk, the same alert would else go out each second.
      this.told = told;
      await this.state.set(TOLD_KEY, told);
    }
  }

  /** Jobs come first, since their state can be read even when the verdict cannot. */
  private async *news(told: Told): AsyncGenerator<News> {
    const { cellId } = this.config;
    const troubled = new Set(told.troubledJobs);
    for (const job of await this.scheduler.statuses()) {
      if (!job.watched || isTroubled(job) === troubled.has(job.name)) continue;
      if (!troubled.delete(job.name)) troubled.add(job.name);
      yield { alert: jobAlert(cellId, job), told: { ...told, troubledJobs: [...troubled] } };
    }
    const status = await this.statuses.status();
    if (status.verdict === told.verdict) return;
    yield {
      alert: told.verdict && verdictAlert(cellId, status, told.verdict),
      told: { troubledJobs: [...troubled], verdict: status.verdict },
    };
  }

  private deliver({ url, format }: Receiver, alert: Alert): Promise<boolean> {
    return this.webhooks.deliver('alert', url, render(alert, format));
  }

  /** Release 0.1.0 kept the troubled jobs in a file. */
  private async recall(): Promise<Told> {
    const file = join(this.config.cell.state, 'alerts.json');
    return (
      this.state.get(TOLD_KEY, toldSchema) ?? {
        troubledJobs: (await readJsonIfValid(file, toldSchema.shape.troubledJobs)) ?? [],
      }
    );
  }
}
