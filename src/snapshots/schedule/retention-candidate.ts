import { type CatalogueEntry, toSnapshotDto } from '../catalogue/snapshot-view.js';
import type { SnapshotDto } from '../snapshot.dto.js';

export interface RetentionCandidate extends SnapshotDto {
  /** It is pinned, or cannot be read to tell. */
  held: boolean;
}

export function toCandidate(entry: CatalogueEntry): RetentionCandidate {
  const snapshot = toSnapshotDto(entry);
  return {
    ...snapshot,
    held: snapshot.pinned || (entry.inspection?.unreadable ?? false),
  };
}
