import type { SnapshotDto } from './snapshot.dto.js';

/** Whether it is of this Cell and, as far as is known, can be restored. */
export function isSound({
  status,
  damaged,
  imported,
}: Pick<SnapshotDto, 'status' | 'damaged' | 'imported'>): boolean {
  return status === 'completed' && !damaged && !imported;
}
