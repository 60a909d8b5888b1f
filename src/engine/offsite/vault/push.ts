import { allFinished } from '../../base/concurrency.js';
import { hasCode } from '../../base/errors.js';
import type { Hold } from '../../policy/copies.js';
import { nextSequence } from '../../policy/writer.js';
import { isOwnFormat } from '../../snapshots/format/manifest.js';
import { openSnapshot } from '../../snapshots/format/stored-snapshot.js';
import type { Damage, Fault } from './check.js';
import { readNotices } from './collect.js';
import { formatDescription } from './description.js';
import { vaultError } from './errors.js';
import type { VaultKey } from './key.js';
import { StoredObjects } from './listing.js';
import {
  directoryTag,
  lineTag,
  type ListedPoint,
  listPoints,
  type Area,
  type Summary,
  writePoint,
} from './points.js';
import { fileTasks, type Session } from './session.js';
import { SignedFile } from './signed-file.js';
import type { LocalPiece } from './snapshot-files.js';
import { sendPieces } from './transfer.js';

const MAX_ROUNDS = 5;

export interface PushOrder {
  key: VaultKey;
  lineage: string;
  folder: string;
  /** Where the Cell's `.keyfile` lies. */
  cellRoot: string;
  /** The names of copies that a check found damaged. */
  badCopies: string[];
  /** Makes it the base of the timeline's chain that began at this time. */
  chainFrom?: number;
  /** The number of the claim under which it is stored. */
  writer: number;
  /** It was asked for, and is no turn of the schedule. */
  requested?: boolean;
  holds: Hold[];
  /** Runs when the objects are stored. If it throws, there is no point. */
  beforePoint?: (sequence: number) => Promise<void>;
}

export interface Pushed {
  point: ListedPoint;
  summary: Summary;
  sentObjects: number;
  /** They are as the push last listed them. */
  storedObjects: StoredObjects;
}

/** Makes a snapshot a point: first the objects that the vault lacks, and last the point. */
export async function pushSnapshot(session: Session, order: PushOrder): Promise<Pushed> {
  const { key, lineage, folder, badCopies, chainFrom } = order;
  const area: Area = chainFrom === undefined ? 'points/' : 'chains/';
  const pieces = await fileTasks(session)('piecesOf', folder, order.cellRoot);
  const before = await supply(session, key, pieces, badCopies);

  const { manifest } = await openSnapshot(folder);
  const line = lineTag(lineage);
  const earlier = area === 'points/' ? before.points : await listPoints(session, area);
  const described = pieces.map((piece) => ({ ...piece, objectId: key.objectId(piece.sha256) }));
  const summary: Summary = {
    sequence: nextSequence(
      order.writer,
      earlier.find((point) => point.line === line)?.sequence ?? 0,
    ),
    createdAt: new Date(chainFrom ?? manifest.timestamp).toISOString(),
    line,
    key: key.fingerprint,
    sizeBytes: pieces.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0),
    unsavedCount: (isOwnFormat(manifest) ? manifest.unsavedCount : 0) ?? 0,
    filled: Object.entries(manifest.dirStats)
      .flatMap(([name, { fileCount }]) => (fileCount > 0 ? directoryTag(lineage, name) : []))
      .sort(),
    ...(order.requested && { requested: true }),
    ...(order.holds.length > 0 && { holds: order.holds }),
    objects: [...new Set(described.map(({ objectId }) => objectId))].sort(),
  };
  const description = Buffer.from(formatDescription(described));
  const file = await SignedFile.create(session.run, key, summary, description);
  await order.beforePoint?.(summary.sequence);
  const point = await writePoint(session, area, summary, file);

  // A prune that looked for points a moment ago has not seen this one.
  const after = await supply(session, key, pieces, badCopies);
  return {
    point,
    summary,
    sentObjects: before.sent + after.sent,
    storedObjects: after.storedObjects,
  };
}

/** Sends pieces until a fresh look at the vault finds a copy of each that can be relied on. */
export async function supply(
  session: Session,
  key: VaultKey,
  pieces: LocalPiece[],
  badCopies: string[],
) {
  const wanted = new Map(pieces.map((piece) => [key.objectId(piece.sha256), piece]));
  for (let round = 0, sent = 0; round < MAX_ROUNDS; round++) {
    const [points, notices] = await allFinished([listPoints(session), readNotices(session)]);
    // The objects are listed after the notices, since a prune takes its notice down once the copies are gone.
    const storedObjects = await StoredObjects.of(session);
    const shunned = new Set([...badCopies, ...notices.flatMap(({ copies }) => copies)]);
    const lacking = [...wanted].flatMap(([objectId, piece]) =>
      storedObjects.plausible(objectId, key).some(({ name }) => !shunned.has(name)) ? [] : piece,
    );
    if (lacking.length === 0) return { points, storedObjects, sent };
    await sendPieces(session, key, lacking);
    sent += lacking.length;
  }
  throw vaultError('UNSTEADY');
}

export const LOCAL_DAMAGE = [
  'SNAPSHOT_ARTIFACT_MISSING',
  'SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH',
  'SNAPSHOT_MANIFEST_INVALID',
];

/**
 * Sends again what older points lack, from whichever local snapshot still has it.
 * Resolves with the faults that are left.
 */
export async function repair(
  session: Session,
  key: VaultKey,
  { faults, badCopies }: Damage,
  sources: { storedObjects: StoredObjects; folders: string[] },
): Promise<Fault[]> {
  let { storedObjects } = sources;
  const isLacking = (objectId: string) =>
    storedObjects.plausible(objectId, key).every(({ name }) => badCopies.includes(name));

  for (const folder of sources.folders) {
    const lacking = new Set(faults.flatMap(({ objects }) => objects).filter(isLacking));
    if (lacking.size === 0) break;
    const isWanted = ({ sha256 }: LocalPiece) => lacking.has(key.objectId(sha256));
    try {
      const pieces = (await fileTasks(session)('piecesOf', folder)).filter(isWanted);
      if (pieces.length > 0) ({ storedObjects } = await supply(session, key, pieces, badCopies));
    } catch (error) {
      // That snapshot is damaged too, or was just deleted. Another may do.
      if (!hasCode(error, ...LOCAL_DAMAGE)) throw error;
    }
  }
  return faults
    .map((fault) => ({ ...fault, objects: fault.objects.filter(isLacking) }))
    .filter(({ objects, isOwnFault }) => isOwnFault || objects.length > 0);
}

/** Removes the damaged and the cut copies of each object that has a good one again. */
export async function removeReplaced(session: Session, key: VaultKey, badCopies: string[]) {
  const storedObjects = await StoredObjects.of(session);
  for (const { name, objectId, isCut } of storedObjects.copies) {
    const isReplaced = () =>
      storedObjects.plausible(objectId, key).some((copy) => !badCopies.includes(copy.name));
    if ((isCut || badCopies.includes(name)) && isReplaced()) await session.destination.remove(name);
  }
}
