import { type CatalogueEntry, toSnapshotDto } from '../catalogue/snapshot-view.js';
import type { SnapshotDto } from '../snapshot.dto.js';

export interface RetentionCandidate extends SnapshotDto {
  /** It is pinned, or cannot be read to tell. */
  held: boolean;
  directoriesWithFiles: string[];
}

export function toCandidate(entry: CatalogueEntry): RetentionCandidate {
  const snapshot = toSnapshotDto(entry);
  return {
    ...snapshot,
    held: snapshot.pinned || (entry.inspection?.unreadable ?? false),
    directoriesWithFiles: Object.entries(entry.inspection?.manifest?.dirStats ?? {})
      .filter(([, { fileCount }]) => fileCount > 0)
      .map(([directory]) => directory),
  };
}
