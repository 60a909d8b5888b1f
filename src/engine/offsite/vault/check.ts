import { type CodedError, describeError } from '../../errors.js';
import type { ObjectCopy } from './holdings.js';
import { listPoints, type Point } from './points.js';
import type { Session } from './session.js';
import type { Survey } from './survey.js';
import { download, moveEach } from './transfer.js';
import { vaultError } from './vault-errors.js';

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
  /** No object can mend it. */
  isOwnFault: boolean;
}

export interface Damage {
  faults: Fault[];
  /** The names of the copies that failed their hash. */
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
}

export interface CheckOrder extends Reading {
  /** From an earlier check. They are read again, so that damage is neither forgotten nor kept for ever. */
  badCopies?: string[];
  /** From this drill or an earlier one, since only another drill can clear them. */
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

/** Needs no secret: every object must be there, and each that is read must have the hash in its name. */
export async function checkVault(
  session: Session,
  survey: Survey,
  order: CheckOrder,
): Promise<Checked> {
  const needed = neededObjects(survey);
  const share = shareOf(needed, order);
  const suspect = needed.filter(({ copies }) =>
    copies.some(({ name }) => order.badCopies?.includes(name)),
  );
  const toRead = [...new Set([...share, ...suspect])];
  const bad = await findBadCopies(
    session,
    toRead.filter(({ objectId }) => !order.readObjects?.has(objectId)),
  );
  const lacking = needed.filter(({ copies }) => copies.every(({ name }) => bad.has(name)));

  // What a prune has removed meanwhile is no damage.
  const listed = lacking.length > 0 ? await stillListed(session) : undefined;
  const spoilt = (points: Point[]) => points.filter(({ name }) => listed?.has(name) ?? true);
  const lackedBy = (point: Point) =>
    lacking.flatMap(({ objectId, points }) => (points.includes(point) ? objectId : []));
  const points = spoilt(survey.all);
  // A drill that stumbled over a lacking object has found nothing more, and the point can be mended.
  const refused = (order.refused ?? []).filter((refusal) =>
    points.some((point) => point.id === refusal.point && lackedBy(point).length === 0),
  );
  const problems = [
    ...points.flatMap((point) => (point.fault ? toProblem(point.fault, [point]) : [])),
    ...refused.map(({ point, ...problem }) => ({ ...problem, points: [point] })),
    ...lacking.map(({ objectId, points: needing }) => {
      const isGone = survey.holdings.copiesOf(objectId).length === 0;
      return toProblem(
        vaultError(isGone ? 'OBJECT_MISSING' : 'OBJECT_DAMAGED', objectId),
        spoilt(needing),
      );
    }),
  ].filter((problem) => problem.points.length > 0);
  const faults = points.flatMap((point) => {
    const objects = lackedBy(point);
    const isOwnFault =
      point.fault !== undefined || refused.some((refusal) => refusal.point === point.id);
    return isOwnFault || objects.length > 0 ? { point: point.id, objects, isOwnFault } : [];
  });
  const cursor = share.at(-1)?.objectId ?? order.cursor;
  return { problems, faults, refused, badCopies: [...bad], objectCount: needed.length, cursor };
}

export function toProblem(error: CodedError, points: { id: string }[]): Problem {
  return { code: error.code, message: describeError(error), points: points.map(({ id }) => id) };
}

/** In the order of their ids. */
function neededObjects(survey: Survey): Needed[] {
  const needed = new Map<string, Needed>();
  for (const point of survey.all) {
    for (const objectId of point.summary?.objects ?? []) {
      if (!needed.has(objectId)) {
        const copies = survey.holdings.plausible(objectId, survey.keyOf(point));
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
  return [...needed.values()].sort((a, b) => (a.objectId < b.objectId ? -1 : 1));
}

function shareOf(needed: Needed[], { share, atLeastBytes = 0, cursor = '' }: Reading): Needed[] {
  const start = Math.max(
    needed.findIndex(({ objectId }) => objectId > cursor),
    0,
  );
  let left = Math.max(
    share * needed.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0),
    atLeastBytes,
  );
  return [...needed.slice(start), ...needed.slice(0, start)].filter(({ sizeBytes }) => {
    const isTaken = left > 0;
    left -= sizeBytes;
    return isTaken;
  });
}

async function findBadCopies(session: Session, objects: Needed[]): Promise<Set<string>> {
  const bad = new Set<string>();
  session.progress.begin(
    'verifying',
    objects.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0),
  );
  await moveEach(objects, async ({ copies }, carrier) => {
    for (const copy of copies) {
      const bytes = await download(session, copy, carrier);
      const sha256 = bytes && (await carrier.compute(() => session.run('hashBytes', bytes)));
      if (sha256 !== copy.sha256) bad.add(copy.name);
    }
  });
  return bad;
}

async function stillListed(session: Session): Promise<Set<string>> {
  const listed = [...(await listPoints(session)), ...(await listPoints(session, 'chains/'))];
  return new Set(listed.map(({ name }) => name));
}
