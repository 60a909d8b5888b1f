import type { Snapshot, SnapshotList } from '../api/types.js';
import { formatBytes, formatCount } from '../format.js';
import { Badge } from '../ui/feedback.js';

export const snapshotLink = (id: string) => `#/snapshots/${encodeURIComponent(id)}`;

export const isRestorable = ({ status, damaged }: Snapshot) => status === 'completed' && !damaged;

export function summarize({ snapshotCount, totalBytes }: SnapshotList): string {
  return `${formatCount(snapshotCount, 'snapshot')}, ${formatBytes(totalBytes)} on disk`;
}

export function kindOf({ safetyFor, type }: Snapshot): string {
  if (safetyFor) return 'Undo point';
  return type === 'auto' ? 'Automatic' : 'Manual';
}

export function StateBadge({ status, damaged, verifiedAt, warnings }: Snapshot) {
  if (status === 'in_progress') return <Badge tone="info">In progress</Badge>;
  if (status === 'failed') return <Badge tone="bad">Failed</Badge>;
  if (damaged) return <Badge tone="bad">Damaged</Badge>;
  if (warnings.length > 0) return <Badge tone="warn">Has warnings</Badge>;
  return verifiedAt ? <Badge tone="good">Verified</Badge> : <Badge tone="plain">Complete</Badge>;
}
