import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '../base/clock.js';
import { CodedError } from '../base/errors.js';
import { every } from '../policy/interval.js';
import { type Job, ON_DEMAND, SCHEDULED } from '../policy/jobs.js';
import { type Task, TASKS } from '../policy/offsite-verdict.js';
import { type Assessment, combine } from '../policy/reasons.js';
import { Bundles } from './bundle/bundles.js';
import type { BundleSetup } from './bundle/setup.js';
import { TakeOver } from './take-over.js';
import { type OffsiteParts, Target } from './target.js';
import type { VaultVariables } from './vault/registry.js';
import { Vaults } from './vault/vaults.js';

/** How long the status waits for the probe of a folder, before it answers from the last one. */
const FOLDER_WAIT_MS = 1_000;
/** A status that nobody has asked for probes the folders no more often than this. */
const WATCH_EVERY_MS = 60_000;

const KIND_OF_JOB: Record<Task, typeof SCHEDULED & Pick<Job, 'makesCopies'>> = {
  push: { ...SCHEDULED, makesCopies: true },
  check: SCHEDULED,
  prune: ON_DEMAND,
  probe: ON_DEMAND,
  timeline: ON_DEMAND,
};

/** All of the Cell's off-site targets: its folder of bundles, and its vaults. */
export class Offsite {
  readonly bundles: Bundles;
  readonly vaults: Vaults;
  readonly takeOver: TakeOver;
  private readonly stopping = new AbortController();
  private readonly clock: Clock;
  private probedAt = -Infinity;

  constructor(
    cellParts: Omit<OffsiteParts, 'stopping'>,
    setup: { recovery: BundleSetup; vault: VaultVariables },
  ) {
    const parts = { ...cellParts, stopping: this.stopping.signal };
    this.clock = parts.clock;
    this.bundles = new Bundles(parts, setup.recovery);
    this.vaults = new Vaults(parts, setup.vault);
    this.takeOver = new TakeOver(parts, () =>
      [...this.vaults.targets(), this.bundles].flatMap((target) => target.claimable()),
    );
  }

  /** A vault that was removed keeps its jobs, switched off, so that their alerts are resolved. */
  jobs(): Job[] {
    const { takeOver } = this;
    const separate: Job = {
      ...ON_DEMAND,
      name: 'copy-paths',
      interval: () => (takeOver.hasOriginalsPaths ? every(60_000) : undefined),
      hasWork: (failure) => !failure,
      run: () => takeOver.separateFromOriginal(),
    };
    return [separate, ...[this.bundles, ...this.vaults.targetsSinceStart()].flatMap(jobsOf)];
  }

  /** A folder is probed now, since that is cheap. A bucket is judged by its last probe. */
  async assess(now: number, isWatch = false): Promise<Assessment> {
    const targets: Target[] = [this.bundles, ...this.vaults.targets()];
    if (!isWatch || this.clock.elapsed() - this.probedAt >= WATCH_EVERY_MS) {
      this.probedAt = this.clock.elapsed();
      const folders = targets.filter((target) => target.address()?.kind === 'folder');
      const probes = Promise.allSettled(folders.map((target) => target.probe()));
      await Promise.race([probes, sleep(FOLDER_WAIT_MS, undefined, { ref: false })]);
    }
    return combine(await Promise.all(targets.map(async (target) => target.assess(now))));
  }

  async stop(): Promise<void> {
    this.stopping.abort(
      new CodedError('unavailable', 'STOPPING', 'The server is stopping.', { isTransient: true }),
    );
    await Promise.all(
      [this.bundles, ...this.vaults.targetsSinceStart()].map((target) => target.stop()),
    );
  }
}

function jobsOf(target: Target): Job[] {
  return TASKS.flatMap((task) => {
    const schedule = target.schedules[task];
    if (!schedule) return [];
    return {
      ...KIND_OF_JOB[task],
      ...schedule,
      name: target.jobName(task),
      watched: target.isWatched(task),
      interval: () => (target.applies(task) ? schedule.interval() : undefined),
      failureReason: (message: string) => target.failureReason(task, message),
    };
  });
}
