import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { reasonInWords } from './recovery-errors.js';

export const RECEIPT_FORMAT = 'relay-recovery-receipt-v1';
export const OPERATIONS = ['create', 'verify', 'drill', 'restore'] as const;
export const STATUSES = ['ready', 'verified', 'restored', 'failed'] as const;
export const DB_INTEGRITY = ['ok', 'not-checked'] as const;
export const AUTH_INTEGRITY = ['ok', 'absent', 'not-checked'] as const;

const text = z.string().nullable();

/** The record of one operation, in Relay's format. It holds no content, path or key. */
export const receiptSchema = z.object({
  format: z.literal(RECEIPT_FORMAT),
  operationId: z.guid(),
  operation: z.enum(OPERATIONS),
  status: z.enum(STATUSES),
  reasonCode: z.string(),
  cellId: text,
  bundleFile: z.string(),
  bundleSha256: text,
  keyFingerprint: text,
  snapshotId: text,
  startedAt: z.iso.datetime(),
  completedAt: z.iso.datetime(),
  durationMs: z.int().nonnegative(),
  dbIntegrity: z.enum(DB_INTEGRITY),
  authIntegrity: z.enum(AUTH_INTEGRITY),
  secretRootPresent: z.boolean().nullable(),
  restoredFileCount: z.int().nonnegative().nullable(),
  leftOut: z.array(z.string()).optional(),
});
export type Receipt = z.infer<typeof receiptSchema>;
export type Operation = Receipt['operation'];

const SUCCESS: Record<Operation, Pick<Receipt, 'status' | 'reasonCode'>> = {
  create: { status: 'ready', reasonCode: 'RECOVERY_READY' },
  verify: { status: 'verified', reasonCode: 'RECOVERY_VERIFIED' },
  drill: { status: 'verified', reasonCode: 'RECOVERY_DRILL_VERIFIED' },
  restore: { status: 'restored', reasonCode: 'RECOVERY_RESTORED' },
};

/**
 * The receipt of an operation that starts now. It says `failed` until it is told otherwise.
 * @param cellId Relay refuses all of a Cell's receipts if one has none.
 */
export function draftReceipt(operation: Operation, cellId: string): Receipt {
  const now = new Date().toISOString();
  return {
    format: RECEIPT_FORMAT,
    operationId: randomUUID(),
    operation,
    status: 'failed',
    reasonCode: 'RECOVERY_INTERNAL_ERROR',
    cellId,
    bundleFile: 'pending',
    bundleSha256: null,
    keyFingerprint: null,
    snapshotId: null,
    startedAt: now,
    completedAt: now,
    durationMs: 0,
    dbIntegrity: 'not-checked',
    authIntegrity: 'not-checked',
    secretRootPresent: null,
    restoredFileCount: null,
  };
}

export function succeeded(draft: Receipt, learnt: Partial<Receipt>): Receipt {
  return ended({ ...draft, ...learnt, ...SUCCESS[draft.operation] });
}

export function failed(draft: Receipt, reasonCode: string): Receipt {
  return ended({ ...draft, reasonCode });
}

/** A receipt as it is answered. The stored one keeps Relay's keys. */
export type ExplainedReceipt = Receipt & { reason: string };

export function explained(receipt: Receipt): ExplainedReceipt {
  return { ...receipt, reason: reasonInWords(receipt.reasonCode) };
}

function ended(receipt: Receipt): Receipt {
  const now = new Date();
  const durationMs = Math.max(now.getTime() - Date.parse(receipt.startedAt), 0);
  return { ...receipt, completedAt: now.toISOString(), durationMs };
}
