import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '../base/clock.js';
import { describeError } from '../base/errors.js';
import type { Log } from '../base/log.js';
import { SingleFlight } from '../base/single-flight.js';
import { isCorruption } from '../base/sqlite/database-file.js';
import { ALERTS_TOLD, UNREADABLE } from '../policy/alerting.js';
import { namingCell } from '../policy/command-text.js';
import { type News, nextNews, type Picture, type Told, toldSchema } from '../policy/incidents.js';
import { Protection, type Status } from '../protection.js';
import { Scheduler } from '../scheduler.js';
import { Keeper } from '../store/keeper.js';
import { StateStore } from '../store/state-store.js';
import { AlertChannel, type AlertOptions, type Receiver } from './alert-channel.js';
import { type Alert, jobAlert, render, verdictAlert } from './alert.js';
import { Webhooks } from './webhooks.js';

const PAUSE_AFTER_FAILURE_MS = 60_000;
const RETRY_AFTER_SLEEP_MS = 5 * 60_000;
/** The verdict is read when anything was recorded, and otherwise this often, for what changes unrecorded. */
const LOOK_EVERY_MS = 10_000;

export interface AlerterParts {
  channel: AlertChannel;
  scheduler: Scheduler;
  protection: Protection;
  keeper: Keeper;
  state: StateStore;
  clock: Clock;
  log: Log;
}

/**
 * Tells the receiver of each incident and of its end, as `policy/incidents.ts` rules. What was
 * delivered is remembered across restarts; the rest is tried again.
 */
export class Alerter {
  private readonly webhooks: Webhooks;
  private readonly heartbeats = new Set<Promise<void>>();
  private readonly flight = new SingleFlight((error) => {
    const warning = `Alerts were put off: ${describeError(error)}`;
    if (warning !== this.lastWarning) this.parts.log.warn(warning);
    this.lastWarning = warning;
  });
  private lastWarning?: string;
  private told?: Told;
  private pausedUntil = 0;
  private isAddressRepaired = false;
  private isDamageTold = false;
  private looked?: { revision: string; at: number };
  private nextNewsAt = Infinity;
  /** Why the last alert did not arrive, if it did not. */
  failure?: string;

  constructor(
    private readonly config: AlertOptions,
    private readonly parts: AlerterParts,
  ) {
    this.webhooks = new Webhooks(parts.log);
  }

  get isBusy(): boolean {
    return this.flight.isRunning || this.heartbeats.size > 0;
  }

  /** When a keeper that sleeps must be back, to end an incident or to try an alert again. */
  nextDueAt(): number {
    return this.failure ? this.parts.clock.now() + RETRY_AFTER_SLEEP_MS : this.nextNewsAt;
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
    const sending = this.parts.protection
      .watch()
      .then(async ({ status }) => {
        if (status.verdict === 'protected') await this.webhooks.deliver('heartbeat', heartbeatUrl);
      })
      .catch((error: unknown) =>
        this.parts.log.warn(`No heartbeat was sent: ${describeError(error)}`),
      )
      .finally(() => this.heartbeats.delete(sending));
    this.heartbeats.add(sending);
    return sending;
  }

  async stop(): Promise<void> {
    this.webhooks.stop();
    await Promise.all([this.flight.stop(), ...this.heartbeats]);
  }

  private async reportChanges(): Promise<void> {
    const receiver = await this.parts.channel.receiver();
    try {
      await this.parts.channel.dropOutdatedFailure();
      if (receiver) await this.tell(receiver);
      else [this.nextNewsAt, this.failure] = [Infinity, undefined];
      if (!this.isAddressRepaired) await this.parts.channel.repair();
      this.isAddressRepaired = true;
    } catch (error) {
      if (receiver && isCorruption(error)) await this.tellOfDamage(receiver);
      throw error;
    }
  }

  private async tell(receiver: Receiver): Promise<void> {
    const { state, clock } = this.parts;
    if (!this.isWorthALook()) return;
    this.told ??= state.get(ALERTS_TOLD, toldSchema) ?? { incidents: {} };
    for (let isDone = false; !isDone;) {
      const before: Told = this.told;
      const { picture, error } = await this.picture();
      const { about, told, nextAt } = nextNews(before, picture, clock.now());
      this.nextNewsAt = nextAt;
      const alert = about && this.alertOf(about, picture, before, told);
      this.failure = alert && (await this.deliver(receiver, alert));
      // In memory first: on a full disk, the same alert would else go out each second.
      if (this.failure === undefined) this.told = told;
      if (alert && !this.webhooks.isStopping) await this.noteDelivery(receiver);
      if (this.failure !== undefined) return;
      if (!isDeepStrictEqual(told, state.get(ALERTS_TOLD, toldSchema)))
        await state.set(ALERTS_TOLD, told);
      isDone = !alert;
      if (isDone && error) throw error;
    }
  }

  private isWorthALook(): boolean {
    const { state, clock } = this.parts;
    const [revision, at, last] = [state.revision(), clock.elapsed(), this.looked];
    const isDue = !last || at - last.at >= LOOK_EVERY_MS || clock.now() >= this.nextNewsAt;
    if (!isDue && revision === last.revision) return false;
    this.looked = { revision, at };
    return true;
  }

  /** The jobs are those that the verdict rests on, or else one failure could look like two incidents. */
  private async picture(): Promise<{ picture: Picture & { status?: Status }; error?: Error }> {
    const { protection, scheduler, keeper } = this.parts;
    let error: Error | undefined;
    const seen = await protection.watch().catch((thrown: unknown) => {
      error = thrown as Error;
      return { jobs: scheduler.statuses() };
    });
    const {
      kind,
      startedAt,
      wokeAt = kind === 'follow' ? startedAt : undefined,
    } = keeper.current() ?? {};
    return { picture: { ...seen, wokeAt }, error };
  }

  private alertOf(
    about: NonNullable<News['about']>,
    { jobs, status }: Picture & { status?: Status },
    before: Told,
    { verdict }: Told,
  ): Alert | undefined {
    const [{ cellId }, previousVerdict] = [this.config, before.verdict ?? null];
    if (about === 'verdict') return status && verdictAlert(cellId, status, previousVerdict);
    const job = jobs.find(({ name }) => name === about.job) ?? { name: about.job };
    const judged = status && verdict && { verdict, previousVerdict, reasons: status.reasons };
    return jobAlert(cellId, job, judged);
  }

  private async noteDelivery(receiver: Receiver): Promise<void> {
    await this.parts.channel.noteDelivery(receiver, this.failure).catch((error: unknown) => {
      this.pause();
      throw error;
    });
  }

  /** Damage that appears while the server runs leaves no status to report from. */
  private async tellOfDamage(receiver: Receiver): Promise<void> {
    if (this.isDamageTold) return;
    const status = { verdict: 'at_risk' as const, reasons: [UNREADABLE], lastSuccess: null };
    const alert = verdictAlert(this.config.cellId, status, this.told?.verdict ?? null);
    this.isDamageTold = (await this.deliver(receiver, alert)) === undefined;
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
