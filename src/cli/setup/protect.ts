import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { cellLayout, isCell } from '../../engine/base/cell-layout.js';
import { CodedError } from '../../engine/base/errors.js';
import { resolveUserPath } from '../../engine/base/io/paths.js';
import { assertCellOrVacant } from '../../engine/claim-cell.js';
import type { Engine } from '../../engine/engine.js';
import { createVaultKey, parseAddress } from '../../engine/offsite/index.js';
import { RECOMMENDED_BACKUPS } from '../../engine/policy/recommended.js';
import { BACKUP_SETTINGS } from '../../engine/policy/settings.js';
import type { Status } from '../../engine/protection.js';
import { assertDatabaseUsable } from '../../engine/snapshots/index.js';
import { badSetting } from '../../platform/config/load-config.js';
import { commandConfig } from '../config.js';
import { cellGrant } from '../host/host.js';
import { type Cell, openCell, whenFree, withWorkers } from '../open-cell.js';
import { ownerTasks } from '../owner/as-owner.js';
import { grantIdentity, grantPath } from '../owner/command.js';
import { followAsRoot, otherOwnerOf } from '../owner/owner.js';
import type { Wire } from '../server-client.js';
import { printable, withProgressBar } from '../terminal.js';
import type { Answers } from './answers.js';
import type * as Self from './protect.js';
import type * as Vault from './vault.js';
import {
  type VaultOutcome,
  writeSheet,
  findVault,
  type Protected,
  setUpVault,
  type Step,
} from './vault.js';

/** The schedules that this switches on start at once in a running server, and take the same locks. */
const WAIT_SECONDS = 3600;

const SETTLE_MS = 10_000;

/** It is plain data, since another process may carry it out. */
export interface Order extends Answers {
  dataDir: string;
  /** The steps are not announced. */
  quiet?: boolean;
  /** An empty directory is not made a Cell, since Relay is still to start in it. */
  mustExist?: boolean;
  /** How many seconds to wait for a busy Cell. */
  wait?: number;
}

export interface Protection<Outcome = Protected> {
  vault: Outcome | null;
  status: Wire<Status>;
  /** The intervals that are in force, which earlier settings may have decided. */
  intervals: { backup: string; push: string | null };
}

/** This is all that `setup` does in a Cell. In another user's, root only makes the key and the vault's folder. */
export async function protectAsOwner(given: Order): Promise<Protection<VaultOutcome>> {
  const owner = otherOwnerOf(given.dataDir);
  if (!owner) return withSheet(await protect(given), writeSheet);

  const grant = cellGrant(given.dataDir, owner);
  if (grant.variables.RELAY_CELL_UNTRUSTED)
    throw badSetting('This Cell is one of this host’s, so run setup with --each');
  const run = ownerTasks<typeof Self>('cli/setup/protect.js', grant);
  const order = { ...given, dataDir: grant.folder };
  const address = order.destination ? parseAddress(order.destination) : undefined;
  if (address?.kind === 'folder')
    order.destination = await grantPath(grant, address.path, { make: true, show: false });
  const keyFile = address && order.keyOut && resolveUserPath(order.keyOut);
  if (keyFile && followAsRoot(keyFile, owner).isOwners) {
    const keyOut = await grantPath(grant, keyFile);
    const inOwners = ownerTasks<typeof Vault>('cli/setup/vault.js', grant);
    return withSheet(await run('protect', { ...order, keyOut }), (vault) =>
      inOwners('writeSheet', vault),
    );
  }
  if (keyFile && !existsSync(keyFile) && !(await run('hasVault', order)))
    await withWorkers((workers) =>
      createVaultKey({ cell: cellLayout(grant.folder), workers }, keyFile),
    );
  const keyOut = keyFile && existsSync(keyFile) ? await grantIdentity(grant, keyFile) : undefined;
  return withSheet(await run('protect', { ...order, keyOut }), writeSheet);
}

export function statusAsOwner(order: Order): Promise<Wire<Status>> {
  const owner = otherOwnerOf(order.dataDir);
  if (!owner) return statusOnceKept(order);
  const grant = cellGrant(order.dataDir, owner);
  const run = ownerTasks<typeof Self>('cli/setup/protect.js', grant);
  return run('statusOnceKept', { dataDir: grant.folder });
}

async function withSheet({ vault, ...rest }: Protection, write: typeof writeSheet) {
  return { ...rest, vault: vault && (await write(vault)) };
}

async function usableCell({ dataDir, wait, mustExist }: Order) {
  const command = new Command().setOptionValue('dataDir', dataDir).setOptionValue('wait', wait);
  const config = commandConfig(command);
  if (mustExist && !isCell(config.cell))
    throw new CodedError('not_found', 'CELL_NOT_FOUND', 'Relay has not started in this Cell yet.');
  await assertCellOrVacant(config.cell);
  await assertDatabaseUsable(config.cell);
  return { command, config };
}

export async function hasVault({ destination = '', ...order }: Order): Promise<boolean> {
  const { command, config } = await usableCell(order);
  return openCell(command, { here: true, config, ifMissing: 'create' }, async ({ engine }) =>
    Boolean((await findVault(engine, { ...order, destination })).name),
  );
}

/** Running it again changes only what the order names, and what is switched off. */
export async function protect(order: Order): Promise<Protection> {
  const { command, config } = await usableCell(order);
  const { vault, intervals } = await openCell(
    command,
    { here: true, config, ifMissing: 'create' },
    async (cell) => {
      const { engine } = cell;
      if (order.alertUrl) await engine.alertChannel.store(order.alertUrl);
      const vault = await switchOn(engine, order, (doing, work) => {
        if (!order.quiet) console.log(`${printable(doing)}…`);
        const running = () =>
          engine.operations.list().findLast(({ status }) => status === 'running');
        return withProgressBar(running, () => whenFree(command, work, WAIT_SECONDS));
      });
      const backup = engine.settings.read(BACKUP_SETTINGS).interval;
      return {
        vault,
        intervals: { backup, push: vault && engine.vaults.settings(vault.name).interval },
      };
    },
  );
  return openCell(command, { config }, async (cell) => ({
    vault,
    status: await settledStatus(cell),
    intervals,
  }));
}

async function switchOn(engine: Engine, answers: Answers, step: Step) {
  const { settings, snapshots, timeline } = engine;
  const { interval, destination } = answers;
  await settings.writeUnset(BACKUP_SETTINGS, RECOMMENDED_BACKUPS);
  await settings.write(BACKUP_SETTINGS, { enabled: true, interval });
  await timeline.configure({ enabled: true });
  if (destination) return setUpVault(engine, { ...answers, destination }, step);

  if (!(await snapshots.latest()))
    await step('Taking a first snapshot', () =>
      snapshots.create({ label: 'First backup', type: 'auto' }),
    );
  return null;
}

/** The status after a service has been started. */
export async function statusOnceKept(order: Order): Promise<Wire<Status>> {
  const { command, config } = await usableCell(order);
  const deadline = performance.now() + SETTLE_MS;
  for (;;) {
    const status = await openCell(command, { config }, settledStatus);
    if (status.keptBy || performance.now() >= deadline) return status;
    await sleep(500);
  }
}

/** What keeps the Cell takes a moment to notice the new settings, and to start the timeline. */
async function settledStatus({ call }: Cell): Promise<Wire<Status>> {
  const deadline = performance.now() + SETTLE_MS;
  for (;;) {
    const status = await call.protection.status();
    const isSettled = status.verdict === 'protected' || !status.keptBy;
    if (isSettled || performance.now() >= deadline) return status;
    await sleep(500);
  }
}
