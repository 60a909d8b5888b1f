import { constants, existsSync } from 'node:fs';
import { access, mkdir } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { cellLayout, SCRATCH_PREFIX } from '../../base/cell-layout.js';
import { CodedError, describeError, hasCode } from '../../base/errors.js';
import { sha256Hex } from '../../base/io/blocks.js';
import { removeTree } from '../../base/io/durable.js';
import { pathExists } from '../../base/io/paths.js';
import type { ProgressHandle } from '../../base/progress.js';
import { stateBeforeLoss } from '../../policy/holds.js';
import { assertRootAsFits, type Extracted } from '../../restore/new-cell/extract.js';
import { assertVacant } from '../../restore/new-cell/fill-target.js';
import type * as RestoreTasks from '../../restore/tasks.js';
import type { Identity } from './age.js';
import { chooseState, type Wanted } from './choose.js';
import { OpenedPoint } from './opened-point.js';
import type { ListedPoint } from './points.js';
import { type Session, withScratch } from './session.js';
import { fetchMoment } from './timeline/opened-moment.js';

export interface RestoreOrder extends Wanted {
  identity: Identity;
  /** It is an absolute path that is missing or empty. */
  target: string;
  paths?: string[];
  /** The path under which Relay will see the new Cell. */
  rootAs?: string;
}

export interface Restored extends Extracted {
  /** The id of the point, or of the base that the moment continues from. */
  id: string;
  /** Tells the Cell from others that share its key. */
  line: string;
  createdAt: Date;
  momentAt: Date | null;
  target: string;
  downloadedBytes: number;
  warnings: string[];
}

/** A point is extracted as it arrives beside the target. A moment becomes a snapshot there first. */
export async function restoreFromVault(session: Session, order: RestoreOrder): Promise<Restored> {
  const { identity, target, paths, rootAs } = order;
  assertRootAsFits(rootAs, paths);
  await assertVacant(cellLayout(target));
  const { state, warnings, newestPoint } = await chooseState(session, identity, order);
  const run = session.workers.tasks<typeof RestoreTasks>('engine/restore/tasks.js');
  return withScratch(await scratchFor(target), async (scratch) => {
    const folder = join(scratch, 'snapshot');
    await mkdir(folder);
    const { opened, momentAt } =
      state instanceof OpenedPoint
        ? { opened: state, momentAt: null }
        : await fetchMoment(session, identity, state, { scratch, folder });
    const keyfile = paths ? undefined : await opened.keyfile(scratch);
    const extract = (progress: ProgressHandle) =>
      run(
        'extractSnapshot',
        { folder, isIncoming: !momentAt, target, paths, keyfile, rootAs },
        progress,
      );
    const extracted = momentAt
      ? await extract(session.progress.handle).catch((error: unknown) => {
          throw withWayBack(error, momentAt, newestPoint);
        })
      : await opened.fetchWhile(folder, paths, extract);
    const { id, line, createdAt } = opened.point;
    const { downloadedBytes } = session.traffic;
    const time = momentAt?.getTime() ?? createdAt;
    const good = stateBeforeLoss(opened.point.summary?.holds, time, session.clock.now());
    if (good !== undefined)
      warnings.push(
        `The Cell had a sudden loss before this state. If it lacks what you need, restore with --at ${new Date(good).toISOString()}.`,
      );
    return {
      id,
      line,
      createdAt: new Date(createdAt),
      momentAt,
      target,
      ...extracted,
      downloadedBytes,
      warnings,
    };
  });
}

/** A point's database was checked before it was sent. A moment has the database as it was, damage and all. */
function withWayBack(error: unknown, momentAt: Date, point?: ListedPoint): unknown {
  if (!hasCode(error, 'SNAPSHOT_DATABASE_CORRUPT')) return error;
  const orPoint = point
    ? `, or take the state of ${new Date(point.createdAt).toISOString()} with --point ${point.id}`
    : '';
  return new CodedError('invalid', 'SNAPSHOT_DATABASE_CORRUPT', describeError(error), {
    detail: `The database was damaged before ${momentAt.toISOString()}. Go further back with --at${orPoint}.`,
  });
}

/** The name is always the same for one target, so that a second run clears up after a killed one. */
async function scratchFor(target: string): Promise<string> {
  const name = `${SCRATCH_PREFIX}vault-${sha256Hex(target).slice(0, 12)}`;
  const existing = parentsOf(target).filter(pathExists);
  // A killed run may have made the target's parents, and so have worked further up.
  for (const parent of existing)
    if (existsSync(join(parent, name))) await removeTree(join(parent, name));
  const [nearest = tmpdir()] = existing;
  const isWritable = await access(nearest, constants.W_OK).then(
    () => true,
    () => false,
  );
  return join(isWritable ? nearest : tmpdir(), name);
}

/** The nearest comes first. */
function parentsOf(path: string): string[] {
  return dirname(path) === path ? [] : [dirname(path), ...parentsOf(dirname(path))];
}
