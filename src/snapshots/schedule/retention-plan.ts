import { INCLUDED_DIRS } from '../../engine/cell-layout.js';
import { isPostdated, isSound, soundBackups } from '../soundness.js';
import type { RetentionCandidate } from './retention-candidate.js';

const WEEK_MS = 7 * 24 * 3600_000;
const SAFETY_KEPT_MS = WEEK_MS;

/** Enough failed runs to show a pattern, however long the retries go on. */
const FAILED_KEPT = 5;

/** 0 turns a limit off. */
export interface RetentionLimits {
  maxCount: number;
  maxAgeWeeks: number;
}

/** The ids to remove. `snapshots` are newest first. Only sound snapshots count as copies. */
export function planRetention(
  snapshots: RetentionCandidate[],
  { maxCount, maxAgeWeeks }: RetentionLimits,
  now: number,
): string[] {
  // Postdated ones neither count nor go: it may be the present time that is wrong.
  const dated = snapshots.filter((snapshot) => !isPostdated(snapshot, now));
  const backups = soundBackups(dated, now);
  const recentSafety = snapshots.filter(
    ({ safetyFor, createdAt }) => safetyFor !== null && now - createdAt.getTime() < SAFETY_KEPT_MS,
  );
  const spared = new Set([
    dated.find(isSound)?.id,
    backups[0]?.id,
    backups.find(({ unsavedCount }) => unsavedCount === 0)?.id,
    // A volume that is not mounted looks like a directory that was emptied.
    ...INCLUDED_DIRS.map(
      (name) => backups.find(({ directoriesWithFiles }) => directoriesWithFiles.includes(name))?.id,
    ),
    ...recentSafety.map(({ safetyFor }) => safetyFor),
  ]);
  const doomed: string[] = [];
  let [copies, failures] = [0, 0];

  for (const snapshot of dated) {
    const { id, type, status, held, createdAt } = snapshot;
    if (type !== 'auto' || status === 'in_progress' || held) continue;
    if (recentSafety.includes(snapshot)) continue;
    // With no sound backup left, what remains of the others is all there is.
    if (status === 'completed' && backups.length === 0) continue;

    const tooMany =
      status === 'failed' ? ++failures > FAILED_KEPT : maxCount > 0 && copies >= maxCount;
    const tooOld = maxAgeWeeks > 0 && now - createdAt.getTime() > maxAgeWeeks * WEEK_MS;
    if ((tooMany || tooOld) && !spared.has(id)) doomed.push(id);
    if (isSound(snapshot)) copies++;
  }
  return doomed;
}
