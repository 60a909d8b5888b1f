import type { Identity } from './age.js';
import { type Checked, type CheckOrder, checkVault, type Problem } from './check.js';
import { type Drill, drill } from './drill.js';
import type { Session } from './session.js';
import { withScratch } from './scratch.js';
import { Survey } from './survey.js';

export interface PointView {
  id: string;
  sequence: number;
  createdAt: Date;
  /** By the destination's clock. */
  storedAt: Date;
  /** Of the snapshot; null if the point cannot be read. */
  sizeBytes: number | null;
  line: string;
  /** Null away from the Cell, where no line is its own. */
  own: boolean | null;
  whole: boolean;
}

export interface CheckReport {
  ok: boolean;
  problems: Problem[];
  pointCount: number;
  objectCount: number;
  downloadedBytes: number;
  /** The id of the point that a drill restored. */
  drilled: string | null;
}

export interface InspectionOrder extends CheckOrder {
  /** Makes it a drill, whose plaintext lies in `scratch` while it runs. */
  drill?: { identity: Identity; scratch: string };
  ownLine?: string;
}

export interface Inspection extends Checked, Pick<Drill, 'restored'> {
  survey: Survey;
}

export function viewPoints(survey: Survey, ownLine?: string, damaged: string[] = []): PointView[] {
  const isOwn = ({ line }: { line: string }) => Number(line === ownLine);
  return survey.points
    .toSorted((a, b) => isOwn(b) - isOwn(a) || a.line.localeCompare(b.line))
    .map((point) => ({
      id: point.id,
      sequence: point.sequence,
      createdAt: new Date(point.createdAt),
      storedAt: new Date(point.storedAt),
      sizeBytes: point.summary?.sizeBytes ?? null,
      line: point.line,
      own: ownLine === undefined ? null : point.line === ownLine,
      whole: survey.isWhole(point) && !damaged.includes(point.id),
    }));
}

/** A check, after a drill if there is an identity. */
export async function inspect(session: Session, order: InspectionOrder): Promise<Inspection> {
  const { drill: wanted, ownLine } = order;
  const survey = await Survey.take(session);
  const drilled =
    wanted &&
    (await withScratch(wanted.scratch, (scratch) =>
      drill(session, survey, { identity: wanted.identity, scratch, ownLine }),
    ));
  const checked = await checkVault(session, survey, { ...order, ...drilled });
  return { ...checked, survey, restored: drilled?.restored };
}

export function toReport({ traffic }: Session, inspection: Inspection): CheckReport {
  const { problems, survey, objectCount, restored } = inspection;
  return {
    ok: problems.length === 0,
    problems,
    pointCount: survey.points.length,
    objectCount,
    downloadedBytes: traffic.downloadedBytes,
    drilled: restored?.id ?? null,
  };
}
