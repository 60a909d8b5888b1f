import { Injectable } from '@nestjs/common';
import type { Operation, Receipt } from '../engine/offsite/bundle/receipt.js';
import { ReceiptStore } from '../engine/offsite/bundle/receipt-store.js';
import { explainReason } from '../engine/offsite/bundle/recovery-errors.js';
import { AppConfig } from '../platform/config/app-config.js';
import { readRecoveryStatus } from './recovery-status.js';
import type { RecoveryStatusDto } from './recovery.dto.js';

export interface OffsiteState {
  configured: boolean;
  lastBundleAt: Date | null;
  lastDrillAt: Date | null;
  /** The newest failed create or drill that no success of the same operation has followed. */
  lastError: { at: Date; message: string } | null;
}

/** Answers from the Cell's own receipts, and never reaches for the destination. */
@Injectable()
export class RecoveryStatusService {
  constructor(private readonly config: AppConfig) {}

  status(): Promise<RecoveryStatusDto> {
    return readRecoveryStatus(this.config);
  }

  async offsiteState(): Promise<OffsiteState> {
    const { cell, recovery } = this.config;
    const receipts = await new ReceiptStore(cell).readable();
    const of = (wanted: Operation) => receipts.filter(({ operation }) => operation === wanted);
    const [creates, drills] = [of('create'), of('drill')];
    const failure = receipts.find(
      (receipt) => receipt.status === 'failed' && [creates[0], drills[0]].includes(receipt),
    );
    return {
      configured: recovery.destination !== undefined && recovery.keyFile !== undefined,
      lastBundleAt: lastSuccessAt(creates),
      lastDrillAt: lastSuccessAt(drills),
      lastError: failure
        ? { at: new Date(failure.completedAt), message: explainReason(failure.reasonCode) }
        : null,
    };
  }
}

function lastSuccessAt(receipts: Receipt[]): Date | null {
  const success = receipts.find(({ status }) => status !== 'failed');
  return success ? new Date(success.completedAt) : null;
}
