import { setTimeout as sleep } from 'node:timers/promises';
import type { CellLayout } from './base/cell-layout.js';
import type { Clock } from './base/clock.js';
import { describeError } from './base/errors.js';
import { diskSpace } from './base/io/free-space.js';
import { Bundles, type OffsiteStatus } from './offsite/bundle/bundles.js';
import { goodBackups, isGood, newestGood } from './policy/copies.js';
import { parseInterval } from './policy/interval.js';
import { isStale, type JobStatus, type KeeperKind, lastErrorOf } from './policy/jobs.js';
import { type Assessment, namingCellIn } from './policy/reasons.js';
import { BACKUP_SETTINGS } from './policy/settings.js';
import { BACKUP_JOB, judge, type Judgement } from './policy/verdict.js';
import type { Scheduler } from './scheduler.js';
import type { Catalogue } from './snapshots/catalogue/catalogue.js';
import { type Entry, isDamaged, toCopy } from './snapshots/catalogue/entry.js';
import { assessUncovered, Coverage } from './snapshots/coverage.js';
import type { Uncovered } from './snapshots/inspect/uncovered.js';
import type { Snapshots } from './snapshots/snapshots.js';
import type { JobHistories } from './store/job-histories.js';
import { Keeper } from './store/keeper.js';
import type { Settings } from './store/settings.js';

/** How long the status waits for the check of a Cell's first snapshot, before it says that there is none. */
const FIRST_CHECK_WAIT_MS = 5_000;

type LastError = ReturnType<typeof lastErrorOf>;

export interface Status extends Judgement {
  cellId: string;
  dataDir: string;
  keptBy: KeeperKind | null;
  lastSuccess: { id: string; at: Date; ageSeconds: number } | null;
  nextRunAt: Date | null;
  lastError: LastError;
  lastVerification: { snapshotId: string; at: Date; ok: boolean } | null;
  offsite: OffsiteStatus;
  uncovered: Uncovered[];
  disk: { freeBytes: number; totalBytes: number };
  dataOperationsAllowed: boolean;
}

/** A further means of protection. It answers quickly, from what it has recorded. */
export interface Safeguard {
  assess(now: number, isWatch: boolean): Assessment | Promise<Assessment>;
}

export interface ProtectionParts {
  cell: CellLayout;
  cellId: string;
  clock: Clock;
  settings: Settings;
  jobs: JobHistories;
  scheduler: Scheduler;
  keeper: Keeper;
  catalogue: Catalogue;
  snapshots: Snapshots;
  coverage: Coverage;
  bundles: Pick<Bundles, 'summary'>;
  safeguards: Safeguard[];
  assertDatabaseInPlace?: () => void;
  dataOperationsAllowed: boolean;
}

/** Gathers the facts that the verdict rests on. */
export class Protection {
  constructor(private readonly parts: ProtectionParts) {}

  async status(): Promise<Status> {
    return (await this.look(false)).status;
  }

  /** The status and the jobs behind it, for the alerts. A recent probe of the destinations will do for them. */
  watch(): Promise<{ status: Status; jobs: JobStatus[] }> {
    return this.look(true);
  }

  private async look(isWatch: boolean) {
    const { cell, settings, scheduler, safeguards, bundles, coverage, dataOperationsAllowed } =
      this.parts;
    const entries = await this.entriesAfterFirstCheck();
    const now = this.parts.clock.now();
    // These come before the jobs, since a safeguard may probe its folder and so change an outcome.
    const assessments = await Promise.all(
      safeguards.map(async (other) => other.assess(now, isWatch)),
    );
    const jobs = scheduler.statuses();
    const backupJob = jobs.find(({ name }) => name === BACKUP_JOB);
    const snapshots = entries.map(toCopy);
    const newest = newestGood(snapshots)?.entry;
    const keeper = this.parts.keeper.current()?.kind;
    const facts = {
      keptBy: keeper ?? null,
      lastSuccess: newest ? lastSuccess(newest, now) : null,
      nextRunAt: backupJob?.nextRunAt ?? null,
      lastError: lastErrorOf(backupJob),
      lastVerification: lastVerification(entries),
      offsite: await bundles.summary(jobs),
      uncovered: await coverage.uncovered(),
      disk: await diskSpace(cell.snapshots).catch(() => diskSpace(cell.root)),
      dataOperationsAllowed,
    };
    const situation = {
      snapshots,
      newest: newest?.contents,
      damage: entries.find(isDamaged)?.seen?.problems[0],
      stale: newest && this.isStale(newest, now),
      databaseFault: this.databaseFault(),
      keeper,
      scheduled: settings.read(BACKUP_SETTINGS).enabled,
      jobs,
      // A restore needs room beside the Cell, and `snapshots/` may be on another disk.
      freeBytes: Math.min(facts.disk.freeBytes, (await diskSpace(cell.root)).freeBytes),
      others: [...assessments, assessUncovered(facts.uncovered)],
    };
    const judgement = judge(situation, now);
    const names = { cellId: this.parts.cellId, dataDir: cell.root };
    const status = { ...judgement, ...namingCellIn(judgement, cell.root), ...facts, ...names };
    return { status, jobs };
  }

  /** The snapshots in numbers, as the last status saw them. */
  totals() {
    const { table } = this.parts.catalogue;
    const copies = table.all().map(toCopy);
    return {
      newest: newestGood(copies)?.entry.contents,
      good: copies.filter((copy) => isGood(copy) && copy.purpose !== 'foreign').length,
      damaged: copies.filter(({ condition }) => condition === 'damaged').length,
      totalBytes: table.totalBytes(),
    };
  }

  private async entriesAfterFirstCheck(): Promise<Entry[]> {
    const { catalogue, snapshots } = this.parts;
    const entries = await catalogue.entries('newest');
    const backups = goodBackups(entries.map(toCopy));
    if (!backups[0] || backups.some(({ condition }) => condition === 'checked')) return entries;
    // The job that checks new snapshots reports a check that cannot be made.
    const check = snapshots.checks.checkInBackground(backups[0].id).catch(() => undefined);
    await Promise.race([check, sleep(FIRST_CHECK_WAIT_MS, undefined, { ref: false })]);
    return catalogue.entries('newest');
  }

  private isStale({ createdAt }: Entry, now: number): boolean {
    const history = this.parts.jobs.get(BACKUP_JOB);
    const interval = parseInterval(history.interval ?? '');
    return interval !== undefined && isStale(interval, history, createdAt, now);
  }

  private databaseFault(): string | undefined {
    try {
      this.parts.assertDatabaseInPlace?.();
      return undefined;
    } catch (error) {
      return describeError(error);
    }
  }
}

function lastSuccess({ id, createdAt }: Entry, now: number): Status['lastSuccess'] {
  return {
    id,
    at: new Date(createdAt),
    ageSeconds: Math.max(Math.floor((now - createdAt) / 1000), 0),
  };
}

function lastVerification(entries: Entry[]): Status['lastVerification'] {
  const verifiedAt = (entry?: Entry) => entry?.seen?.state.verification?.at ?? '';
  const last = entries.reduce<Entry | undefined>(
    (found, entry) => (verifiedAt(entry) > verifiedAt(found) ? entry : found),
    undefined,
  );
  return last
    ? { snapshotId: last.id, at: new Date(verifiedAt(last)), ok: !isDamaged(last) }
    : null;
}
