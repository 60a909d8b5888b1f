import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { cellLayout } from '../../cell-layout.js';
import { CodedError, describeError, hasCode } from '../../errors.js';
import { asDamage } from '../../format/stored-snapshot.js';
import type * as RestoreTasks from '../../restore-tasks.js';
import type * as SnapshotTasks from '../../snapshot-tasks.js';
import type { Identity } from './age.js';
import type { Refusal } from './check.js';
import { newestOfEachLine } from './choose-point.js';
import { OpenedPoint } from './opened-point.js';
import type { Point } from './points.js';
import { add, type Session } from './session.js';
import type { Survey } from './survey.js';
import { vaultError } from './vault-errors.js';
import { signature, type VaultKey } from './vault-key.js';

const PROOFS = 'proofs/';

export interface Drill {
  refused: Refusal[];
  readObjects?: Set<string>;
  /** The point that was restored, if that went well. */
  restored?: Point;
}

/**
 * Opens every point that is meant for `identity`, and restores the newest into `scratch`.
 * @param ownLine Preferred, where the vault has points of several Cells.
 */
export async function drill(
  session: Session,
  survey: Survey,
  { identity, scratch, ownLine }: { identity: Identity; scratch: string; ownLine?: string },
): Promise<Drill> {
  const points = survey.points.length > 0 ? survey.points : survey.chains;
  const refused: Refusal[] = [];
  const refuse = ({ id }: Point, error: unknown) =>
    refused.push({ point: id, code: asDamage(error).code, message: describeError(error) });
  const opened: OpenedPoint[] = [];
  for (const point of points.filter(({ fault }) => !fault)) {
    try {
      opened.push(await OpenedPoint.open(session, point, identity));
    } catch (error) {
      if (!hasCode(error, 'VAULT_WRONG_IDENTITY')) refuse(point, error);
    }
  }
  const candidates = newestOfEachLine(points, ownLine);
  const isForUs = ({ line }: Point) =>
    line === ownLine || opened.some(({ point }) => point.line === line);
  const newest = candidates.find(isForUs) ?? candidates[0];
  if (!newest) throw vaultError('POINT_NOT_FOUND', 'it has none to drill.');
  if (newest.fault || refused.some(({ point }) => point === newest.id)) return { refused };
  const chosen = opened.find(({ point }) => point === newest);
  if (!chosen) throw vaultError('WRONG_IDENTITY');

  try {
    await rehearse(session, chosen, scratch);
    return { refused, readObjects: chosen.readObjects, restored: newest };
  } catch (error) {
    refuse(newest, error);
    return { refused, readObjects: chosen.readObjects };
  }
}

async function rehearse({ workers, progress }: Session, opened: OpenedPoint, scratch: string) {
  const [folder, target] = [join(scratch, 'snapshot'), join(scratch, 'cell')];
  await mkdir(folder);
  await opened.fetchInto(folder);
  const keyfile = await opened.keyfile(folder);
  const snapshots = workers.tasks<typeof SnapshotTasks>('engine/snapshot-tasks.js');
  const { problems } = await snapshots(
    'verifySnapshot',
    { ...cellLayout(scratch), state: scratch },
    folder,
    { deep: true },
    progress.handle,
  );
  if (problems[0]) throw new CodedError('invalid', problems[0].code, problems[0].message);
  const restores = workers.tasks<typeof RestoreTasks>('engine/restore-tasks.js');
  await restores('extractSnapshot', { folder, target, keyfile }, progress.handle);
}

/** Tells the Cell, through the vault, that an identity which it never sees opens its points. */
export async function leaveProof(session: Session, identity: Identity, fingerprint: string) {
  for (const recipient of identity.recipients) {
    const name = proofName(recipient, fingerprint);
    if (!(await session.destination.stat(name))) await add(session, name, Buffer.from('drilled\n'));
  }
}

export async function hasProof({ destination }: Session, key: VaultKey): Promise<boolean> {
  const names = (await destination.list(PROOFS)).map(({ name }) => name);
  return key.recipients.some((recipient) => names.includes(proofName(recipient, key.fingerprint)));
}

const proofName = (recipient: string, fingerprint: string) =>
  PROOFS + signature(recipient, `drilled ${fingerprint}`);
