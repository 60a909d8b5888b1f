import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { SCRATCH_PREFIX } from '../cell-layout.js';
import { allFinished } from '../concurrency.js';
import { describeError } from '../errors.js';
import { liesInCell } from '../offsite/bundle/containment.js';
import type { Identity } from '../offsite/vault/age.js';
import { type Reading, toProblem } from '../offsite/vault/check.js';
import type { Holdings } from '../offsite/vault/holdings.js';
import { type CheckReport, inspect, toReport } from '../offsite/vault/inspection.js';
import { listPoints, markAsVault } from '../offsite/vault/points.js';
import { type Pruned, type PruneOrder, pruneVault } from '../offsite/vault/prune.js';
import { pushSnapshot } from '../offsite/vault/push.js';
import type { Recorded } from '../offsite/vault/record.js';
import { removeReplaced, repair } from '../offsite/vault/repair.js';
import type { Session } from '../offsite/vault/session.js';
import { vaultError } from '../offsite/vault/vault-errors.js';
import { vaultJobName } from '../policy/vault-verdict.js';
import { listChains } from '../timeline/chains.js';
import type { VaultHandle } from './vault-handle.js';

export interface PushReport {
  /** Of the point. */
  id: string;
  vault: string;
  sequence: number;
  snapshotId: string;
  createdAt: Date;
  sizeBytes: number;
  uploadedBytes: number;
  uploadedObjects: number;
  objectCount: number;
  warnings: string[];
}

/** Before a snapshot is taken for it. */
export async function assertUsable({ core, vault }: VaultHandle, session: Session): Promise<void> {
  const { address, key } = vault;
  await session.run('assertRecipients', key.recipients);
  if (address.kind === 'folder' && (await liesInCell(address.path, core.cell)))
    throw vaultError('INSIDE_CELL');
  await listPoints(session);
  if (!session.holds) await markAsVault(session);
}

export function push(handle: VaultHandle, allowEmptyDestination = false): Promise<PushReport> {
  const { core, vault, record, lineage } = handle;
  return handle.operate('push', async (opened) => {
    await assertUsable(handle, allowEmptyDestination ? { ...opened, holds: undefined } : opened);
    // From here on, a destination that is unmounted or emptied shows by its marker.
    const session = {
      ...opened,
      holds: allowEmptyDestination ? 'marker' : (opened.holds ?? 'marker'),
    } as const;
    const damage = record.get('damage');
    return core.snapshots.sendOffsite(
      'vault',
      `For vault ${vault.name}`,
      async (snapshot, folder) => {
        const order = {
          key: vault.key,
          lineage,
          folder,
          cellRoot: core.cell.root,
          badCopies: damage?.badCopies ?? [],
        };
        const { point, summary, sentObjects, holdings } = await pushSnapshot(session, order);
        const { id, sequence, createdAt } = point;
        const warnings = [
          ...snapshot.warnings,
          ...(damage ? await mend(handle, session, damage, holdings) : []),
        ];
        const { uploadedBytes } = session.traffic;
        await record.set('pushed', { at: Date.now(), sequence, uploadedBytes });
        await noteVault(handle, session, holdings);
        return {
          id,
          vault: vault.name,
          sequence,
          snapshotId: snapshot.id,
          createdAt: new Date(createdAt),
          sizeBytes: summary.sizeBytes,
          uploadedBytes,
          uploadedObjects: sentObjects,
          objectCount: summary.objects.length,
          warnings,
        };
      },
    );
  });
}

export function check(
  handle: VaultHandle,
  reading: Reading,
  identity?: Identity,
): Promise<CheckReport> {
  const { core, vault, record, line } = handle;
  return handle.operate('check', async (session) => {
    const scratch = join(core.cell.snapshots, `${SCRATCH_PREFIX}drill-${vault.name}`);
    if (identity) await mkdir(core.cell.snapshots, { recursive: true, mode: 0o700 });
    const earlier = record.get('damage');
    const found = await inspect(session, {
      ...reading,
      cursor: record.get('checked')?.cursor,
      badCopies: earlier?.badCopies,
      refused: identity ? [] : earlier?.refused,
      drill: identity && { identity, scratch },
      ownLine: line,
    });
    const { survey, problems, badCopies, refused, restored } = found;
    const own = new Set(survey.all.filter((point) => point.line === line).map(({ id }) => id));
    const faults = found.faults.filter(({ point }) => own.has(point));
    const lost =
      earlier?.lost.filter((point) => faults.some((fault) => fault.point === point)) ?? [];
    const message = problems[0]?.message ?? '';
    await record.set(
      'damage',
      (faults[0] ?? badCopies[0]) ? { faults, badCopies, refused, lost, message } : undefined,
    );
    if (restored?.summary?.key === vault.key.fingerprint)
      await record.set('provedKey', vault.key.fingerprint);
    await noteVault(handle, session, survey.holdings);
    if (record.isNewestMissing) problems.push(toProblem(vaultError('POINT_MISSING'), []));
    await record.set('checked', {
      at: Date.now(),
      ok: problems.length === 0,
      cursor: found.cursor,
    });
    return toReport(session, found);
  });
}

export function prune(handle: VaultHandle, order: PruneOrder): Promise<Pruned> {
  const { vault, record, line, lineage } = handle;
  const run = async (session: Session) => {
    await handle.noteProof(session);
    return pruneVault(session, {
      ...order,
      line,
      lineage,
      damaged: record.get('damage')?.faults.map(({ point }) => point),
      keepsEarlierKeys: !handle.isKeyProved,
      keepsUnlisted: record.get('pushFailure') !== undefined,
    });
  };
  if (order.dryRun) return handle.look(run);
  if (vault.appendOnly)
    throw vaultError('APPEND_ONLY', 'see "Prune from elsewhere" in docs/vaults.md.');
  return handle.operate('prune', async (session) => {
    const pruned = await run(session);
    const [damage, storage] = [record.get('damage'), record.get('storage')];
    const isLeft = (point: string) => !pruned.remove.some(({ id }) => id === point);
    if (damage)
      await record.set('damage', {
        ...damage,
        faults: damage.faults.filter(({ point }) => isLeft(point)),
        lost: damage.lost.filter(isLeft),
      });
    if (storage)
      await record.set('storage', {
        ...storage,
        sizeBytes: Math.max(storage.sizeBytes - pruned.freedBytes, 0),
      });
    await handle.noteListing(session);
    return pruned;
  });
}

async function noteVault(
  handle: VaultHandle,
  session: Session,
  { sizeBytes }: Holdings,
): Promise<void> {
  const [keepsVersions] = await allFinished([
    session.destination.keepsVersions(),
    handle.noteListing(session),
    handle.noteProof(session),
  ]);
  await handle.record.set('storage', { sizeBytes, keepsVersions });
}

/** Resolves with warnings. */
async function mend(
  handle: VaultHandle,
  session: Session,
  damage: Recorded<'damage'>,
  holdings: Holdings,
) {
  const { core, vault, record } = handle;
  const bases = (await listChains(core.cell)).map(({ baseFolder }) => baseFolder);
  const folders = [...(await core.snapshots.folders()), ...bases];
  const faults = await repair(session, vault.key, damage, { holdings, folders });
  const lost = faults.map(({ point }) => point);
  // A check that ended meanwhile knows more.
  if (isDeepStrictEqual(damage, record.get('damage'))) {
    await record.set('damage', { ...damage, faults, lost });
    await core.jobs.clearFailure(vaultJobName('check', vault.name));
  }
  if (!vault.appendOnly)
    await removeReplaced(session, vault.key, damage.badCopies).catch((error: unknown) =>
      core.log.warn(`Damaged objects stay in vault ${vault.name}: ${describeError(error)}`),
    );
  return lost.map((point) => `Point ${point} is damaged, and no local snapshot has what it lacks.`);
}
