import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Injectable, Logger, type OnModuleInit } from '@nestjs/common';
import { Mutex } from 'async-mutex';
import { z } from 'zod';
import { describeError } from '../../engine/errors.js';
import { writeJsonDurably } from '../../engine/io/durable.js';
import { readJsonIfValid } from '../../engine/io/json-file.js';
import { AppConfig } from '../config/app-config.js';
import { type JobHistory, jobHistorySchema } from '../../engine/policy/job-timing.js';

/** Kept outside the database, so that a restore does not turn the schedules back. */
@Injectable()
export class JobHistoryStore implements OnModuleInit {
  private readonly logger = new Logger(JobHistoryStore.name);
  private readonly saving = new Mutex();
  private readonly file: string;
  private histories: Record<string, JobHistory> = {};

  constructor({ cell }: AppConfig) {
    this.file = join(cell.state, 'jobs.json');
  }

  /** Without a readable history every job runs once early, which does no harm. */
  async onModuleInit(): Promise<void> {
    this.histories =
      (await readJsonIfValid(this.file, z.record(z.string(), jobHistorySchema))) ?? {};
  }

  get(job: string): JobHistory {
    return this.histories[job] ?? {};
  }

  /** Memory is updated even if the disk is full, which is just when jobs must keep their back-off. */
  async set(job: string, history: JobHistory): Promise<void> {
    if (isDeepStrictEqual(history, this.get(job))) return;
    this.histories[job] = history;
    await this.saving
      .runExclusive(() => writeJsonDurably(this.file, this.histories))
      .catch((error: unknown) =>
        this.logger.warn(`Job history not saved: ${describeError(error)}`),
      );
  }
}
