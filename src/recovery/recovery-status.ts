import { ReceiptStore } from '../engine/offsite/bundle/receipt-store.js';
import type { AppConfig } from '../platform/config/app-config.js';
import type { RecoveryStatusDto } from './recovery.dto.js';

/** Free of Nest, since `recovery status` answers the same without a server or a database. */
export async function readRecoveryStatus({
  cell,
  recovery,
}: AppConfig): Promise<RecoveryStatusDto> {
  const receipts = await new ReceiptStore(cell).recent();
  return {
    destinationConfigured: recovery.destination !== undefined,
    keyConfigured: recovery.keyFile !== undefined,
    destinationSource: recovery.destination ? 'environment' : 'none',
    keySource: recovery.keyFile ? 'environment' : 'none',
    latest: receipts[0] ?? null,
    receipts,
  };
}
