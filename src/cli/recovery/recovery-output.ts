import prettyBytes from 'pretty-bytes';
import { isSameCell } from '../../engine/offsite/bundle/bundle-name.js';
import type { ListedBundle } from '../../engine/offsite/bundle/list-bundles.js';
import type { Receipt } from '../../engine/offsite/bundle/receipt.js';
import type { CreatedBundleDto, RecoveryStatusDto } from '../../recovery/recovery.dto.js';
import { printable, table } from '../output.js';

/** The first four lines are Relay's, which scripts read. */
export function describeOutcome({ receipt, warnings = [] }: CreatedBundleDto): string {
  const { status, reasonCode, bundleFile, durationMs, cellId, leftOut = [] } = receipt;
  const needsCellId = status === 'restored' && cellId && !isSameCell(cellId, 'local');
  return [
    `Status: ${status}`,
    `Reason: ${reasonCode}`,
    `Bundle: ${bundleFile}`,
    `Duration: ${durationMs}ms`,
    ...(leftOut.length > 0 ? [`Left out: ${leftOut.join(', ')}`] : []),
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...(needsCellId ? [`Serve it with RELAY_CELL_ID=${cellId}`] : []),
  ]
    .map(printable)
    .join('\n');
}

export function describeStatus(status: RecoveryStatusDto): string {
  const { destinationConfigured, keyConfigured, latest, receipts } = status;
  const posture = (configured: boolean) => (configured ? 'configured' : 'not configured');
  const row = (receipt: Receipt) => [
    receipt.startedAt,
    receipt.operation,
    receipt.reasonCode,
    receipt.bundleFile,
  ];
  return [
    `Destination: ${posture(destinationConfigured)}`,
    `Key: ${posture(keyConfigured)}`,
    ...(latest
      ? [
          describeOutcome({ receipt: latest }),
          '',
          table(['STARTED', 'OPERATION', 'REASON', 'BUNDLE'], receipts.map(row)),
        ]
      : ['No receipts yet.']),
  ].join('\n');
}

export function describeBundles({ bundles }: { bundles: ListedBundle[] }): string {
  if (bundles.length === 0) return 'No bundles.';
  return table(
    ['BUNDLE', 'SIZE', 'VERIFIED', 'KEY'],
    bundles.map(({ bundleFile, sizeBytes, verified, keyFingerprint }) => [
      bundleFile,
      prettyBytes(sizeBytes),
      verified ? 'yes' : 'no',
      keyFingerprint ?? '',
    ]),
  );
}

export function describePruned({ removed }: { removed: string[] }): string {
  return [`Pruned: ${removed.length}`, ...removed].join('\n');
}
