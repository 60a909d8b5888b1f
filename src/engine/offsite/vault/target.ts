import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Address } from '../../base/address.js';
import { describeError, hasCode, toCodedError } from '../../base/errors.js';
import { parseDuration } from '../../policy/duration.js';
import { every, parseInterval } from '../../policy/interval.js';
import {
  assessVault,
  type Task,
  TASKS,
  type VaultFacts,
  vaultJobName,
  vaultLagSeconds,
  vaultWording,
  type Wording,
} from '../../policy/offsite-verdict.js';
import { type Assessment, combine, namingCellIn, type Reason } from '../../policy/reasons.js';
import { kindOfRecipient } from '../../policy/recipients.js';
import { retentionRules } from '../../policy/retention.js';
import { parseShortDuration } from '../../policy/setting-types.js';
import { settingsOf, TIMELINE_SETTINGS, type VaultSettings } from '../../policy/settings.js';
import { limitsOf } from '../../policy/timeline-retention.js';
import { isReadIn } from '../../policy/vault-amounts.js';
import { isOvertaken } from '../../policy/writer.js';
import { addressText } from '../destinations/address.js';
import { claimableVault } from '../take-over.js';
import { type Claimable, type OffsiteParts, type Schedule, Target } from '../target.js';
import { vaultError } from './errors.js';
import { VaultHandle } from './handle.js';
import { check, prune, push } from './operations.js';
import { MARKER } from './points.js';
import type { Pruned, PruneOrder } from './prune.js';
import { type OwnVault, Registry } from './registry.js';
import { TimelineFeed } from './timeline/sender.js';

/** Reading a folder costs no fee, so a small vault in one is read through at each check. */
const FOLDER_READING_BYTES = 64 * 1024 * 1024;
/** A disk that has to spin up answers within this time. */
const LOOK_WAIT_MS = 15_000;
const SLOW_SEND_MS = 30_000;
const [PROBE_INTERVAL, TIMELINE_INTERVAL, PRUNE_INTERVAL] = [
  every(300_000),
  every(3600_000),
  every(86_400_000),
];

export type PruneOptions = Pick<PruneOrder, 'dryRun' | 'remove' | 'trustUntil'> & {
  /** They are laid over the vault's settings. */
  rules?: Partial<VaultSettings>;
};

export interface VaultView {
  name: string;
  /** It is null, like `keyFingerprint`, if the vault is not set up rightly. */
  destination: string | null;
  /** It stands for the recipients. They are never shown, since whoever knows them can forge a point. */
  keyFingerprint: string | null;
  keyProved: boolean;
  appendOnly: boolean;
  enabled: boolean;
  pointCount: number;
  newestPoint: { id: string; createdAt: Date } | null;
  /** How much work the loss of this host would cost at most. It is null while the vault has nothing of the Cell. */
  lagSeconds: number | null;
  survivesDiskLoss: boolean;
  storedBytes: number | null;
  versioned: boolean | null;
  lastPush: { at: Date; uploadedBytes: number } | null;
  lastCheck: { at: Date; ok: boolean } | null;
  reasons: Reason[];
  advice: Reason[];
}

/** The vault of one name. A command may redefine it at any time, so each use opens a fresh handle. */
export class VaultTarget extends Target {
  readonly moments: TimelineFeed;
  protected readonly wording: Wording;
  private wantsPrune = false;
  private looking?: Promise<boolean>;

  readonly schedules: Record<Task, Schedule> = {
    push: {
      interval: () =>
        this.settings().enabled ? parseInterval(this.settings().interval) : undefined,
      hasWork: (failure) => !failure && !this.open().hasOwnCopy,
      // A push that failed is followed by a prune too, since the destination may be full.
      run: () =>
        push(this.open(), { allowEmptyDestination: false, requested: false }).finally(
          () => (this.wantsPrune = true),
        ),
    },
    prune: {
      interval: () => {
        const [{ enabled, timeline }, { vault, record }] = [this.settings(), this.open()];
        const hasWork = timeline || (enabled && Boolean(record.get('seen')?.pointCount));
        return hasWork && !vault.appendOnly ? PRUNE_INTERVAL : undefined;
      },
      hasWork: () => this.wantsPrune,
      run: async () => {
        this.wantsPrune = false;
        // Without the schedule, only the timeline is pruned.
        const rules = this.settings().enabled ? {} : { maxCount: 0, maxAgeDays: 0 };
        for (const warning of (await this.prune({ rules })).warnings) this.parts.log.warn(warning);
      },
    },
    check: {
      interval: () => {
        const { enabled, timeline, checkInterval } = this.settings();
        return (enabled || timeline) && this.open().record.hasCopies
          ? parseInterval(checkInterval)
          : undefined;
      },
      run: () => this.checkOnSchedule(),
    },
    probe: {
      interval: () => (this.open().record.hasCopies || this.awaited() ? PROBE_INTERVAL : undefined),
      hasWork: () => this.awaited() !== undefined,
      run: async () => {
        await this.probe();
        // A job that is put off is tried again within seconds, and writes nothing meanwhile.
        if (this.awaited()) throw vaultError('AWAY');
      },
    },
    timeline: {
      interval: () => TIMELINE_INTERVAL,
      hasWork: () => this.moments.hasWork(this.sendIntervalMs()),
      run: () => this.sendMoments(),
    },
  };

  constructor(
    parts: OffsiteParts,
    private readonly registry: Registry,
    readonly name: string,
  ) {
    super(parts);
    this.wording = vaultWording(name);
    this.moments = new TimelineFeed(parts.clock);
  }

  /** Throws if the vault is not set up rightly. */
  open(vault = this.registry.get(this.name)): VaultHandle {
    return new VaultHandle(this.parts, this, this.registry, vault);
  }

  settings(changes?: Partial<VaultSettings>): VaultSettings {
    return this.parts.settings.read(settingsOf(this.name), changes);
  }

  jobName(task: Task): string {
    return vaultJobName(task, this.name);
  }

  address(): Address | undefined {
    return this.definition()?.address;
  }

  applies(task: Task): boolean {
    const vault = this.definition();
    if (!vault || this.parts.writer.refusal(vault.location)) return false;
    if (this.awaySince() !== undefined) return task === 'probe';
    return task !== 'timeline' || (this.settings().timeline && !this.isKeptByRun());
  }

  /** The file whose appearance shows that a removable vault is back. It is undefined unless the vault is away. */
  awaited(): string | undefined {
    return this.awaySince() === undefined ? undefined : this.removableMarker();
  }

  /** A removable vault that is not there has not failed: the task is put off, and the absence is a fact. */
  override record<T>(task: Task, work: () => Promise<T>, counts?: (error: unknown) => boolean) {
    const attempt = async () => {
      try {
        const result = await work();
        await this.notePresence();
        return result;
      } catch (error) {
        if (toCodedError(error).isTransient || !(await this.findsAway())) throw error;
        throw vaultError('AWAY', describeError(error));
      }
    };
    return super.record(task, attempt, counts);
  }

  /** A task that only ran into the vault's absence repeats the probe's reason, which the verdict then gives once. */
  override failureReason(task: Task, message: string): Reason | undefined {
    const isRepeat = task !== 'timeline' && message === this.failure('probe')?.message;
    return super.failureReason(isRepeat ? 'probe' : task, message);
  }

  async prune({ rules, ...order }: PruneOptions): Promise<Pruned> {
    const [handle, settings] = [this.open(), this.settings(rules)];
    const { windowMs } = limitsOf(this.parts.settings.read(TIMELINE_SETTINGS));
    const timeline = { windowMs, hasEnded: !settings.timeline };
    const holds = await this.parts.snapshots.losses.holds();
    return prune(handle, { ...order, rules: { ...retentionRules(settings), holds }, timeline });
  }

  assess(now: number): Assessment {
    return assessVault(this.facts(), now);
  }

  view(): VaultView {
    const [facts, now] = [this.facts(), this.parts.clock.now()];
    const assessment = combine([
      { reasons: this.failureReasons(), advice: [] },
      assessVault(facts, now),
    ]);
    const { vault, record } = facts.misconfigured ? ({} as Partial<VaultHandle>) : this.open();
    const [newest, pushed, checked] = [
      record?.get('seen')?.newest,
      record?.get('pushed'),
      record?.get('checked'),
    ];
    return {
      name: this.name,
      destination: vault ? addressText(vault.address) : null,
      keyFingerprint: vault?.key.fingerprint ?? null,
      keyProved: facts.isKeyProved ?? false,
      appendOnly: vault?.appendOnly ?? false,
      enabled: facts.isScheduled ?? false,
      pointCount: facts.pointCount ?? 0,
      newestPoint: newest ? { id: newest.id, createdAt: new Date(newest.createdAt) } : null,
      lagSeconds: vaultLagSeconds(facts, now) ?? null,
      survivesDiskLoss: assessment.hasOffsiteCopy ?? false,
      storedBytes: record?.get('storage')?.sizeBytes ?? null,
      versioned: facts.keepsVersions ?? null,
      lastPush: pushed ? { at: new Date(pushed.at), uploadedBytes: pushed.uploadedBytes } : null,
      lastCheck: checked ? { at: new Date(checked.at), ok: checked.ok } : null,
      ...namingCellIn(assessment, this.parts.cell.root),
    };
  }

  /** A vault that is not set up rightly is not written, and gets its claim before its first write. */
  claimable(): Claimable[] {
    const vault = this.definition();
    if (!vault) return [];
    return [
      claimableVault(this.parts, vault, { name: this.name, keyFingerprint: vault.key.fingerprint }),
    ];
  }

  override stop(): Promise<void> {
    this.moments.stop();
    return super.stop();
  }

  protected async refresh(): Promise<void> {
    if (await this.findsAway()) return super.record('probe', () => Promise.resolve());
    const handle = this.open();
    await handle.reach(async (session) => {
      await handle.noteListing(session);
      await handle.noteProof(session);
    });
  }

  private async sendMoments(): Promise<void> {
    const handle = this.open();
    // A command beside `run --follow` learns of a lag only from the record.
    const noteLag = () => handle.record.set('unsentSince', this.moments.unsentSince(handle));
    const slow = setTimeout(() => void noteLag().catch(() => undefined), SLOW_SEND_MS);
    const send = () => this.moments.send(handle).finally(() => clearTimeout(slow));
    // A new chain may let an old one go.
    if (await this.record('timeline', send)) this.wantsPrune = true;
  }

  private async checkOnSchedule(): Promise<void> {
    const [handle, to] = [this.open(), this.parts.clock.now()];
    const periodMs = parseDuration(this.settings().readInterval)?.milliseconds;
    const from = handle.record.get('readUntil') ?? to;
    const atLeastBytes =
      periodMs && handle.vault.address.kind === 'folder' ? FOLDER_READING_BYTES : 0;
    const isDue = (id: string) => periodMs !== undefined && isReadIn({ from, to, periodMs }, id);
    await check(handle, { share: 0, atLeastBytes, isDue });
    await handle.record.set('readUntil', to);
  }

  /** It is undefined unless the vault is a removable folder. */
  private removableMarker(): string | undefined {
    const address = this.address();
    const isRemovable = address?.kind === 'folder' && this.settings().removable;
    return isRemovable ? join(address.path, MARKER) : undefined;
  }

  private awaySince(): number | undefined {
    return this.removableMarker() ? this.open().record.get('awaySince') : undefined;
  }

  /** A share that does not answer is away too. */
  private async findsAway(): Promise<boolean> {
    const marker = this.removableMarker();
    if (!marker) return false;
    // One look that hangs holds one thread, and a second would hold another.
    this.looking ??= stat(marker)
      .then(Boolean, () => false)
      .finally(() => (this.looking = undefined));
    const isThere = await Promise.race([this.looking, sleep(LOOK_WAIT_MS, false, { ref: false })]);
    if (isThere) await this.notePresence();
    else await this.open().record.set('awaySince', this.awaySince() ?? this.parts.clock.now());
    return !isThere;
  }

  /** It may be gone again soon, so a vault that has appeared is pushed to at once. */
  private async notePresence(): Promise<void> {
    if (this.awaySince() === undefined) return;
    await this.open().record.set('awaySince', undefined);
    await this.parts.jobs.hasten(this.jobName('push'), this.parts.clock.now());
  }

  /** Under `run` nothing records moments, so there are none to send. */
  private isKeptByRun(): boolean {
    return this.parts.keeper.current()?.kind === 'run';
  }

  private sendIntervalMs(): number {
    return parseShortDuration(this.settings().timelineInterval) ?? 0;
  }

  /** It is undefined once the vault is removed, or while it is not set up rightly. */
  private definition(): OwnVault | undefined {
    try {
      return this.registry.get(this.name);
    } catch (error) {
      if (hasCode(error, 'VAULT_NOT_FOUND', 'VAULT_MISCONFIGURED')) return undefined;
      throw error;
    }
  }

  private failureReasons(): Reason[] {
    return TASKS.flatMap((task) => {
      const failure = this.failure(task);
      return (failure && this.failureReason(task, failure.message)) ?? [];
    });
  }

  private facts(): VaultFacts {
    const { name, parts } = this;
    let handle: VaultHandle;
    try {
      handle = this.open();
    } catch (error) {
      return { name, misconfigured: describeError(error) };
    }
    const { vault, record, hasOwnCopy, isKeyProved } = handle;
    const [{ enabled, timeline, maxAway }, damage] = [this.settings(), record.get('damage')];
    const hasTimeline = parts.settings.read(TIMELINE_SETTINGS).enabled;
    return {
      ...record.get('seen'),
      name,
      address: vault.address,
      refusal: parts.writer.refusal(vault.location),
      isUnreachable: this.failure('probe') !== undefined,
      isFailing: this.failureReasons().length > 0,
      isScheduled: enabled,
      hasOwnCopy,
      getsMoments: hasTimeline && this.applies('timeline') && parts.keeper.current() !== undefined,
      removable: this.removableMarker()
        ? {
            awaySince: this.awaySince(),
            maxAwayMs: parseDuration(maxAway.toLowerCase())?.milliseconds ?? 0,
          }
        : undefined,
      lacksTimeline: timeline && !hasTimeline,
      unsentSince: this.moments.unsentSince(handle),
      sendIntervalMs: this.sendIntervalMs(),
      recipients: vault.key.recipients.map(kindOfRecipient),
      damage: record.hasFreshDamage ? damage?.message : undefined,
      missing: record.missingSequence?.toString(),
      isOvertaken: isOvertaken(
        record.get('seen')?.newest,
        record.get('lastSequence'),
        parts.writer.number,
      ),
      lostPointCount: damage?.lost.length,
      isKeyProved,
      destruction: record.get('destruction'),
      keepsVersions: record.get('storage')?.keepsVersions,
    };
  }
}
