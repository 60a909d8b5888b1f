import prettyBytes from 'pretty-bytes';
import type { SnapshotDto, SnapshotListDto } from '../../snapshots/snapshot.dto.js';
import type { SnapshotDiffDto } from '../../snapshots/tools/snapshot-tools.dto.js';
import type { Wire } from '../api-client.js';
import { localTime, printable, table } from '../output.js';

type Snapshot = Wire<SnapshotDto>;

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

/** @param limit How many paths of each kind are shown. */
export function describeDiff(
  { files, tables }: SnapshotDiffDto,
  otherSide: string,
  limit = Infinity,
): string {
  const section = (sign: string, paths: string[]) => [
    ...paths.slice(0, limit).map((path) => `  ${sign} ${printable(path)}`),
    ...(paths.length > limit ? [`  ${sign} and ${paths.length - limit} more`] : []),
  ];
  const counts = tables
    .filter(({ snapshot, against }) => (snapshot ?? 0) !== (against ?? 0))
    .map(({ name, snapshot, against }) => [name, against ?? '-', snapshot ?? '-']);
  return [
    `Files: ${files.added.length} added, ${files.removed.length} removed, ${files.changed.length} changed`,
    ...section('+', files.added),
    ...section('-', files.removed),
    ...section('~', files.changed),
    counts.length > 0
      ? table(['TABLE', `ROWS ${otherSide}`, 'ROWS IN SNAPSHOT'], counts)
      : 'Tables: the same number of rows in each',
  ].join('\n');
}
