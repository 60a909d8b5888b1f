import { Injectable, Logger, type BeforeApplicationShutdown } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { describeError } from '../../engine/errors.js';
import { SingleFlight } from '../../platform/scheduling/single-flight.js';
import { Catalogue } from '../catalogue/catalogue.js';
import { RetentionService } from './retention.service.js';

/** How soon it notices what no row shows: ageing, an unpinned snapshot, or one no longer in use. */
const REPLAN_MS = 30_000;

@Injectable()
export class RetentionJob implements BeforeApplicationShutdown {
  private readonly logger = new Logger(RetentionJob.name);
  private readonly flight = new SingleFlight((error) =>
    this.logger.warn(`Retention was put off: ${describeError(error)}`),
  );
  private plannedFor?: string;

  constructor(
    private readonly catalogue: Catalogue,
    private readonly retention: RetentionService,
  ) {}

  @Interval(1000)
  tick(): void {
    this.flight.start(() => this.pruneIfChanged());
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.flight.stop();
  }

  /** Planning looks into every folder, so it waits until the settings or the rows have changed. */
  private async pruneIfChanged(): Promise<void> {
    const limits = await this.retention.limits();
    const rows = await this.catalogue.rows();
    const situation = JSON.stringify([
      limits,
      rows.map(({ id, status }) => id + status),
      Math.floor(Date.now() / REPLAN_MS),
    ]);
    if (situation === this.plannedFor) return;
    this.plannedFor = situation;
    if (rows.some(({ type }) => type === 'auto')) await this.retention.prune(limits);
  }
}
