import { forEachLimited } from '../../base/concurrency.js';
import { type CodedError, describeError } from '../../base/errors.js';
import { ignoringArchived } from '../destinations/errors.js';
import { archivedError, vaultError } from './errors.js';
import type { ObjectCopy, VaultListing } from './listing.js';
import { listPoints, type Point } from './points.js';
import { REQUESTS_IN_FLIGHT, type Session } from './session.js';
import { checkSlices, slicesOf } from './timeline/slices.js';
import { download, moveEach } from './transfer.js';

export interface Problem {
  code: string;
  message: string;
  /** The ids of the points that it spoils. */
  points: string[];
}

/** Why a point cannot be restored. */
export interface Fault {
  point: string;
  /** The ids of the objects of which no good copy is left. */
  objects: string[];
  /** No object can repair it. */
  isOwnFault: boolean;
}

export interface Damage {
  faults: Fault[];
  /** The names of the copies that failed their hash, or turned out to be archived. */
  badCopies: string[];
}

/** A point that failed a drill. */
export interface Refusal extends Pick<Problem, 'code' | 'message'> {
  point: string;
}

/** How much is read. A share goes on after `cursor`, so that repeated checks cover everything. */
export interface Reading {
  share: number;
  atLeastBytes?: number;
  cursor?: string;
  /** A scheduled check also reads the objects that this picks, and of the points that it knows only those. */
  isDue?: (id: string) => boolean;
}

export interface CheckOrder extends Reading {
  /** An earlier check found these. They are read again, so that damage is neither forgotten nor kept for ever. */
  badCopies?: string[];
  /** They come from this drill or an earlier one, since only another drill can clear them. */
  refused?: Refusal[];
  /** The ids of the objects that a drill has just read. */
  readObjects?: Set<string>;
}

export interface Checked extends Damage {
  problems: Problem[];
  refused: Refusal[];
  objectCount: number;
  cursor?: string;
}

interface Needed {
  objectId: string;
  copies: ObjectCopy[];
  sizeBytes: number;
  points: Point[];
}

/** A check needs no secret: every object must be there, and each that is read must have the hash in its name. */
export async function checkVault(
  session: Session,
  listing: VaultListing,
  order: CheckOrder,
): Promise<Checked> {
  const needed = neededObjects(listing);
  const slices = await slicesOf(session, listing.chains);
  const share = shareOf(
    [...needed.map(({ objectId: id, sizeBytes }) => ({ id, sizeBytes })), ...slices],
    order,
  );
  const isToRead = (id: string, copies: { name: string }[]) =>
    share.has(id) ||
    order.isDue?.(id) === true ||
    copies.some(({ name }) => order.badCopies?.includes(name));

  const toRead = needed.filter(({ objectId, copies }) => isToRead(objectId, copies));
  const archived = await findArchivedCopies(session, needed);
  const bad = await findBadCopies(
    session,
    toRead.filter(({ objectId }) => !order.readObjects?.has(objectId)),
    archived,
  );
  const lacking = needed.filter(({ copies }) => copies.every(({ name }) => bad.has(name)));

  const moments = await checkSlices(
    session,
    slices,
    slices.filter((slice) => isToRead(slice.id, [slice])),
  );

  // What a prune has removed meanwhile is no damage.
  const listed =
    lacking.length + moments.broken.length > 0 ? await stillListed(session) : undefined;
  const spoilt = (points: Point[]) => points.filter(({ name }) => listed?.has(name) ?? true);
  const lackedBy = (point: Point) =>
    lacking.flatMap(({ objectId, points }) => (points.includes(point) ? objectId : []));
  const points = spoilt(listing.all);
  // A drill that stumbled over a lacking object has found nothing more, and the point can be repaired.
  const refused = (order.refused ?? []).filter((refusal) =>
    points.some((point) => point.id === refusal.point && lackedBy(point).length === 0),
  );
  const broken = points.filter(({ id }) => moments.broken.includes(id));
  const problems = [
    toProblem(
      moments.hasArchived
        ? archivedError('moments of the timeline')
        : vaultError('MOMENTS_DAMAGED'),
      broken,
    ),
    ...points.flatMap((point) => (point.fault ? toProblem(point.fault, [point]) : [])),
    ...refused.map(({ point, ...problem }) => ({ ...problem, points: [point] })),
    ...lacking.map(({ objectId, points: needing }) => {
      const copies = listing.storedObjects.copiesOf(objectId);
      const error = copies.some(({ name, storage }) => storage === 'archive' || archived.has(name))
        ? archivedError(objectId)
        : vaultError(copies.length === 0 ? 'OBJECT_MISSING' : 'OBJECT_DAMAGED', objectId);
      return toProblem(error, spoilt(needing));
    }),
  ].filter((problem) => problem.points.length > 0);
  const faults = points.flatMap((point) => {
    const objects = lackedBy(point);
    const isOwnFault =
      point.fault !== undefined ||
      broken.includes(point) ||
      refused.some((refusal) => refusal.point === point.id);
    return isOwnFault || objects.length > 0 ? { point: point.id, objects, isOwnFault } : [];
  });
  const cursor = [...share].at(-1) ?? order.cursor;
  return {
    problems,
    faults,
    refused,
    badCopies: [...bad, ...moments.bad],
    objectCount: needed.length,
    cursor,
  };
}

export function toProblem(error: CodedError, points: { id: string }[]): Problem {
  return { code: error.code, message: describeError(error), points: points.map(({ id }) => id) };
}

function neededObjects(listing: VaultListing): Needed[] {
  const needed = new Map<string, Needed>();
  for (const point of listing.all) {
    for (const objectId of point.summary?.objects ?? []) {
      if (!needed.has(objectId)) {
        const copies = listing.storedObjects.plausible(objectId, listing.keyOf(point));
        needed.set(objectId, {
          objectId,
          copies,
          sizeBytes: copies[0]?.sizeBytes ?? 0,
          points: [],
        });
      }
      needed.get(objectId)?.points.push(point);
    }
  }
  return [...needed.values()];
}

/** The ids of what is to be read, in their order from the cursor on. */
function shareOf(
  items: { id: string; sizeBytes: number }[],
  { share, atLeastBytes = 0, cursor = '' }: Reading,
): Set<string> {
  const sorted = items.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  const start = Math.max(
    sorted.findIndex(({ id }) => id > cursor),
    0,
  );
  let left = Math.max(
    share * items.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0),
    atLeastBytes,
  );
  const chosen = new Set<string>();
  for (const { id, sizeBytes } of [...sorted.slice(start), ...sorted.slice(0, start)]) {
    if (left > 0) chosen.add(id);
    left -= sizeBytes;
  }
  return chosen;
}

/** Finds the copies that a listing does not show as archived, although they are. */
async function findArchivedCopies(session: Session, objects: Needed[]): Promise<Set<string>> {
  const archived = new Set<string>();
  const tiered = objects
    .flatMap(({ copies }) => copies)
    .filter((copy) => copy.storage === 'tiered');
  await forEachLimited(tiered, REQUESTS_IN_FLIGHT, async ({ name }) => {
    if ((await session.destination.stat(name))?.storage === 'archive') archived.add(name);
  });
  return archived;
}

/** Adds to `archived` those that the store refuses to read for that reason. */
async function findBadCopies(
  session: Session,
  objects: Needed[],
  archived: Set<string>,
): Promise<Set<string>> {
  const bad = new Set(archived);
  session.progress.begin(
    'verifying',
    objects.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0),
  );
  await moveEach(objects, async ({ copies }, slot) => {
    for (const copy of copies) {
      const bytes = await download(session, copy, slot).catch(ignoringArchived);
      if (bytes === null) archived.add(copy.name);
      const sha256 = bytes && (await slot.compute(() => session.run('hashBytes', bytes)));
      if (sha256 !== copy.sha256) bad.add(copy.name);
    }
  });
  return bad;
}

async function stillListed(session: Session): Promise<Set<string>> {
  const listed = [...(await listPoints(session)), ...(await listPoints(session, 'chains/'))];
  return new Set(listed.map(({ name }) => name));
}
