import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import type { Address } from '../../engine/base/address.js';
import { cellLayout } from '../../engine/base/cell-layout.js';
import { CodedError } from '../../engine/base/errors.js';
import { writeDurably } from '../../engine/base/io/durable.js';
import { liesIn, resolveUserPath } from '../../engine/base/io/paths.js';
import {
  addressText,
  createVaultKey,
  parseAddress,
  readIdentityFile,
  readIdentityText,
  recordOwner,
  resolveAddress,
  vaultsBelow,
  vaultTasks,
} from '../../engine/offsite/index.js';
import { badSetting } from '../../platform/config/load-config.js';
import { describeService } from '../commands/setup.js';
import { accessOf } from '../commands/vault.js';
import { withWorkers } from '../open-cell.js';
import { type Grant, ownerTasks, viewOf } from '../owner/as-owner.js';
import { makeFolderFor, otherOwnerOf, type Owner } from '../owner/owner.js';
import { forgetCell, rememberCells, rememberedCells } from '../remembered-cells.js';
import { ask, type SetupFlags } from '../setup/answers.js';
import type * as Protect from '../setup/protect.js';
import { hostSheet } from '../setup/recovery-sheet.js';
import {
  hasTemplate,
  type Installed,
  installService,
  ownCommand,
  planTemplate,
} from '../setup/service.js';
import { INSTANCE, templateUnit } from '../setup/systemd-unit.js';
import { sheetBeside } from '../setup/vault.js';
import { lines, print, printable, table } from '../terminal.js';
import { describeFailures, forEachCell, requireRoot } from './each.js';
import {
  accessVariables,
  confinementOf,
  type Host,
  hostedGrant,
  hostFolder,
  readHost,
  realPrefix,
  sharedFile,
  sharedVariables,
  storeHost,
  variableFiles,
} from './host.js';
import {
  isCellName,
  nameAt,
  namesFound,
  parsePattern,
  type Pattern,
  patternText,
  rootOf,
} from './pattern.js';

/** A Cell can make its turn last for ever, and those after it would get no unit. A first push takes longest. */
const [FIRST_TURN_MS, LATER_TURN_MS] = [12 * 3600_000, 3600_000];

type Order = Omit<Protect.Order, 'dataDir'>;

/** The vaults' prefix and their one key. The identity is there only while its file is on this host. */
interface Offsite {
  prefix: Address;
  recipients: string;
  identity?: Grant['identity'];
}

type Outcome = Omit<Awaited<ReturnType<typeof protectEach>>, 'host' | 'hasChanged'> & {
  service: Installed | null;
  /** The template, to install by other means. It is null once `setup` has written it. */
  unit: string | null;
};

export async function setUpEach(
  { yes, json, ...flags }: SetupFlags & { each: string },
  command: Command,
) {
  const { dataDir, wait } = command.optsWithGlobals<{ dataDir?: string; wait?: number }>();
  if (dataDir !== undefined) throw badSetting('give either --each or --data-dir');
  requireRoot();
  const pattern = parsePattern(flags.each);
  const standing = {
    destination: readHost()?.prefix,
    service: hasTemplate() ? ('system' as const) : undefined,
  };
  const given = { ...standing, ...flags, dataDir: flags.each };
  const answers = yes ? given : await ask(given, flags.each);
  const { service: kind = 'none', unitDir } = answers;
  if (kind !== 'system' && (kind !== 'none' || unitDir))
    throw badSetting('With --each the only service is --service system');

  const { host, hasChanged, ...outcome } = await protectEach(pattern, {
    ...answers,
    quiet: json,
    wait,
  });
  const owner = outcome.cells.flatMap((cell) => ('error' in cell ? [] : cell.owner))[0];
  const unit = owner ? unitFor(host, owner) : null;
  // A Cell that fails today keeps its instance, and only one that never succeeded gets none.
  const instances = { kept: takenIn(pattern).sort(), gone: outcome.gone, areOutdated: hasChanged };
  const plan =
    unit &&
    kind === 'system' &&
    planTemplate(unit, instances, { unitDir, environmentFile: sharedFile() });
  const service = plan ? await installService(plan, { start: !unitDir }) : null;
  print<Outcome>({ json }, { ...outcome, service, unit: service ? null : unit }, describe);
  if (service?.error) process.exitCode = 1;
}

const takenIn = (pattern: Pattern) =>
  rememberedCells().flatMap(({ dataDir }) => nameAt(pattern, dataDir) ?? []);

function unitFor(host: Host, owner: Owner): string {
  const { root, vaultFolder, variables } = confinementOf(host, INSTANCE);
  const writable = vaultFolder ? [root, vaultFolder] : [root];
  return templateUnit({
    dataDir: root,
    command: ownCommand(),
    environment: variables,
    environmentFiles: variableFiles(INSTANCE),
    view: viewOf({ ...hostedGrant(host, INSTANCE, owner), writable }),
  });
}

function describe({ cells, gone, keyFile, recoverySheet, service, unit }: Outcome): string {
  const done = cells.flatMap((cell) => ('error' in cell ? [] : cell));
  const rows = done.map(({ name, isNew, owner, destination, keyProved }) => [
    name,
    `${owner.uid}:${owner.gid}`,
    destination ?? 'none',
    [isNew && 'new', destination && !keyProved && 'key not proved'].filter(Boolean).join(', '),
  ]);
  return [
    service ? describeService(service, sharedVariables()) : [],
    unit
      ? [
          'Nothing runs on a schedule yet. Add --service system to install this as relay-ops@.service:',
          '',
          unit.trimEnd(),
        ]
      : [],
    keyFile && recoverySheet
      ? [
          'Now move these two files off this host. Without the key nobody can open the vaults.',
          ...[keyFile, recoverySheet].map((file) => `  ${printable(file)}`),
        ]
      : [],
    rows.length > 0 ? [table(['CELL', 'OWNER', 'VAULT', ''], rows)] : [],
    gone.map((name) => `The Cell ${name} is gone, and is forgotten. Its vault stays.`),
    describeFailures(cells),
  ]
    .flatMap((part) => (part.length > 0 ? `\n${lines(part)}` : []))
    .join('\n');
}

/** Protects each Cell that fits `pattern`. Running it again takes in the new ones, and lets go of those that are gone. */
async function protectEach(pattern: Pattern, order: Order) {
  const earlier = readHost();
  if (earlier && rootOf(earlier.pattern, '*') !== rootOf(pattern, '*'))
    throw badSetting(
      `This host’s Cells are at ${patternText(earlier.pattern)}. If they have moved, remove ${hostFolder()} first`,
    );
  const names = namesFound(pattern);
  if (names.length === 0)
    throw new CodedError('not_found', 'CELL_NOT_FOUND', `No folder fits ${patternText(pattern)}.`);
  const known = takenIn(pattern);

  const offsite = await prepareOffsite(pattern, order, { earlier, hasCells: known.length > 0 });
  const access = await accessVariables(offsite?.prefix);
  if (access.AWS_SESSION_TOKEN)
    throw badSetting(
      'These credentials expire. Give a lasting access key, or none for the machine’s own role',
    );
  const host = { pattern, prefix: offsite && addressText(offsite.prefix) };
  const hasChanged = await storeHost(host, {
    ...access,
    RELAY_VAULT_RECIPIENTS: offsite?.recipients,
    RELAY_ALERT_URL: order.alertUrl?.replaceAll("'", '%27'),
  });

  // The new ones come first, since they have nothing yet and an old one may be busy.
  const turns = names.map((name) => ({ name, isNew: !known.includes(name) }));
  turns.sort((a, b) => Number(b.isNew) - Number(a.isNew));
  const cells = await forEachCell(turns, async ({ name, isNew }) => {
    if (!order.quiet) console.log(`Cell ${printable(name)}`);
    return { isNew, ...(await protectOne(host, { name, isNew }, order, offsite)) };
  });
  const gone = known.filter((name) => !existsSync(rootOf(pattern, name)));
  for (const name of gone) await forgetCell(rootOf(pattern, name));

  const proof = cells.flatMap((cell) => ('error' in cell ? [] : (cell.sheet ?? [])))[0];
  const recoverySheet = proof && offsite ? sheetBeside(proof.keyFile) : null;
  if (proof && offsite && recoverySheet)
    await writeDurably(
      recoverySheet,
      hostSheet({ ...proof, root: patternText(pattern), address: offsite.prefix }),
    );
  return {
    host,
    hasChanged,
    cells: cells.map((cell) => ('error' in cell ? cell : { ...cell, sheet: undefined })),
    gone,
    keyFile: offsite?.identity?.file ?? null,
    recoverySheet,
  };
}

async function protectOne(
  host: Host,
  { name, isNew }: { name: string; isNew: boolean },
  order: Order,
  offsite?: Offsite,
) {
  if (!isCellName(name))
    throw badSetting('A Cell’s name has up to 63 letters, digits, dots, dashes and underscores');
  const { root, vaultFolder, variables } = confinementOf(host, name);
  const owner = otherOwnerOf(root);
  if (!owner) throw badSetting(`${root} belongs to root, and a link in it could lead anywhere`);
  if (offsite) await recordOwner(offsite.prefix, name, owner);
  if (vaultFolder) await makeFolderFor(owner, vaultFolder, 0o700);

  const grant = { ...hostedGrant(host, name, owner), identity: offsite?.identity };
  const { interval, quiet, wait } = order;
  const run = ownerTasks<typeof Protect>('cli/setup/protect.js', grant, {
    timeoutMs: isNew ? FIRST_TURN_MS : LATER_TURN_MS,
  });
  const { vault, status } = await run('protect', {
    ...{ interval, quiet, wait, dataDir: root, mustExist: true },
    destination: variables.RELAY_VAULT_DESTINATION,
    keyOut: offsite?.identity?.file,
  });
  await rememberCells({ dataDir: root });
  const { sheet, destination = null, keyProved = false } = vault ?? {};
  return { dataDir: root, owner, destination, keyProved, status, sheet };
}

/** Reaches the store and settles the key, before anything is recorded. */
async function prepareOffsite(
  pattern: Pattern,
  order: Order,
  { earlier, hasCells }: { earlier?: Host; hasCells: boolean },
): Promise<Offsite | undefined> {
  const destination = order.destination ?? earlier?.prefix;
  if (destination === undefined) return undefined;
  const typed = realPrefix(parseAddress(destination, accessOf(order)));
  const isSame = addressText(typed) === earlier?.prefix;
  const stored = isSame ? sharedVariables() : {};
  for (const [name, value] of Object.entries(stored)) process.env[name] ??= value;
  const prefix = await resolveAddress(typed);

  const file = order.keyOut && resolveUserPath(order.keyOut);
  for (const path of [file, prefix.kind === 'folder' && prefix.path])
    if (path && (await liesIn(path, pattern.above)))
      throw badSetting(`${path} must lie outside ${pattern.above}, where the Cells are`);
  const isEmpty = (await vaultsBelow(prefix)).length === 0;
  if (isEmpty && isSame && hasCells && prefix.kind === 'folder')
    throw badSetting(
      `${prefix.path} has none of the vaults. Mount it, or give another --destination`,
    );

  const recorded = stored.RELAY_VAULT_RECIPIENTS;
  if (recorded && !(file && existsSync(file))) return { prefix, recipients: recorded };
  if (!file) throw badSetting('new vaults need --key-out, the file for their key');
  if (!existsSync(file) && !isEmpty)
    throw badSetting('That address has vaults already. Give the file with their key as --key-out');
  const recipients = await withWorkers(async (workers) => {
    if (!existsSync(file)) await createVaultKey({ cell: cellLayout(pattern.above), workers }, file);
    return (await readIdentityFile(vaultTasks(workers), file)).recipients;
  });
  if (recorded && !recipients.some((one) => recorded.includes(one)))
    throw badSetting(`${file} is not the key of these vaults. A new key needs a new --destination`);
  return {
    prefix,
    recipients: recorded ?? recipients.join(' '),
    identity: { file, text: await readIdentityText(file) },
  };
}
