import type { CellLayout } from '../cell-layout.js';
import { ReceiptStore } from '../offsite/bundle/receipt-store.js';
import { explainReason } from '../offsite/bundle/recovery-errors.js';
import type { JobStatus } from '../policy/job-timing.js';
import { type Assessment, toReasons } from '../policy/reasons.js';
import type { OffsiteStatus } from './protection.js';

/** The off-site state as the Cell's receipts tell it. */
export class TemporaryOffsite {
  constructor(
    private readonly cell: CellLayout,
    private readonly recovery: { destination?: string; keyFile?: string },
  ) {}

  async status(jobs: JobStatus[]): Promise<OffsiteStatus> {
    const receipts = await new ReceiptStore(this.cell).readable();
    const [bundle, drill] = ['bundle', 'bundle-drill'].map((job) =>
      jobs.find(({ name }) => name === job),
    );
    const [creates = [], drills = []] = ['create', 'drill'].map((wanted) =>
      receipts.filter(({ operation }) => operation === wanted),
    );
    const [lastBundleAt = null, lastDrillAt = null] = [creates, drills].map((some) => {
      const success = some.find(({ status }) => status !== 'failed');
      return success && new Date(success.completedAt);
    });
    const failure = [creates[0], drills[0]].find((receipt) => receipt?.status === 'failed');
    const failed = failure && {
      at: new Date(failure.completedAt),
      message: explainReason(failure.reasonCode),
    };
    return {
      configured: this.recovery.destination !== undefined && this.recovery.keyFile !== undefined,
      lastBundleAt,
      lastDrillAt,
      scheduled: bundle?.enabled ?? false,
      nextRunAt: bundle?.nextRunAt ?? null,
      lastError: bundle?.lastError ?? drill?.lastError ?? failed ?? null,
    };
  }

  async assess(_now: number, jobs: JobStatus[]): Promise<Assessment> {
    const { lastError, lastBundleAt, scheduled } = await this.status(jobs);
    return {
      reasons: toReasons({
        OFFSITE_FAILED: lastError && `Off-site recovery failed: ${lastError.message}`,
      }),
      advice: toReasons({
        OFFSITE_UNSCHEDULED:
          lastBundleAt && !scheduled && 'Recovery bundles are not made on a schedule.',
      }),
      hasOffsiteCopy: lastBundleAt !== null,
      explainedJobs: ['bundle', 'bundle-drill'],
    };
  }
}
