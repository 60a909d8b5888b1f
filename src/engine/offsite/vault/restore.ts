import { constants } from 'node:fs';
import { access, mkdir } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { cellLayout, SCRATCH_PREFIX } from '../../cell-layout.js';
import { pathExists } from '../../io/path-exists.js';
import { isPostdated } from '../../policy/copies.js';
import type * as RestoreTasks from '../../restore-tasks.js';
import { assertVacant } from '../../restore/fill-target.js';
import type { Identity } from './age.js';
import { choosePoint, newestOfEachLine, openFirst } from './choose-point.js';
import { OpenedPoint } from './opened-point.js';
import { type ListedPoint, listPoints } from './points.js';
import { withScratch } from './scratch.js';
import type { Session } from './session.js';
import { fetchMoment, findMoment, type Moment } from './timeline/opened-moment.js';
import { vaultError } from './vault-errors.js';
import { sha256Hex } from './vault-key.js';

export interface RestoreOrder {
  identity: Identity;
  /** Absolute; missing or empty. */
  target: string;
  point?: string;
  /** In epoch milliseconds. */
  at?: number;
  paths?: string[];
}

export interface Restored {
  /** The id of the point, or of the base that the moment continues from. */
  id: string;
  createdAt: Date;
  momentAt: Date | null;
  target: string;
  wholeCell: boolean;
  files: number;
  bytes: number;
  downloadedBytes: number;
  warnings: string[];
}

/** The point or the moment becomes an ordinary snapshot beside the target, which is touched only once all is checked. */
export async function restoreFromVault(session: Session, order: RestoreOrder): Promise<Restored> {
  const { identity, target, paths } = order;
  await assertVacant(cellLayout(target));
  const { state, warnings } = await chooseState(session, identity, order);
  const run = session.workers.tasks<typeof RestoreTasks>('engine/restore-tasks.js');
  return withScratch(await scratchFor(target), async (scratch) => {
    const folder = join(scratch, 'snapshot');
    await mkdir(folder);
    if (state instanceof OpenedPoint) await state.fetchInto(folder, { paths });
    const { opened, momentAt } =
      state instanceof OpenedPoint
        ? { opened: state, momentAt: null }
        : await fetchMoment(session, identity, state, { scratch, folder });
    const keyfile = paths ? undefined : await opened.keyfile(scratch);
    const extracted = await run(
      'extractSnapshot',
      { folder, target, paths, keyfile },
      session.progress.handle,
    );
    const { id, createdAt } = opened.point;
    const { downloadedBytes } = session.traffic;
    return {
      id,
      createdAt: new Date(createdAt),
      momentAt,
      target,
      ...extracted,
      downloadedBytes,
      warnings,
    };
  });
}

/** The point that is named; or else the later of the last point and the last moment, up to the time that is given. */
async function chooseState(
  session: Session,
  identity: Identity,
  { point, at }: RestoreOrder,
): Promise<{ state: OpenedPoint | Moment; warnings: string[] }> {
  const chains = point === undefined ? await listPoints(session, 'chains/') : [];
  if (chains.length === 0 && at === undefined) {
    const { opened, warnings } = await choosePoint(session, identity, { point });
    return { state: opened, warnings };
  }
  const isInTime = ({ createdAt }: ListedPoint) => createdAt <= (at ?? Infinity);
  const points = await listPoints(session);
  const candidates = [points, chains].flatMap((listed) =>
    newestOfEachLine(listed.filter(isInTime)),
  );
  if (candidates.length === 0) {
    const first = Math.min(...[...points, ...chains].map(({ createdAt }) => createdAt));
    throw vaultError(
      'OUT_OF_RANGE',
      `the earliest that it has is ${new Date(first).toISOString()}.`,
    );
  }
  const { opened, warnings } = await openFirst(
    session,
    identity,
    candidates.sort((a, b) => b.createdAt - a.createdAt),
  );
  const isOfLine = ({ line }: ListedPoint) => line === opened.point.line;
  const moment = await findMoment(session, chains.filter(isOfLine), at);
  const inTime = points.filter(isOfLine).filter(isInTime);
  const [newest] = inTime;
  // A point dated in the future was pushed under a wrong clock, so its date proves nothing.
  const dated = inTime.find((point) => !isPostdated(point, Date.now()));
  // So was a moment, unless it is this machine's clock that is behind.
  const isMomentPostdated =
    at === undefined && newest && newest === dated && (moment?.latest ?? 0) > Date.now();
  if (isMomentPostdated) {
    const last = new Date(moment?.latest ?? 0).toISOString();
    warnings.push(
      `The last moment is dated in the future, so point ${newest.id} was taken. To have the moment, use --at ${last}.`,
    );
  } else if (moment && moment.latest >= (dated?.createdAt ?? 0)) {
    const passedOver = `Point ${newest?.id ?? ''} is dated in the future, so the last moment was taken. To have the point, use --point.`;
    return { state: moment, warnings: newest === dated ? warnings : [...warnings, passedOver] };
  }
  // With no point, a base is a whole state too.
  const state = newest ? (await openFirst(session, identity, [newest])).opened : opened;
  const noMoment = `The vault has no later moment up to that time, so this is the state of ${new Date(state.point.createdAt).toISOString()}.`;
  return { state, warnings: at === undefined ? warnings : [...warnings, noMoment] };
}

/** Always the same for one target, so that a second run clears up after a killed one. */
async function scratchFor(target: string): Promise<string> {
  let parent = dirname(target);
  while (!pathExists(parent)) parent = dirname(parent);
  const isWritable = await access(parent, constants.W_OK).then(
    () => true,
    () => false,
  );
  return join(
    isWritable ? parent : tmpdir(),
    `${SCRATCH_PREFIX}vault-${sha256Hex(target).slice(0, 12)}`,
  );
}
