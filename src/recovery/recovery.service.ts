import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger, type OnModuleInit } from '@nestjs/common';
import { isBundleFile } from '../engine/offsite/bundle/bundle-name.js';
import type { PruneRequest } from '../engine/offsite/bundle/prune-bundles.js';
import { type CreateRequest, RecoveryEngine } from '../engine/offsite/bundle/recovery-engine.js';
import { recoveryError, toRecoveryError } from '../engine/offsite/bundle/recovery-errors.js';
import { AppConfig } from '../platform/config/app-config.js';
import { EngineWorkers } from '../platform/engine-workers.js';
import { OperationsService } from '../platform/operations/operations.service.js';
import { BundleSnapshots } from './bundle-snapshots.js';
import { cellIdOf, destinationOf, keyFileOf } from './recovery-config.js';
import type { BundleListDto, CreatedBundleDto, ReceiptResponseDto } from './recovery.dto.js';

/** A destination that does not answer must not keep the server from starting. */
const CLEAR_UP_WAIT_MS = 5_000;

@Injectable()
export class RecoveryService implements OnModuleInit {
  private readonly logger = new Logger(RecoveryService.name);
  private readonly engine: RecoveryEngine;

  constructor(
    private readonly config: AppConfig,
    private readonly snapshots: BundleSnapshots,
    private readonly operations: OperationsService,
    workers: EngineWorkers,
  ) {
    this.engine = new RecoveryEngine(config.cell, workers);
  }

  async onModuleInit(): Promise<void> {
    if (this.config.role !== 'server') return;
    const clearing = this.clearUp().catch((error: unknown) =>
      this.logger.warn(`Recovery leftovers were not cleared: ${toRecoveryError(error).message}`),
    );
    await Promise.race([clearing, sleep(CLEAR_UP_WAIT_MS, undefined, { ref: false })]);
  }

  async create({ allowEmptyDestination = false } = {}): Promise<CreatedBundleDto> {
    const warnings: string[] = [];
    const request: CreateRequest = {
      ...this.settings(),
      relayCompatible: this.config.recovery.relayCompatible,
      allowEmptyDestination,
      withSnapshot: (use) => this.snapshots.lend(use, warnings),
    };
    const receipt = await this.operations.track('bundle', null, (progress) =>
      this.engine.create(request, progress),
    );
    return { receipt, ...(warnings.length > 0 && { warnings }) };
  }

  /** @param bundleFile The latest, if left out. */
  async check(operation: 'verify' | 'drill', bundleFile?: string): Promise<ReceiptResponseDto> {
    if (bundleFile !== undefined && !isBundleFile(bundleFile))
      throw recoveryError('BUNDLE_NAME_INVALID');
    const request = { ...this.settings(), bundleFile };
    const receipt = await this.operations.track(
      `bundle-${operation}`,
      bundleFile ?? null,
      (progress) => this.engine.check(operation, request, progress),
    );
    return { receipt };
  }

  async list(): Promise<BundleListDto> {
    return { bundles: await this.engine.list(destinationOf(this.config), cellIdOf(this.config)) };
  }

  prune(limits: Omit<PruneRequest, 'address' | 'cellId'>): Promise<string[]> {
    const { address, cellId } = this.settings();
    return this.engine.prune({ address, cellId, ...limits });
  }

  private async clearUp(): Promise<void> {
    const { config } = this;
    await this.engine.clearUp(config.recovery.destination ? destinationOf(config) : undefined);
  }

  private settings() {
    const { config } = this;
    return { address: destinationOf(config), keyFile: keyFileOf(config), cellId: cellIdOf(config) };
  }
}
