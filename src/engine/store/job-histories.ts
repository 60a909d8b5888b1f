import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { describeError } from '../base/errors.js';
import type { Log } from '../base/log.js';
import { type JobHistory, jobHistorySchema } from '../policy/jobs.js';
import type { StateStore } from './state-store.js';

export const JOB_PREFIX = 'job.';
const HASTENED_PREFIX = 'hastened.';

/** When each job was switched on, and when it last succeeded on its schedule. */
export class JobHistories {
  /** On a full disk the jobs still keep to their intervals. */
  private readonly unsaved = new Map<string, JobHistory>();

  constructor(
    private readonly state: StateStore,
    private readonly log: Log,
  ) {}

  names(): string[] {
    return this.state.keys(JOB_PREFIX).map((key) => key.slice(JOB_PREFIX.length));
  }

  /** Without a readable history a job runs once early, which does no harm. */
  get(job: string): JobHistory {
    try {
      return this.unsaved.get(job) ?? this.state.get(JOB_PREFIX + job, jobHistorySchema) ?? {};
    } catch {
      return {};
    }
  }

  async set(job: string, history: JobHistory): Promise<void> {
    if (isDeepStrictEqual(history, this.get(job))) return;
    this.unsaved.set(job, history);
    try {
      await this.state.set(JOB_PREFIX + job, history);
      if (this.unsaved.get(job) === history) this.unsaved.delete(job);
    } catch (error) {
      this.log.warn(`Job history not saved: ${describeError(error)}`);
    }
  }

  /** Has a job that is switched on run now, even if a run is under way. It is kept apart for that reason. */
  hasten(job: string, now = Date.now()): Promise<void> {
    return this.state.set(HASTENED_PREFIX + job, now);
  }

  /** Where the state cannot be read, the job keeps to its schedule. */
  isHastened(job: string, now: number): boolean {
    const { startedAt = 0 } = this.get(job);
    try {
      const at = this.state.get(HASTENED_PREFIX + job, z.number()) ?? 0;
      return at > startedAt && at <= now;
    } catch {
      return false;
    }
  }
}
