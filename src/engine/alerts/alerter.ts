import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { describeError } from '../base/errors.js';
import { isCorruption } from '../base/sqlite/database-file.js';
import { ALERTS_TOLD, codesToRemember, isNews, UNREADABLE } from '../policy/alerting.js';
import { namingCell } from '../policy/command-text.js';
import { isTroubled } from '../policy/jobs.js';
import { VERDICTS } from '../policy/verdict.js';
import { Protection } from '../protection.js';
import { Scheduler } from '../scheduler.js';
import { StateStore } from '../store/state-store.js';
import type { Log } from '../base/log.js';
import { SingleFlight } from '../base/single-flight.js';
import { AlertChannel, type AlertOptions, type Receiver } from './alert-channel.js';
import { type Alert, jobAlert, render, verdictAlert } from './alert.js';
import { Webhooks } from './webhooks.js';

const PAUSE_AFTER_FAILURE_MS = 60_000;

const toldSchema = z.object({
  troubledJobs: z.array(z.string()),
  verdict: z.enum(VERDICTS).optional(),
  reasons: z.array(z.string()).optional(),
});
type Told = z.infer<typeof toldSchema>;

/** A change that the receiver has yet to learn of, and what it knows once it has. */
interface News {
  alert?: Alert;
  told: Told;
}

/**
 * Keeps the receiver's picture equal to the Cell's state: one alert when a job gets into trouble,
 * one when it is out, and one for each change of the verdict or further reason. What was delivered is remembered
 * across restarts; the rest is tried again.
 */
export class Alerter {
  private readonly webhooks: Webhooks;
  private readonly heartbeats = new Set<Promise<void>>();
  private readonly flight = new SingleFlight((error) => {
    const warning = `Alerts were put off: ${describeError(error)}`;
    if (warning !== this.lastWarning) this.log.warn(warning);
    this.lastWarning = warning;
  });
  private lastWarning?: string;
  private told?: Told;
  private pausedUntil = 0;
  private isAddressRepaired = false;
  private isDamageTold = false;

  constructor(
    private readonly config: AlertOptions,
    private readonly channel: AlertChannel,
    private readonly scheduler: Scheduler,
    private readonly protection: Protection,
    private readonly state: StateStore,
    private readonly log: Log,
  ) {
    this.webhooks = new Webhooks(log);
  }

  /** Sends what is news. It resolves when that is done, and never rejects. */
  async tick(): Promise<void> {
    if (performance.now() >= this.pausedUntil) await this.flight.start(() => this.reportChanges());
  }

  /**
   * Calls the dead man's switch, whose silence covers what an alert cannot: a dead host. It does so
   * only while the Cell is protected, since one job's success must not vouch for another that fails.
   */
  sendHeartbeat(): Promise<void> {
    const { heartbeatUrl } = this.config.alerts;
    if (!heartbeatUrl) return Promise.resolve();
    const sending = this.protection
      .status()
      .then(async ({ verdict }) => {
        if (verdict === 'protected') await this.webhooks.deliver('heartbeat', heartbeatUrl);
      })
      .catch((error: unknown) => this.log.warn(`No heartbeat was sent: ${describeError(error)}`))
      .finally(() => this.heartbeats.delete(sending));
    this.heartbeats.add(sending);
    return sending;
  }

  async stop(): Promise<void> {
    this.webhooks.stop();
    await Promise.all([this.flight.stop(), ...this.heartbeats]);
  }

  private async reportChanges(): Promise<void> {
    const receiver = await this.channel.receiver();
    try {
      await this.channel.dropOutdatedFailure();
      if (receiver) await this.tell(receiver);
      if (!this.isAddressRepaired) await this.channel.repair();
      this.isAddressRepaired = true;
    } catch (error) {
      if (receiver && isCorruption(error)) await this.tellOfDamage(receiver);
      throw error;
    }
  }

  private async tell(receiver: Receiver): Promise<void> {
    this.told ??= this.state.get(ALERTS_TOLD, toldSchema) ?? { troubledJobs: [] };
    for await (const { alert, told } of this.news(this.told)) {
      const failure = alert && (await this.deliver(receiver, alert));
      // In memory first: on a full disk, the same alert would else go out each second.
      if (failure === undefined) this.told = told;
      if (alert && !this.webhooks.isStopping) {
        await this.channel.noteDelivery(receiver, failure).catch((error: unknown) => {
          this.pause();
          throw error;
        });
      }
      if (failure !== undefined) return;
      await this.state.set(ALERTS_TOLD, told);
    }
  }

  /** Damage that appears while the server runs leaves no status to report from. */
  private async tellOfDamage(receiver: Receiver): Promise<void> {
    if (this.isDamageTold) return;
    const status = { verdict: 'at_risk' as const, reasons: [UNREADABLE], lastSuccess: null };
    const alert = verdictAlert(this.config.cellId, status, this.told?.verdict ?? null);
    this.isDamageTold = (await this.deliver(receiver, alert)) === undefined;
  }

  /** Jobs come first, since their state can be read even when the verdict cannot. */
  private async *news(told: Told): AsyncGenerator<News> {
    const { cellId } = this.config;
    const troubled = new Set(told.troubledJobs);
    for (const job of this.scheduler.statuses()) {
      if (!job.watched || isTroubled(job) === troubled.has(job.name)) continue;
      if (!troubled.delete(job.name)) troubled.add(job.name);
      yield { alert: jobAlert(cellId, job), told: { ...told, troubledJobs: [...troubled] } };
    }
    const status = await this.protection.status();
    const verdict = { verdict: status.verdict, reasons: codesToRemember(status.reasons) };
    const next = { troubledJobs: [...troubled], ...verdict };
    if (isNews(told, status))
      yield { alert: verdictAlert(cellId, status, told.verdict ?? null), told: next };
    else if (!isDeepStrictEqual(next, told)) yield { told: next };
  }

  /** Resolves with why it did not arrive, if it did not. */
  private async deliver({ url, format }: Receiver, alert: Alert): Promise<string | undefined> {
    const text = namingCell(alert.text, this.config.cell.root);
    const failure = await this.webhooks.deliver(
      'alert',
      url,
      render({ ...alert, text }, format, url),
    );
    if (failure !== undefined) this.pause();
    return failure;
  }

  private pause(): void {
    this.pausedUntil = performance.now() + PAUSE_AFTER_FAILURE_MS;
  }
}
