import type { SnapshotDto } from './snapshot.dto.js';

/** Whether it is of this Cell and, as far as is known, can be restored. */
export function isSound({
  status,
  damaged,
  imported,
}: Pick<SnapshotDto, 'status' | 'damaged' | 'imported'>): boolean {
  return status === 'completed' && !damaged && !imported;
}

/** The clock has been set back since it was taken, so its date says nothing of how fresh it is. */
export function isPostdated({ createdAt }: Pick<SnapshotDto, 'createdAt'>, now: number): boolean {
  return createdAt.getTime() > now;
}

/**
 * Those that the Cell's protection rests on, in the order given. A safety snapshot is not among
 * them: it holds the state that someone chose to leave, and after a rescue an empty database.
 */
export function soundBackups<T extends SnapshotDto>(snapshots: T[], now: number): T[] {
  return snapshots.filter(
    (snapshot) => isSound(snapshot) && snapshot.safetyFor === null && !isPostdated(snapshot, now),
  );
}
