import { forEachLimited } from '../../../concurrency.js';
import { listPoints, type Point } from '../points.js';
import { REQUESTS_IN_FLIGHT, type Session } from '../session.js';
import { listSlices } from './slices.js';

export interface TimelineRule {
  windowMs: number;
  /** The vault gets no more moments, so its last chain can expire too. */
  hasEnded?: boolean;
}

/**
 * A chain goes once the next one began before the window. The last has the newest state, so it
 * goes only if a point has a newer.
 * @param own One line's, newest first.
 */
export async function expiredChains(
  session: Session,
  own: { chains: Point[]; newestWhole?: Point },
  { windowMs, hasEnded }: TimelineRule,
): Promise<Point[]> {
  const { chains, newestWhole } = own;
  const windowStart = Date.now() - windowMs;
  const [last] = chains;
  if (!last) return [];
  const lastMomentAt = (await listSlices(session, last.id)).at(-1)?.until;
  const endedAt = lastMomentAt ?? last.createdAt;
  if (hasEnded && endedAt < Math.min(windowStart, newestWhole?.createdAt ?? -Infinity))
    return chains;
  // A base with no moments yet takes the place of nothing.
  const successors = lastMomentAt === undefined ? chains.slice(1) : chains;
  return successors.filter(
    (_, index) => (successors[index - 1]?.createdAt ?? Infinity) < windowStart,
  );
}

/** Slices go after their base, so that no listed chain lacks moments. */
export async function removeOrphanedSlices(session: Session) {
  // Before the chains, since a base is written before its slices.
  const slices = await listSlices(session);
  const chains = new Set((await listPoints(session, 'chains/')).map(({ id }) => id));
  const orphans = slices.filter(({ chain }) => !chains.has(chain));
  await forEachLimited(orphans, REQUESTS_IN_FLIGHT, ({ name }) => session.destination.remove(name));
  return orphans;
}
