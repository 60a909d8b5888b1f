import prettyBytes from 'pretty-bytes';
import type { SnapshotDto, SnapshotListDto } from '../../snapshots/snapshot.dto.js';
import type { Wire } from '../api-client.js';
import { localTime, printable, table } from '../output.js';

export type Snapshot = Wire<SnapshotDto>;

export function nameOf({ id, label, createdAt }: Snapshot): string {
  return `${id} ("${printable(label)}", ${localTime(createdAt)})`;
}

export function describeNew(verb: string, snapshot: Snapshot): string {
  const { fileCount, sizeBytes, addedBytes, warnings } = snapshot;
  return [
    `${verb} snapshot ${nameOf(snapshot)}`,
    `${fileCount} files, ${prettyBytes(sizeBytes)}, of which ${prettyBytes(addedBytes)} is new on the disk.`,
    ...warnings.map((warning) => `Warning: ${printable(warning)}`),
  ].join('\n');
}

function stateOf({ status, damaged, verifiedAt, pinned, imported }: Snapshot): string {
  const health = damaged ? 'DAMAGED' : verifiedAt ? 'verified' : status;
  return [health, pinned && 'pinned', imported && 'imported'].filter(Boolean).join(', ');
}

export function describeList({
  snapshots,
  totalBytes,
  snapshotCount,
}: Wire<SnapshotListDto>): string {
  if (snapshots.length === 0) return 'No snapshots yet. Take one with: relay-ops snapshot create';
  const rows = snapshots.map((snapshot) => [
    snapshot.id,
    localTime(snapshot.createdAt),
    snapshot.type,
    stateOf(snapshot),
    snapshot.fileCount,
    prettyBytes(snapshot.sizeBytes),
    snapshot.label,
  ]);
  const listing = table(['ID', 'TAKEN', 'TYPE', 'STATE', 'FILES', 'SIZE', 'LABEL'], rows);
  return `${listing}\n${snapshotCount} snapshot(s), using ${prettyBytes(totalBytes)} together.`;
}
