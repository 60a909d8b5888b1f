import type { Inspection } from '../../engine/catalogue/inspect-folder.js';
import { MANIFEST_VERSION } from '../../engine/format/manifest.js';
import type { Snapshot } from '../../platform/database/entities/snapshot.entity.js';
import type { SnapshotDto } from '../snapshot.dto.js';

/** A row, and what its folder shows. Only a completed snapshot has a folder to look at. */
export interface CatalogueEntry {
  row: Snapshot;
  folder: string;
  inspection?: Inspection;
}

export function toSnapshotDto({ row, folder, inspection }: CatalogueEntry): SnapshotDto {
  const { manifest, state = {}, filesMissing = false, problems = [] } = inspection ?? {};
  const ours = manifest?.version === MANIFEST_VERSION ? manifest : undefined;
  return {
    ...row,
    label: state.label ?? row.label,
    filePath: folder,
    addedBytes: ours && !state.imported ? ours.addedBytes : row.sizeBytes,
    filesMissing,
    warnings: ours?.warnings ?? [],
    unsavedCount: ours?.unsavedCount ?? 0,
    pinned: state.pinned ?? false,
    imported: state.imported ?? false,
    damaged: problems.length > 0,
    problems,
    verifiedAt: state.verification ? new Date(state.verification.at) : null,
    safetyFor: ours?.safetyFor ?? null,
  };
}
