import type { Snapshot, SnapshotList } from '../api/types.js';
import { formatBytes, formatCount, formatExactTime } from '../format.js';
import { Badge } from '../ui/feedback.js';

export const snapshotLink = (id: string) => `#/snapshots/${encodeURIComponent(id)}`;

export const isRestorable = ({ status, damaged }: Snapshot) => status === 'completed' && !damaged;

export function summarize({ snapshotCount, totalBytes }: SnapshotList): string {
  return `${formatCount(snapshotCount, 'snapshot')}, ${formatBytes(totalBytes)} on disk`;
}

const PURPOSES: Record<Exclude<Snapshot['purpose'], 'backup'>, string> = {
  bundle: 'For a bundle',
  vault: 'For a vault',
  safety: 'Undo point',
  moment: 'From the timeline',
  foreign: 'From another Cell',
};

/** Why it exists. */
export function kindOf({ imported, purpose, safetyFor, type }: Snapshot, all: Snapshot[]): string {
  if (imported) return 'Imported';
  if (purpose === 'backup') return type === 'auto' ? 'Automatic' : 'Manual';
  const restored = all.find(({ id }) => id === safetyFor);
  return PURPOSES[purpose] + (restored ? `, before “${restored.label}” was restored` : '');
}

/** The time whose state it holds. */
export const timeOf = ({ momentAt, createdAt }: Snapshot) => momentAt ?? createdAt;

export const datedLabel = (snapshot: Snapshot) =>
  `${formatExactTime(timeOf(snapshot))}: ${snapshot.label}`;

export function StateBadge({ status, damaged, verifiedAt, warnings }: Snapshot) {
  if (status === 'in_progress') return <Badge tone="info">In progress</Badge>;
  if (status === 'failed') return <Badge tone="bad">Failed</Badge>;
  if (damaged) return <Badge tone="bad">Damaged</Badge>;
  if (warnings.length > 0) return <Badge tone="warn">Has warnings</Badge>;
  return verifiedAt ? <Badge tone="good">Verified</Badge> : <Badge tone="plain">Complete</Badge>;
}
