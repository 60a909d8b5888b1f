import { hasCode } from '../../errors.js';
import { newestByDate } from '../../policy/copies.js';
import type { Identity } from './age.js';
import { OpenedPoint } from './opened-point.js';
import { type ListedPoint, listPoints, readPoints } from './points.js';
import type { Session } from './session.js';
import { vaultError } from './vault-errors.js';

export interface Chosen {
  opened: OpenedPoint;
  warnings: string[];
}

/** @param typed A point's id or the start of it, in any letter case. */
export function findPoint<T extends ListedPoint>(points: T[], typed: string): T {
  const start = typed.trim().toLowerCase();
  const [point, another] = points.filter(({ id }) => start !== '' && id.startsWith(start));
  if (point && !another) return point;
  const detail = point
    ? 'several begin like that.'
    : 'relay-ops vault list shows those that it has.';
  throw vaultError('POINT_NOT_FOUND', detail);
}

/**
 * Opens the point that is named, or else the newest. An older one is never taken in silence.
 * @param ownLine Preferred, where the vault has points of several Cells.
 */
export async function choosePoint(
  session: Session,
  identity: Identity,
  { point: typed = 'latest', ownLine }: { point?: string; ownLine?: string },
): Promise<Chosen> {
  const listed = await listPoints(session);
  const candidates =
    typed === 'latest' ? newestOfEachLine(listed, ownLine) : [findPoint(listed, typed)];
  return openFirst(session, identity, candidates);
}

/** Opens the first of `candidates` that is meant for `identity`, and warns of the other lines among them. */
export async function openFirst(
  session: Session,
  identity: Identity,
  candidates: ListedPoint[],
): Promise<Chosen> {
  for (const candidate of candidates) {
    const [point] = await readPoints(session, [candidate]);
    if (!point) throw vaultError('POINT_NOT_FOUND', 'it was pruned just now.');
    try {
      const warnings = candidates
        .filter(({ line, name }) => line !== candidate.line && name.startsWith('points/'))
        .map(otherLineWarning);
      return { opened: await OpenedPoint.open(session, point, identity), warnings };
    } catch (error) {
      // Another Cell's line may well have other keys.
      if (!hasCode(error, 'VAULT_WRONG_IDENTITY') || candidate === candidates.at(-1)) throw error;
    }
  }
  throw vaultError('POINT_NOT_FOUND', 'it has none at all. Check the destination.');
}

export function newestOfEachLine<T extends ListedPoint>(newestFirst: T[], ownLine?: string): T[] {
  const newest = new Map(newestFirst.toReversed().map((point) => [point.line, point]));
  const isOwn = ({ line }: ListedPoint) => Number(line === ownLine);
  return newestByDate([...newest.values()], Date.now()).sort((a, b) => isOwn(b) - isOwn(a));
}

function otherLineWarning({ id, createdAt }: ListedPoint): string {
  return `The vault also has points of another Cell, or of this one before it was rebuilt. For the newest of those, from ${new Date(createdAt).toISOString()}, add --point ${id}.`;
}
