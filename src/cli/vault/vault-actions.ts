import type { Command } from 'commander';
import { describeError, toCodedError } from '../../engine/errors.js';
import type { PushReport } from '../../engine/facade/vault-operations.js';
import { resolveUserPath } from '../../engine/io/user-path.js';
import { parseAddress } from '../../engine/offsite/destinations/address.js';
import type { VaultSettings } from '../../engine/offsite/vault/registry.js';
import { chooseVault } from '../../engine/offsite/vault/vault-name.js';
import { retentionRules } from '../../engine/policy/retention.js';
import { parseShare } from '../../engine/policy/vault-amounts.js';
import { badSetting } from '../../platform/config/load-config.js';
import type { Wire } from '../api-client.js';
import { commandConfig } from '../command-config.js';
import { print } from '../output.js';
import { type Session, toWire } from '../session.js';
import { whenFree } from '../wait.js';
import * as text from './vault-text.js';
import {
  accessOf,
  type AddressFlags,
  addressOf,
  onThisHost,
  throughCell,
  visiting,
  withWorkers,
} from './vault-ways.js';

type Flags<T = object> = T & AddressFlags & { json?: boolean };

/** Runs `work` on the vault that the command names, with the root of its routes. */
function onVault<T>(
  command: Command,
  work: (session: Session, name: string, path: string) => Promise<T>,
) {
  return throughCell(command, (session, names) => {
    const name = chooseVault(names, command.args[0]);
    return work(session, name, `/api/vaults/${name}`);
  });
}

export async function createKey(command: Command): Promise<void> {
  const flags = command.opts<Flags<{ out: string }>>();
  const { cell } = commandConfig(command);
  const { createVaultKey } = await import('../../engine/facade/vault-visit.js');
  const created = await withWorkers((workers) =>
    createVaultKey({ cell, workers }, resolveUserPath(flags.out)),
  );
  print(flags, created, text.createdKey);
}

export async function add(command: Command): Promise<void> {
  const flags = command.opts<
    Flags<{
      destination: string;
      recipient: string[];
      appendOnly?: boolean;
      limitUpload?: number;
    }>
  >();
  const definition = {
    destination: flags.destination,
    access: accessOf(flags),
    recipients: flags.recipient,
    appendOnly: flags.appendOnly ?? false,
    uploadBytesPerSecond: flags.limitUpload,
  };
  const added = await onThisHost(command, (_, { vaults }) =>
    vaults.add(command.args[0] ?? '', definition),
  );
  print(flags, toWire(added), text.added);
}

export async function remove(command: Command): Promise<void> {
  const removed = await onThisHost(command, (_, { vaults }) =>
    vaults.remove(command.args[0] ?? ''),
  );
  print(
    command.opts<Flags>(),
    removed,
    ({ name }) => `Vault ${name} is forgotten. Its data stays.`,
  );
}

export async function status(command: Command): Promise<void> {
  const [typed] = command.args;
  const vaults = await throughCell(command, async (session, names) => {
    const all = await session.call({
      http: ['GET', '/api/vaults'],
      local: (engine) => engine.vaults.list(),
    });
    return all.vaults.filter(
      ({ name }) => typed === undefined || name === chooseVault(names, typed),
    );
  });
  print(command.opts<Flags>(), { vaults }, text.vaults);
  if (vaults.some(({ reasons }) => reasons.length > 0)) process.exitCode = 1;
}

export async function settings(command: Command): Promise<void> {
  const { json, ...typed } = command.opts<Flags<Partial<VaultSettings>>>();
  const { checkedSettings } = await import('../checked-settings.js');
  const { UpdateVaultSettingsDto } = await import('../../recovery/vaults/vault-settings.dto.js');
  const changes = await checkedSettings(UpdateVaultSettingsDto, typed);
  const stored = await onVault(command, async (session, name, path) => {
    await session.call({
      http: ['PUT', `${path}/settings`, changes],
      local: ({ vaults }) => vaults.configure(name, changes).then(() => ({})),
    });
    return session.call({
      http: ['GET', `${path}/settings`],
      local: ({ vaults }) => vaults.settings(name),
    });
  });
  print({ json }, stored, text.settings);
}

/** With several vaults and no name, one that fails keeps no other from its push. */
export async function push(command: Command): Promise<void> {
  const { json, ...request } = command.opts<Flags<{ allowEmptyDestination?: boolean }>>();
  await throughCell(command, async (session, names) => {
    const pushTo = (name: string) =>
      session.showingProgress('vault-push', () =>
        session.call({
          http: ['POST', `/api/vaults/${name}/push`, request],
          local: ({ vaults }) => vaults.push(name, request),
        }),
      );
    if (command.args.length > 0 || names.length < 2) {
      print({ json }, await pushTo(chooseVault(names, command.args[0])), text.pushed);
      return;
    }
    const pushes: Wire<PushReport>[] = [];
    for (const name of names) {
      try {
        pushes.push(await pushTo(name));
      } catch (error) {
        console.error(`${toCodedError(error).code}: Vault ${name}: ${describeError(error)}`);
        process.exitCode = 1;
      }
    }
    print({ json }, { pushes }, () => pushes.map(text.pushed).join('\n'));
  });
}

export async function list(command: Command): Promise<void> {
  const address = addressOf(command);
  const listed = address
    ? toWire(await visiting(address, (visit) => visit.points()))
    : await onVault(command, (session, name, path) =>
        session.call({
          http: ['GET', `${path}/points`],
          local: ({ vaults }) => vaults.points(name),
        }),
      );
  print(command.opts<Flags>(), listed, text.points);
}

export async function check(command: Command): Promise<void> {
  const { readData, identity, json } =
    command.opts<Flags<{ readData?: string; identity?: string }>>();
  const options = {
    share: parseShare(readData),
    identityFile: identity && resolveUserPath(identity),
  };
  const address = addressOf(command);
  const run = (session: Session, name?: string, path = '') =>
    session.showingProgress('vault-check', () =>
      session.call({
        http: ['POST', `${path}/check`, { readData }],
        local: ({ vaults }) => vaults.check(name, options),
      }),
    );
  const report = address
    ? await visiting(address, (visit) => visit.check(options))
    : await (identity
        ? onThisHost(command, (session) => run(session, command.args[0]))
        : onVault(command, run));
  print({ json }, report, text.checked);
  if (!report.ok) process.exitCode = 1;
}

export async function prune(command: Command): Promise<void> {
  const flags = command.opts<
    Flags<
      Partial<VaultSettings> & {
        dryRun?: boolean;
        line?: string;
        trustUntil?: string;
        momentsSince?: string;
        remove?: string[];
      }
    >
  >();
  const { json, dryRun, line, remove: named } = flags;
  const order = { dryRun, remove: named, trustUntil: await timeOf(flags.trustUntil) };
  const address = addressOf(command);
  const since = await timeOf(flags.momentsSince);
  const timeline = since === undefined ? undefined : { windowMs: Date.now() - since };
  if ((line ?? timeline) && !address)
    throw badSetting('--line and --moments-since need --destination; a Cell knows its own');
  // The server's route knows the stored settings and nothing else.
  const isPlain = Object.keys(flags).every((flag) =>
    ['json', 'dryRun', 'pathStyle'].includes(flag),
  );
  const run = (session: Session, name?: string, path = '') =>
    session.showingProgress('vault-prune', () =>
      session.call({
        http: ['POST', `${path}/prune`, { dryRun }],
        local: ({ vaults }) => vaults.prune(name, { ...order, rules: flags }),
      }),
    );
  const pruned = address
    ? await visiting(address, (visit) =>
        visit.prune({ ...order, line, timeline, rules: retentionRules(flags) }),
      )
    : await (isPlain
        ? onVault(command, run)
        : onThisHost(command, (session) => run(session, command.args[0])));
  print({ json }, pruned, text.pruned);
}

export async function fetch(command: Command): Promise<void> {
  const { identity, point, json } = command.opts<Flags<{ identity: string; point?: string }>>();
  const source = addressOf(command) ?? command.args[0];
  const fetched = await onThisHost(command, (session, { vaults }) =>
    session.showingProgress('vault-fetch', () =>
      whenFree(command, () =>
        vaults.fetch(source, { identityFile: resolveUserPath(identity), point }),
      ),
    ),
  );
  print({ json }, toWire(fetched), text.fetched);
}

export async function restore(command: Command): Promise<void> {
  const flags = command.opts<
    Flags<{
      identity: string;
      targetDataDir: string;
      point?: string;
      at?: string;
      path?: string[];
    }>
  >();
  const destination = flags.destination ?? commandConfig(command).vault.destination;
  if (!destination) throw badSetting('give the vault’s address with --destination');
  const order = {
    identityFile: resolveUserPath(flags.identity),
    target: resolveUserPath(flags.targetDataDir),
    point: flags.point,
    at: await timeOf(flags.at),
    paths: flags.path,
  };
  const restored = await visiting(parseAddress(destination, accessOf(flags)), (visit) =>
    visit.restore(order),
  );
  print(flags, toWire(restored), text.restored);
}

async function timeOf(typed?: string): Promise<number | undefined> {
  if (typed === undefined) return undefined;
  const { understandTime } = await import('../timeline/typed-time.js');
  return understandTime(typed, console.error).getTime();
}
