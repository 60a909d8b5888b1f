import { z } from 'zod';
import { fileStamp } from '../../base/cell-layout.js';
import { forEachLimited } from '../../base/concurrency.js';
import type { CodedError } from '../../base/errors.js';
import { sha256Hex } from '../../base/io/blocks.js';
import { commandText } from '../../policy/command-text.js';
import { holdSchema, newestFirst } from '../../policy/copies.js';
import type { StoredObject } from '../destinations/backend.js';
import { ignoringArchived } from '../destinations/errors.js';
import { MAX_PIECE_BYTES } from './description.js';
import { archivedError, vaultError } from './errors.js';
import { add, readSmall, REQUESTS_IN_FLIGHT, type Session } from './session.js';
import { SignedFile } from './signed-file.js';

/** The bases of the timeline's chains have the form of points, and are kept apart from them. */
export type Area = 'points/' | 'chains/';

export const MARKER = 'relay-ops-vault.txt';
const MARKER_TEXT = 'This is a relay-ops vault. Open it with: relay-ops vault restore\n';

const NAME =
  /\/(\d{8,15})-(\d{4}-\d\d-\d\dT\d\d)-(\d\d)-(\d\d)-(\d{3})Z-([0-9a-f]{12})-([0-9a-f]{16})$/;

const count = z.int().nonnegative();
const summarySchema = z.object({
  sequence: count,
  createdAt: z.iso.datetime(),
  line: z.string(),
  /** The fingerprint of its recipients. */
  key: z.string(),
  sizeBytes: count,
  unsavedCount: count,
  /** The `directoryTag` of each top-level directory that has files. */
  filled: z.array(z.string()),
  requested: z.boolean().optional(),
  holds: z.array(holdSchema).optional(),
  objects: z.array(z.string().regex(/^[0-9a-f]{32}$/)),
});

/** The clear half of a point: all that checking and pruning need. */
export type Summary = z.infer<typeof summarySchema>;

/** What a point's name says, so that a push need read no earlier point. */
export interface ListedPoint {
  name: string;
  id: string;
  sequence: number;
  createdAt: number;
  /** The `lineTag` of the Cell that made it. */
  line: string;
  /** It comes from the store's clock, which no holder of the host can set. */
  storedAt: number;
  /** It changes when the object is replaced. One that may be archived has none. */
  version?: string;
}

export type Point = ListedPoint &
  (
    | { summary: Summary; file: SignedFile; fault?: undefined }
    | { summary?: undefined; file?: undefined; fault: CodedError }
  );

export const lineTag = (lineage: string) => sha256Hex(`line ${lineage}`).slice(0, 12);

export const directoryTag = (lineage: string, directory: string) =>
  sha256Hex(`directory ${lineage} ${directory}`).slice(0, 8);

export async function markAsVault(session: Session): Promise<void> {
  await session.destination.prepare();
  if (!(await session.destination.stat(MARKER)))
    await add(session, MARKER, Buffer.from(MARKER_TEXT));
}

/** The newest comes first. A destination that lacks what it is known to hold is an error, never a fresh start. */
export async function listPoints(session: Session, area: Area = 'points/') {
  const { destination, holds, isTrusted = () => true } = session;
  const objects = (await destination.list(area)).filter(parseName);
  if (area === 'points/' && objects.length === 0 && holds) {
    if ((await destination.list('chains/')).length > 0) return [];
    if (holds === 'marker' && (await destination.stat(MARKER))) return [];
    const remedy = session.name
      ? `If it was emptied on purpose, run once: ${commandText(['vault push --allow-empty-destination', session.name])}`
      : 'Check the address too.';
    throw vaultError('EMPTY', `check that it is mounted. ${remedy}`);
  }
  return newestFirst(objects.filter(isTrusted).flatMap((object) => parseName(object) ?? []));
}

/** The points of one lineage, and the bases of its chains. */
export async function listLineage(session: Session, line: string): Promise<ListedPoint[]> {
  const listed = [...(await listPoints(session)), ...(await listPoints(session, 'chains/'))];
  return listed.filter((point) => point.line === line);
}

/**
 * The vault as it stood at `until`. Dates, sequence numbers and claims are the writer's word, so
 * after a theft only the store's own clock counts.
 */
export async function trustingUntil(session: Session, until?: number) {
  if (until === undefined) return { session, warnings: [] };
  // Whoever writes a file can set its date, but not its time of change. A copy of the vault has new ones throughout.
  const wasCopied = ((await session.destination.stat(MARKER))?.changedAt ?? 0) > until;
  const isTrusted = ({ modifiedAt, changedAt = 0 }: StoredObject) =>
    Math.max(modifiedAt, wasCopied ? 0 : changedAt) <= until;
  const trusted = { ...session, isTrusted };
  if ((await listPoints(trusted)).length + (await listPoints(trusted, 'chains/')).length === 0)
    throw vaultError('OUT_OF_RANGE', `it had stored nothing by ${new Date(until).toISOString()}.`);
  const warning =
    'The vault’s files were copied or changed after the trusted time, so only their dates were used. Whoever could write to the folder could set those.';
  return { session: trusted, warnings: wasCopied ? [warning] : [] };
}

/** One that was removed since it was listed is left out. */
export async function readPoints(session: Session, listed: ListedPoint[]): Promise<Point[]> {
  const points: Point[] = [];
  // A restore takes a line's newest point, and older ones are pruned in its favour, so no copy stands in for it.
  const newest = new Map(
    newestFirst(listed)
      .toReversed()
      .map((one) => [one.line, one]),
  );
  await forEachLimited(listed, REQUESTS_IN_FLIGHT, async (one) => {
    const point = await readPoint(session, one, newest.get(one.line) !== one);
    if (point) points.push(point);
  });
  return newestFirst(points);
}

async function readPoint(
  session: Session,
  listed: ListedPoint,
  mayUseCache: boolean,
): Promise<Point | undefined> {
  const copy = mayUseCache ? await session.pointCache?.read(listed) : undefined;
  const cached = copy && examine(session, listed, new SignedFile(copy));
  if (cached && !cached.fault) return cached;

  const bytes = await readSmall(session, listed.name, MAX_PIECE_BYTES).catch(ignoringArchived);
  if (bytes === null) return { ...listed, fault: archivedError(`point ${listed.id}`) };
  if (!bytes) return undefined;
  const point = examine(session, listed, new SignedFile(bytes));
  if (!point.fault) await session.pointCache?.write(listed, bytes);
  return point;
}

export async function writePoint(session: Session, area: Area, summary: Summary, file: SignedFile) {
  const name = area + nameOf(summary, file.id);
  await add(session, name, file.bytes);
  const { sequence, line, createdAt } = summary;
  return {
    name,
    id: file.id,
    sequence,
    line,
    createdAt: Date.parse(createdAt),
    storedAt: session.clock.now(),
  };
}

function examine({ key }: Session, point: ListedPoint, file: SignedFile): Point {
  const faulty = (...cause: Parameters<typeof vaultError>) => ({
    ...point,
    fault: vaultError(...cause),
  });
  if (file.id !== point.id) return faulty('POINT_DAMAGED', `${point.id} does not match its hash.`);
  if (!file.isOfKnownVersion) return faulty('VERSION_UNSUPPORTED');
  const summary = summarySchema.safeParse(file.clear).data;
  if (!summary || !point.name.endsWith(`/${nameOf(summary, file.id)}`))
    return faulty('POINT_FORGED', `${point.id} does not match its name.`);
  if (summary.key === key?.fingerprint && !file.isSignedFor(key.recipients))
    return faulty('POINT_FORGED', `${point.id} does not bear the signature of its Cell.`);
  return { ...point, summary, file };
}

function nameOf({ sequence, createdAt, line }: Summary, id: string): string {
  return [String(sequence).padStart(8, '0'), fileStamp(new Date(createdAt)), line, id].join('-');
}

function parseName({
  name,
  sizeBytes,
  modifiedAt,
  storage,
}: StoredObject): ListedPoint | undefined {
  const [, sequence, hour = '', minute = '', second = '', milli = '', line, id] =
    NAME.exec(name) ?? [];
  const createdAt = Date.parse(`${hour}:${minute}:${second}.${milli}Z`);
  if (!id || !line || Number.isNaN(createdAt)) return undefined;
  const version = storage ? undefined : `${sizeBytes}-${modifiedAt}`;
  return { name, id, sequence: Number(sequence), createdAt, line, storedAt: modifiedAt, version };
}
