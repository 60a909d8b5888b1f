import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { SCRATCH_PREFIX } from '../../base/cell-layout.js';
import { describeError, hasCode, toCodedError } from '../../base/errors.js';
import { commandText, namingCell } from '../../policy/command-text.js';
import { kindOfRecipient, undrillable, unusableRecipient } from '../../policy/recipients.js';
import { listChains } from '../../timeline/chains.js';
import { isDestinationInCell } from '../containment.js';
import { isFolderMissing, survivesDiskLoss } from '../destinations/same-disk.js';
import type { Identity } from './age.js';
import { type Reading, toProblem } from './check.js';
import { vaultError } from './errors.js';
import type { Recorded, VaultHandle } from './handle.js';
import { type CheckReport, inspect, toReport } from './inspection.js';
import type { StoredObjects } from './listing.js';
import { listPoints, markAsVault } from './points.js';
import { type Pruned, type PruneOrder, pruneVault } from './prune.js';
import { LOCAL_DAMAGE, type PushOrder, pushSnapshot, removeReplaced, repair } from './push.js';
import type { Session } from './session.js';

export interface PushReport {
  /** It is the point's id. */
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

/** It runs before a snapshot is taken, so that a vault which cannot be used costs none. */
export async function assertUsable(handle: VaultHandle, session: Session): Promise<void> {
  const { parts, vault } = handle;
  const { address, key } = vault;
  const kinds = key.recipients.map(kindOfRecipient);
  // A vault that an earlier release began goes on getting copies, and the verdict names its fault.
  const fault = unusableRecipient(kinds) ?? (vault.holds ? undefined : undrillable(kinds));
  if (fault) throw vaultError('RECIPIENT_UNUSABLE', fault);
  await session.run('assertRecipients', key.recipients);
  if (await isDestinationInCell(address, parts.cell)) throw vaultError('INSIDE_CELL');
  await listPoints(session);
  if (session.holds) return;
  await markAsVault(session);
  await handle.noteMarked();
}

export function push(
  handle: VaultHandle,
  { allowEmptyDestination, requested }: { allowEmptyDestination: boolean; requested: boolean },
): Promise<PushReport> {
  const { parts, vault, record, lineage } = handle;
  return handle.operate('push', async (opened) => {
    if (allowEmptyDestination) await assertMounted(handle);
    await assertUsable(handle, allowEmptyDestination ? { ...opened, holds: undefined } : opened);
    const writer = await handle.confirmWriter(opened);
    // From here on, a destination that is unmounted or emptied shows by its marker.
    const session = {
      ...opened,
      holds: allowEmptyDestination ? 'marker' : (opened.holds ?? 'marker'),
    } as const;
    const damage = record.get('damage');
    return parts.snapshots.sendOffsite(
      { purpose: 'vault', label: `For vault ${vault.name}`, requested },
      async (snapshot, folder) => {
        // Points of a bad database would push out the good ones. It is checked while objects are sent.
        const checked = parts.snapshots.assertGood(snapshot.id);
        checked.catch(() => undefined);
        const { holds, held } = await parts.snapshots.losses.forOffsite();
        const order = {
          key: vault.key,
          lineage,
          writer,
          folder,
          requested,
          holds,
          cellRoot: parts.cell.root,
          badCopies: damage?.badCopies ?? [],
          beforePoint: async (sequence: number) => {
            await checked;
            await handle.confirmWriter(session);
            await record.set('lastSequence', sequence);
          },
        };
        const unsent = await pushHeld(handle, session, order, held);
        const { point, summary, sentObjects, storedObjects } = await pushSnapshot(session, order);
        const { id, sequence, createdAt } = point;
        const warnings = [
          ...snapshot.warnings,
          ...unsent,
          ...(damage ? await repairDamage(handle, session, damage, storedObjects) : []),
        ];
        const { uploadedBytes } = session.traffic;
        await record.set('pushed', { at: parts.clock.now(), sequence, uploadedBytes });
        await handle.noteContents(session, storedObjects);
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

/**
 * Sends the states from before a sudden loss that the vault lacks. They go before the present one,
 * which so stays the newest point. Resolves with warnings.
 */
async function pushHeld(
  { parts, line }: VaultHandle,
  session: Session,
  order: PushOrder,
  held: { id: string; createdAt: number }[],
): Promise<string[]> {
  const warnings: string[] = [];
  const points = held.length > 0 ? await listPoints(session) : [];
  for (const { id, createdAt } of held) {
    if (points.some((point) => point.line === line && point.createdAt === createdAt)) continue;
    try {
      await parts.snapshots.using(id, (folder) =>
        pushSnapshot(session, { ...order, folder, requested: true }),
      );
    } catch (error) {
      if (!hasCode(error, 'SNAPSHOT_NOT_FOUND', ...LOCAL_DAMAGE)) throw error;
      warnings.push(
        `Snapshot ${id}, from before a sudden loss, was not sent: ${describeError(error)}`,
      );
    }
  }
  return warnings;
}

/** A fresh start must not be made in the mount point of a disk that is only away. */
async function assertMounted({ parts, vault, record }: VaultHandle): Promise<void> {
  if (await isFolderMissing(vault.address))
    throw vaultError('NOT_MOUNTED', 'its folder is missing. Mount it, or make the folder.');
  if (
    record.get('seen')?.survivesDiskLoss &&
    !(await survivesDiskLoss(vault.address, parts.cell.root))
  )
    throw vaultError(
      'NOT_MOUNTED',
      'its folder is now on the Cell’s own disk. If that is meant, remove the vault and add it again.',
    );
}

/** Repairs what a check found, and resolves with a warning for each point that stays damaged. */
async function repairDamage(
  handle: VaultHandle,
  session: Session,
  damage: Recorded<'damage'>,
  storedObjects: StoredObjects,
) {
  const { parts, vault, record } = handle;
  const bases = (await listChains(parts.cell)).map(({ baseFolder }) => baseFolder);
  const folders = [...(await parts.snapshots.folders()), ...bases];
  const faults = await repair(session, vault.key, damage, { storedObjects, folders });
  const lost = faults.map(({ point }) => point);
  // A check that ended meanwhile knows more.
  if (isDeepStrictEqual(damage, record.get('damage'))) {
    await record.set('damage', { ...damage, faults, lost });
  }
  if (!vault.appendOnly)
    await removeReplaced(session, vault.key, damage.badCopies).catch((error: unknown) =>
      parts.log.warn(`Damaged objects stay in vault ${vault.name}: ${describeError(error)}`),
    );
  const chains = lost.length > 0 ? await listPoints(session, 'chains/') : [];
  return lost.map((point) =>
    chains.some(({ id }) => id === point)
      ? `Chain ${point} of the timeline is damaged. The server sends again the moments that it still has. To see whether that repaired it, run: ${commandText(['vault check', vault.name], parts.cell.root)}`
      : `Point ${point} is damaged, and no local snapshot has what it lacks.`,
  );
}

export function check(
  handle: VaultHandle,
  reading: Reading,
  identity?: Identity,
): Promise<CheckReport> {
  const { parts, vault, record, line } = handle;
  const run = async (session: Session) => {
    const scratch = join(parts.cell.snapshots, `${SCRATCH_PREFIX}drill-${vault.name}`);
    if (identity) await mkdir(parts.cell.snapshots, { recursive: true, mode: 0o700 });
    const earlier = record.get('damage');
    // A check by hand reads every point, so that no copy outlasts damage that it finds.
    const found = await inspect(handle.cached(session, reading.isDue ?? (() => true)), {
      ...reading,
      cursor: record.get('checked')?.cursor,
      badCopies: earlier?.badCopies,
      refused: identity ? [] : earlier?.refused,
      drill: identity && { identity, scratch },
      ownLineage: line,
    });
    const { listing, problems, badCopies, refused, restored } = found;
    const own = new Set(listing.all.filter((point) => point.line === line).map(({ id }) => id));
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
    await handle.noteContents(session, listing.storedObjects);
    await handle.testAppendOnly(session);
    if (record.get('destruction')) problems.push(toProblem(vaultError('NOT_APPEND_ONLY'), []));
    if (record.missingSequence) problems.push(toProblem(vaultError('POINT_MISSING'), []));
    await record.set('checked', {
      at: parts.clock.now(),
      ok: problems.length === 0,
      cursor: found.cursor,
    });
    return toReport(session, found);
  };
  return handle.operate('check', run).catch(async (error: unknown) => {
    // A check that could not be carried out is the last check too, and it did not pass. A drill
    // may have failed over its identity, which says nothing of the vault.
    if (!identity && !toCodedError(error).isTransient)
      await record.set('checked', { ...record.get('checked'), at: parts.clock.now(), ok: false });
    throw error;
  });
}

export function prune(handle: VaultHandle, order: PruneOrder): Promise<Pruned> {
  const { vault, record, line, lineage } = handle;
  const run = async (session: Session) => {
    await handle.noteProof(session);
    const pruned = await pruneVault(handle.cached(session), {
      ...order,
      line,
      lineage,
      damaged: record.get('damage')?.faults.map(({ point }) => point),
      keepsEarlierKeys: !handle.isKeyProved,
      keepsUnlisted: handle.hasFailedPush,
    });
    const warnings = pruned.warnings.map((text) => namingCell(text, handle.parts.cell.root));
    return { ...pruned, warnings };
  };
  if (order.dryRun) return handle.reach(run);
  if (vault.appendOnly)
    throw vaultError('APPEND_ONLY', 'see "Prune from elsewhere" in docs/vaults.md.');
  return handle.operate('prune', async (session) => {
    await listPoints(session);
    await handle.confirmWriter(session);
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
