import { isSound } from '../soundness.js';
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
  const newestSound = snapshots.find(isSound);
  const doomed: string[] = [];
  let [copies, failures] = [0, 0];

  for (const snapshot of snapshots) {
    const { id, type, status, held, safetyFor, createdAt } = snapshot;
    const age = now - createdAt.getTime();
    if (type !== 'auto' || status === 'in_progress' || held) continue;
    if (safetyFor !== null && age < SAFETY_KEPT_MS) continue;
    // With no sound copy left, what remains of the damaged ones is all there is.
    if (status === 'completed' && !newestSound) continue;

    const tooMany =
      status === 'failed' ? ++failures > FAILED_KEPT : maxCount > 0 && copies >= maxCount;
    const tooOld = maxAgeWeeks > 0 && age > maxAgeWeeks * WEEK_MS;
    if ((tooMany || tooOld) && snapshot !== newestSound) doomed.push(id);
    if (isSound(snapshot)) copies++;
  }
  return doomed;
}
