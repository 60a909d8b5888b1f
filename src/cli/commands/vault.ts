import { type Command, Option } from 'commander';
import prettyBytes from 'pretty-bytes';
import type { Address, S3Access } from '../../engine/base/address.js';
import { describeError, hasCode, toCodedError } from '../../engine/base/errors.js';
import { resolveUserPath } from '../../engine/base/io/paths.js';
import { Progress } from '../../engine/base/progress.js';
import type {
  CheckReport,
  FetchReport,
  Listing,
  PointChoice,
  PointView,
  Pruned,
  PushReport,
  Restored,
  TakeOverReport,
  VaultBelow,
  VaultView,
  VaultVisit,
} from '../../engine/offsite/index.js';

import { commandText } from '../../engine/policy/command-text.js';
import { retentionRules } from '../../engine/policy/retention.js';
import { VAULT_SETTINGS, type VaultSettings } from '../../engine/policy/settings.js';
import { parseRate, parseShare, RATE_RULE } from '../../engine/policy/vault-amounts.js';
import { ordinalOf } from '../../engine/policy/writer.js';
import { badSetting } from '../../platform/config/load-config.js';
import { commandConfig, withCellNamed } from '../config.js';
import { interruptible, openCell, withWorkers } from '../open-cell.js';
import {
  addCommand,
  addRetentionFlags,
  addSettingFlags,
  filled,
  refuse,
  rootAsOption,
  takeOverOption,
} from '../options.js';
import type { Owner } from '../owner/owner.js';
import { toWire, type Wire } from '../server-client.js';
import {
  describePlan,
  describeRepairedPaths,
  type JsonFlag,
  lines,
  localTime,
  print,
  printable,
  table,
  warningLines,
  withProgressBar,
} from '../terminal.js';
import { readOrChange } from './schedule.js';
import { describeWriter, takeOverRestored } from './take-over.js';

const ELSEWHERE = 'work on the vault in this folder or at s3://bucket/prefix, with no Cell';

const IDENTITY = 'the age identity: a file, or a pipe such as /dev/stdin';

const POINT = 'the id of a point, or its start (default: the newest)';

const LINE = 'which Cell is meant, as the recovery sheet or `vault list` names it';

const TRUST_UNTIL = 'after a theft: hide all that was stored later, by the store’s clock';
const PROBLEMS_SHOWN = 20;

// The ways in which a command reaches a vault.

interface AddressFlags extends S3Access {
  destination?: string;
}

type Flags<T = object> = T & AddressFlags & JsonFlag;

const offsite = () => import('../../engine/offsite/index.js');

export function addVaultCommands(program: Command): void {
  const vault = program
    .command('vault')
    .description('incremental off-site copies, encrypted to a public key');
  const key = vault.command('key').description('the identity that opens a vault');
  const define = (
    usage: string,
    description: string,
    action: (command: Command) => Promise<void>,
    parent = vault,
  ) =>
    addCommand(parent, usage, description).action(function (this: Command) {
      return action(this);
    });

  define(
    'create',
    'write an identity and print its recipient; never overwrites',
    createKey,
    key,
  ).requiredOption('--out <file>', 'the new file', filled);

  withAddress(
    define('add <name>', 'check a destination, and record it as a vault', add),
    'a folder or s3://bucket/prefix',
    true,
  )
    .requiredOption('--recipient <key...>', 'age public keys; each one’s identity opens the vault')
    .option('--append-only', 'never remove anything from this host')
    .option('--removable', 'a disk that may be absent; it is pushed to when it appears')
    .option('--limit-upload <rate>', 'such as 500kB or 20Mbit, a second', rate);

  define('remove <name>', 'forget a vault, and leave its data', remove);

  define('status [name]', 'show the vaults as they were last seen', status);

  addSettingFlags(
    define('settings [name]', 'show or change the schedule and retention', settings),
    VAULT_SETTINGS,
  );

  define(
    'push [name]',
    'take a snapshot, and send what the vault lacks (default: each vault)',
    push,
  ).option('--allow-empty-destination', 'start over in one vault, whose earlier points are gone');

  withAddress(
    define('list [name]', 'list the points, or the vaults below a prefix', list),
    ELSEWHERE,
  ).option('--trust-until <time>', TRUST_UNTIL, filled);

  withAddress(
    define('check [name]', 'check that every object is there; with an identity, drill', check),
    ELSEWHERE,
  )
    .addOption(
      new Option(
        '--read-data [share]',
        'also download and hash all objects, or a share: --read-data=10%',
      )
        .preset('100%')
        .argParser(share),
    )
    .option('--identity <file>', IDENTITY, filled);

  addRetentionFlags(
    withAddress(
      define('prune [name]', 'remove old points, and then unused objects', prune),
      ELSEWHERE,
    ),
    VAULT_SETTINGS,
  )
    .option('--dry-run', 'only show what would go')
    .option(
      '--line <line>',
      'with --destination: whose points to prune, if several Cells use it',
      filled,
    )
    .option(
      '--trust-until <time>',
      'neither count nor remove points that were stored later',
      filled,
    )
    .option('--moments-since <time>', 'with --destination: let the timeline before then go', filled)
    .option('--remove <point...>', 'remove these points, whatever the rules say');

  withAddress(
    define('fetch [name]', 'make a point a local snapshot', fetch),
    'fetch from the vault at this address',
  )
    .requiredOption('--identity <file>', IDENTITY, filled)
    .option('--point <id>', POINT, filled)
    .option('--line <line>', LINE, filled)
    .option('--trust-until <time>', TRUST_UNTIL, filled);

  withAddress(
    define('restore', 'make a new Cell from a vault, or get some of its files', restore),
    'a folder or s3://bucket/prefix (RELAY_VAULT_DESTINATION)',
  )
    .requiredOption('--identity <file>', IDENTITY, filled)
    .option('--target-data-dir <path>', 'a missing or empty directory', filled)
    .addOption(
      new Option(
        '--each <pattern>',
        'as root: restore each vault below the address, with its name for the *',
      )
        .argParser(filled)
        .conflicts(['targetDataDir', 'point', 'path']),
    )
    .option('--only <name...>', 'with --each: only these vaults')
    .option('--owner <uid:gid>', 'with --each: the Cells’ owner, if not the recorded one', owner)
    .option('--point <id>', POINT, filled)
    .option('--line <line>', LINE, filled)
    .option('--trust-until <time>', TRUST_UNTIL, filled)
    .addOption(
      new Option('--at <time>', 'the timeline’s last moment up to then, such as "yesterday 14:03"')
        .argParser(filled)
        .conflicts('point'),
    )
    .option('--path <path...>', 'only these files and folders, from the Cell’s root')
    .addOption(rootAsOption())
    .addOption(takeOverOption().conflicts('path'));
}

function withAddress(command: Command, description: string, isRequired = false): Command {
  return command
    .addOption(
      new Option('--destination <address>', description)
        .argParser(filled)
        .makeOptionMandatory(isRequired),
    )
    .option('--endpoint <url>', 'of an S3 store other than AWS (AWS_ENDPOINT_URL)', filled)
    .option('--profile <name>', 'the AWS profile with its credentials (AWS_PROFILE)', filled)
    .option('--region <name>', 'its region, if not that of the profile or AWS_REGION', filled)
    .option('--no-path-style', 'put the bucket in the host name, although it has its own endpoint');
}

const rate = (text: string) => parseRate(text) ?? refuse(`It must be ${RATE_RULE}.`);

function owner(text: string): Owner {
  const [, uid, gid = uid] = /^([1-9]\d{0,8})(?::([1-9]\d{0,8}))?$/.exec(text) ?? [];
  return uid
    ? { uid: Number(uid), gid: Number(gid) }
    : refuse('Give numbers other than root’s, such as 10001:10001.');
}

const share = (text: string) =>
  parseShare(text) === undefined
    ? refuse('Give a percentage such as 10%, or put --read-data after the name.')
    : text;

async function createKey(command: Command) {
  const flags = command.opts<Flags<{ out: string }>>();
  const { cell } = commandConfig(command);
  const { createVaultKey } = await offsite();
  const created = await withWorkers((workers) =>
    createVaultKey({ cell, workers }, resolveUserPath(flags.out)),
  );
  print(flags, created, describeKey);
}

async function add(command: Command) {
  const [name = ''] = command.args;
  const flags = command.opts<
    Flags<{
      destination: string;
      recipient: string[];
      appendOnly?: boolean;
      removable?: boolean;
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
  const added = await openCell(command, { here: true }, (cell) =>
    cell.audited(`vault add ${name}`).vaults.add(name, definition, { removable: flags.removable }),
  );
  print(flags, added, () => withCellNamed(command, describeAdded(added)));
}

async function remove(command: Command) {
  const [typed = ''] = command.args;
  const removed = await openCell(command, { here: true }, (cell) =>
    cell.audited(`vault remove ${typed}`).vaults.remove(typed),
  );
  print(
    command.opts<Flags>(),
    removed,
    ({ name }) => `Vault ${name} is forgotten. Its data stays.`,
  );
}

async function status(command: Command) {
  const [name] = command.args;
  const all = await openCell(command, { vaults: true }, async ({ call }) =>
    name === undefined ? call.vaults.list() : { vaults: [await call.vaults.view(name)] },
  );
  print(command.opts<Flags>(), all, () => withCellNamed(command, describeVaults(all)));
  if (all.vaults.some(({ reasons }) => reasons.length > 0)) process.exitCode = 1;
}

async function settings(command: Command) {
  const { json, ...changes } = command.opts<JsonFlag>();
  const [stored = {}] = Object.values(
    await readOrChange(command, 'vault', command.args[0], changes),
  );
  print({ json }, stored, () => table(['SETTING', 'VALUE'], Object.entries(stored)));
}

/** With several vaults and no name, one that fails keeps no other from its push. */
async function push(command: Command) {
  const [typed] = command.args;
  const { json, ...request } = command.opts<Flags<{ allowEmptyDestination?: boolean }>>();
  await openCell(command, { vaults: true }, async (cell) => {
    const pushTo = (name?: string) =>
      cell.showingProgress('vault-push', () => cell.call.vaults.push(name, request));
    const names = await cell.call.vaults.names();
    if (typed !== undefined || names.length < 2 || request.allowEmptyDestination) {
      print({ json }, await pushTo(typed), describePush);
      return;
    }
    const pushes: Wire<PushReport>[] = [];
    for (const name of names) {
      try {
        pushes.push(await pushTo(name));
      } catch (error) {
        const message = withCellNamed(command, describeError(error));
        console.error(`${toCodedError(error).code}: Vault ${name}: ${message}`);
        process.exitCode = 1;
      }
    }
    print({ json }, { pushes }, () => pushes.map(describePush).join('\n'));
  });
}

async function list(command: Command) {
  const flags = command.opts<Flags<{ trustUntil?: string }>>();
  const address = await addressOf(command);
  const trustUntil = await timeOf(flags.trustUntil);
  if (address) return listAt(address, flags, trustUntil);
  // After a theft, the credentials to use are the new ones that this command was given.
  const listed = await openCell(
    command,
    { vaults: true, here: trustUntil !== undefined },
    ({ call }) => call.vaults.points(command.args[0], trustUntil),
  );
  print(flags, listed, describeListing);
}

/** An address that is no vault may be the prefix of a host's vaults. */
async function listAt(address: Address, flags: JsonFlag, trustUntil?: number): Promise<void> {
  try {
    print(flags, await withoutCell(address, (vault) => vault.points(trustUntil)), describeListing);
  } catch (error) {
    const vaults = hasCode(error, 'VAULT_EMPTY')
      ? await (await offsite()).vaultsBelow(address)
      : [];
    if (vaults.length === 0) throw error;
    print(flags, { vaults }, describeVaultsBelow);
  }
}

async function check(command: Command) {
  const { readData, identity, json } =
    command.opts<Flags<{ readData?: string; identity?: string }>>();
  const options = {
    share: parseShare(readData),
    identityFile: identity && resolveUserPath(identity),
  };
  const address = await addressOf(command);
  const report = address
    ? await withoutCell(address, (vault) => vault.check(options))
    : await openCell(command, { vaults: true, here: identity !== undefined }, (cell) =>
        cell.showingProgress('vault-check', () => cell.call.vaults.check(command.args[0], options)),
      );
  print({ json }, report, describeCheck);
  if (report.ok) return;
  process.exitCode = 1;
  if (address)
    console.error(
      `The Cell does not know of this yet. To have it alert and repair, run on its host, with its names: ${commandText(['vault check VAULT --read-data'], 'CELL_DIR')}`,
    );
}

interface PruneFlags extends Partial<VaultSettings> {
  dryRun?: boolean;
  line?: string;
  trustUntil?: string;
  momentsSince?: string;
  remove?: string[];
}

async function prune(command: Command) {
  const [name] = command.args;
  const { json, dryRun, pathStyle: _, ...flags } = command.opts<Flags<PruneFlags>>();
  const order = { dryRun, remove: flags.remove, trustUntil: await timeOf(flags.trustUntil) };
  const address = await addressOf(command);
  const since = await timeOf(flags.momentsSince);
  const timeline = since === undefined ? undefined : { windowMs: Date.now() - since };
  if ((flags.line ?? timeline) && !address)
    throw badSetting('--line and --moments-since need --destination; a Cell knows its own');
  // The server's credentials serve its own rules. A command with other rules brings its own.
  const here = Object.keys(flags).length > 0;
  const pruned = address
    ? await withoutCell(address, (vault) =>
        vault.prune({ ...order, line: flags.line, timeline, rules: retentionRules(flags) }),
      )
    : await openCell(command, { vaults: true, here }, (cell) => {
        const action = ['vault prune', ...command.args].join(' ');
        const { vaults } = dryRun ? cell.call : cell.audited(action, flags);
        return cell.showingProgress('vault-prune', () =>
          vaults.prune(name, { ...order, rules: flags }),
        );
      });
  print({ json }, pruned, describePruned);
}

async function fetch(command: Command) {
  const { identity, point, line, json, ...flags } =
    command.opts<Flags<PointChoice & { identity: string; trustUntil?: string }>>();
  const trustUntil = await timeOf(flags.trustUntil);
  const source = (await addressOf(command)) ?? command.args[0];
  const order = { identityFile: resolveUserPath(identity), point, line, trustUntil };
  const fetched = await openCell(command, { here: true }, (cell) =>
    cell.showingProgress('vault-fetch', () => cell.call.vaults.fetch(source, order)),
  );
  print({ json }, fetched, describeFetched);
}

async function restore(command: Command): Promise<void> {
  const flags = command.opts<
    Flags<{
      identity: string;
      targetDataDir?: string;
      each?: string;
      only?: string[];
      owner?: Owner;
      point?: string;
      line?: string;
      trustUntil?: string;
      takeOver?: boolean;
      at?: string;
      path?: string[];
      rootAs?: string;
    }>
  >();
  const destination = flags.destination ?? commandConfig(command).vault.destination;
  if (!destination) throw badSetting('give the vault’s address with --destination');
  const request = {
    address: (await offsite()).parseAddress(destination, accessOf(flags)),
    takeOver: flags.takeOver,
    identityFile: resolveUserPath(flags.identity),
    point: flags.point,
    line: flags.line,
    trustUntil: await timeOf(flags.trustUntil),
    at: await timeOf(flags.at),
    paths: flags.path,
    rootAs: flags.rootAs,
  };
  const { each, targetDataDir } = flags;
  if (each) return (await import('../host/restore.js')).restoreEach({ ...flags, each }, request);
  if (!targetDataDir) throw badSetting('give the new Cell’s directory with --target-data-dir');
  if (flags.only ?? flags.owner) throw badSetting('--only and --owner belong to --each');
  const restored = await restoreInto(command, {
    ...request,
    target: resolveUserPath(targetDataDir),
  });
  print(flags, restored, describeRestored);
}

export type RestoreRequest = Parameters<VaultVisit['restore']>[0] & {
  address: Address;
  takeOver?: boolean;
};

export async function restoreInto(
  command: Command,
  { address, takeOver, ...order }: RestoreRequest,
) {
  const config = commandConfig(command, { RELAY_DATA_DIR: order.target });
  const restored = await withoutCell(address, (vault) => vault.restore(order));
  const takenOver = takeOver
    ? await takeOverRestored(command, config, order.target, address)
    : undefined;
  return { ...restored, takenOver };
}

async function timeOf(typed?: string): Promise<number | undefined> {
  if (typed === undefined) return undefined;
  const { understandTime } = await import('../typed-time.js');
  return understandTime(typed, console.error).getTime();
}

export function accessOf({ endpoint, profile, region, pathStyle }: AddressFlags): S3Access {
  return { endpoint, profile, region, ...(pathStyle === false && { pathStyle }) };
}

/** It is undefined unless `--destination` is given. */
async function addressOf(command: Command): Promise<Address | undefined> {
  const flags = command.opts<AddressFlags>();
  if (flags.destination === undefined) {
    if (Object.values(accessOf(flags)).some((value) => value !== undefined))
      throw badSetting('--endpoint, --profile and --region belong to a --destination');
    return undefined;
  }
  if (command.args.length > 0) throw badSetting('give either the name of a vault or --destination');
  return (await offsite()).parseAddress(flags.destination, accessOf(flags));
}

/** Works on the vault at `address` alone. An interrupt lets the work remove its plaintext first. */
async function withoutCell<T>(address: Address, work: (vault: VaultVisit) => Promise<T>) {
  const { VaultVisit } = await offsite();
  const progress = new Progress();
  const run = () => withWorkers((workers) => work(new VaultVisit(address, { workers, progress })));
  return toWire(
    await interruptible(
      () => progress.cancel(),
      () => withProgressBar(() => progress.read(), run),
    ),
  );
}

const notes = ({ reasons, advice }: Wire<VaultView>) => [
  ...reasons.map(({ message }) => `At risk: ${printable(message)}`),
  ...advice.map(({ message }) => `Advice: ${printable(message)}`),
];

const describeKey = ({ file, recipient }: { file: string; recipient: string }) =>
  lines(
    `Recipient: ${recipient}`,
    `The identity is in ${printable(file)}. Nothing else opens the vault, and this host does not need it.`,
    'Move the file off the host now, and keep it in two safe places.',
  );

const describeAdded = (vault: Wire<VaultView>) =>
  lines(
    `Vault ${vault.name} is at ${printable(vault.destination ?? '')}. Fill it with: relay-ops vault push ${vault.name}`,
    notes(vault),
  );

function describeVaults({ vaults: all }: { vaults: Wire<VaultView>[] }): string {
  if (all.length === 0) return 'This Cell has no vault. Add one with: relay-ops setup';
  const rows = all.map(({ name, destination, pointCount, newestPoint, storedBytes, lastCheck }) => [
    name,
    destination ?? '',
    pointCount,
    newestPoint ? localTime(newestPoint.createdAt) : '',
    storedBytes === null ? '' : prettyBytes(storedBytes),
    lastCheck ? localTime(lastCheck.at) : 'never',
  ]);
  return lines(
    table(['NAME', 'DESTINATION', 'POINTS', 'NEWEST', 'STORED', 'CHECKED'], rows),
    all.flatMap(notes),
  );
}

const describePush = (push: Wire<PushReport>) =>
  lines(
    `Point ${push.id} is in vault ${push.vault}. Sent ${prettyBytes(push.uploadedBytes)} for a snapshot of ${prettyBytes(push.sizeBytes)}.`,
    warningLines(push.warnings),
  );

function describeListing({ points, chains, warnings: all }: Wire<Listing>): string {
  const notes = ({
    line,
    writer,
    whole,
    own,
  }: Pick<Wire<PointView>, 'line' | 'writer' | 'whole'> & { own?: boolean | null }) =>
    [
      !whole && 'damaged',
      own === false && 'another Cell’s',
      [...points, ...chains].some((other) => other.line === line && other.writer > writer) &&
        'a former writer’s',
    ]
      .filter(Boolean)
      .join(', ');
  const pointRows = points.map((point) => [
    point.id,
    ordinalOf(point),
    localTime(point.createdAt),
    localTime(point.storedAt),
    point.sizeBytes === null ? '' : prettyBytes(point.sizeBytes),
    point.line,
    notes(point),
  ]);
  const chainRows = chains.map((chain) => [
    chain.id,
    localTime(chain.from),
    localTime(chain.to),
    chain.line,
    notes(chain),
  ]);
  return lines(
    points.length > 0
      ? table(['POINT', 'NO.', 'TAKEN', 'STORED', 'SIZE', 'LINE', ''], pointRows)
      : 'The vault has no points.',
    chains.length > 0
      ? [
          '',
          table(['CHAIN', 'FROM', 'TO', 'LINE', ''], chainRows),
          'These are the timeline’s moments. Restore one with --at.',
        ]
      : [],
    warningLines(all),
  );
}

const describeVaultsBelow = ({ vaults }: { vaults: VaultBelow[] }) =>
  lines(
    table(
      ['VAULT', 'OWNER', 'DESTINATION'],
      vaults.map(({ name, owner: ids, destination }) => [
        name,
        ids ? `${ids.uid}:${ids.gid}` : '',
        destination,
      ]),
    ),
    'These vaults lie below that address. List one by its destination, or restore them all with vault restore --each.',
  );

function describeCheck({
  ok,
  problems,
  pointCount,
  objectCount,
  downloadedBytes,
  drilled,
}: CheckReport): string {
  const unshown = problems.length - PROBLEMS_SHOWN;
  return lines(
    problems
      .slice(0, PROBLEMS_SHOWN)
      .map(
        ({ code, message, points: spoilt }) =>
          `${code}: ${message}${spoilt[0] ? ` (in ${spoilt.length} point(s), such as ${spoilt[0]})` : ''}`,
      ),
    unshown > 0 ? `… and ${unshown} more.` : [],
    drilled ? `The identity works: point ${drilled} was restored and verified.` : [],
    `${ok ? 'No problems' : `${problems.length} problem(s)`} in ${pointCount} point(s) and ${objectCount} object(s); ${prettyBytes(downloadedBytes)} read.`,
  );
}

const describePruned = (result: Pruned) =>
  lines(
    describePlan(result),
    `${result.dryRun ? 'Dry run: would remove' : 'Removed'} ${result.remove.length} point(s) and ${result.removedObjects} object(s), ${prettyBytes(result.freedBytes)}.`,
    warningLines(result.warnings),
  );

const describeFetched = (result: Wire<FetchReport>) =>
  lines(
    `Point ${result.point} of ${localTime(result.createdAt)} is the local snapshot ${result.id}. Downloaded ${prettyBytes(result.downloadedBytes)}.`,
    warningLines(result.warnings),
  );

const describeRestored = (result: Wire<Restored & { takenOver?: TakeOverReport }>) =>
  lines(
    `Restored ${result.files} file(s), ${prettyBytes(result.bytes)}, of line ${result.line} as of ${localTime(result.momentAt ?? result.createdAt)} into ${printable(result.target)}. Downloaded ${prettyBytes(result.downloadedBytes)}.`,
    describeRepairedPaths(result.rootPaths),
    result.wholeCell ? describeWriter(result.target, result.takenOver) : [],
    result.wholeCell ? `Start it with: ${commandText(['serve'], result.target)}` : [],
    warningLines(result.warnings),
  );
