import type { Command } from 'commander';
import { CodedError, describeError } from '../../engine/base/errors.js';
import { commandText } from '../../engine/policy/command-text.js';
import { parseDuration } from '../../engine/policy/duration.js';
import { intervalInWords } from '../../engine/policy/interval-words.js';
import type { Status } from '../../engine/protection.js';
import { badSetting } from '../../platform/config/load-config.js';
import { commandConfig } from '../config.js';
import { addCommand } from '../options.js';
import { isRoot } from '../owner/owner.js';
import { forgetCell, knownCells, rememberCells, rememberedCells } from '../remembered-cells.js';
import type { Wire } from '../server-client.js';
import { type Answers, ask, assertValid, type SetupFlags } from '../setup/answers.js';
import type { Protection } from '../setup/protect.js';
import type { Installed } from '../setup/service.js';
import { TIMER_MINUTES } from '../setup/systemd-unit.js';
import { isServiceVariable } from '../setup/variables.js';
import type { VaultOutcome } from '../setup/vault.js';
import { print, printable } from '../terminal.js';
import { describeVerdict } from './status.js';

interface Outcome {
  cell: string;
  vault: VaultOutcome | null;
  status: Wire<Status>;
  intervals: Protection['intervals'];
  service: Installed | null;
  /** A system unit to install by other means. It is null if something keeps the Cell. */
  unit: string | null;
}

export function addSetupCommand(program: Command): void {
  addCommand(
    program,
    'setup',
    'protect a Cell: backups, the timeline, an off-site vault and alerts',
  )
    .option('-y, --yes', 'ask nothing, and take the flags')
    .option('--each <pattern>', "as root: every Cell of a Relay Host, such as 'cells/*/data'")
    .option('--interval <interval>', 'how often to back up (default: what is set, or else 1h)')
    .option('--destination <address>', 'off-site: a folder or s3://bucket/prefix')
    .option('--removable', 'that folder is on a disk that may be unplugged')
    .option('--endpoint <url>', 'of an S3 store other than AWS')
    .option('--profile <name>', 'the AWS profile with its credentials')
    .option('--region <name>', 'its region')
    .option('--key-out <file>', 'where the vault’s key is written; one that is there is used')
    .option('--alert-url <url>', 'a webhook of Slack, Discord, Teams, ntfy or your own')
    .option('--service <kind>', 'install system, user or timer units, or a launchd agent')
    .option('--port <port>', 'the service is a server on this port (system: a free one)')
    .option('--unit-dir <folder>', 'write the service’s files there, and start nothing')
    .option('--forget', 'only take the Cell off the list of those that were set up')
    .action(setUp);
}

/** Running it again changes only what its flags name, and what is switched off. */
async function setUp({ yes, json, forget, ...flags }: SetupFlags, command: Command): Promise<void> {
  const { dataDir } = command.optsWithGlobals<Answers>();
  assertValid(flags);
  if (flags.each && (flags.port ?? flags.removable ?? forget))
    throw badSetting('--each takes none of --port, --removable and --forget');
  if (forget) return forgetOnly(commandConfig(command).cell.root, json);
  if (flags.each)
    return (await import('../host/setup.js')).setUpEach(
      { ...flags, each: flags.each, yes, json },
      command,
    );
  const given = { ...flags, dataDir: dataDir ?? process.env.RELAY_DATA_DIR };
  const answers = yes
    ? given
    : await ask(
        given,
        commandConfig(command, { RELAY_DATA_DIR: given.dataDir ?? knownCells()[0] }).cell.root,
      );
  const config = commandConfig(command, { RELAY_DATA_DIR: answers.dataDir });
  const { root } = config.cell;
  const services = await import('../setup/service.js');
  const { service: kind = 'none', port, unitDir } = answers;
  if (kind === 'none' && (port ?? unitDir))
    throw badSetting('--port and --unit-dir need --service');
  const wanted = kind === 'none' ? undefined : { service: kind, port, unitDir };
  const plan = wanted && (await services.planService(config, wanted));

  const { protectAsOwner, statusAsOwner } = await import('../setup/protect.js');
  const { wait } = command.optsWithGlobals<{ wait?: number }>();
  const order = { ...answers, dataDir: root, quiet: json, wait };
  const { vault, intervals, status: first } = await protectAsOwner(order);
  await rememberCells({ dataDir: root }).catch((error: unknown) =>
    console.error(
      `The Cell was not remembered, so name it with --data-dir: ${describeError(error)}`,
    ),
  );
  const service = plan ? await services.installService(plan, { start: !unitDir }) : null;
  const status = service?.started ? await statusAsOwner(order) : first;
  const freePort = (status.keptBy ?? service) ? undefined : await services.freePort();
  const unit = freePort ? services.serverUnit(config, freePort) : null;
  print({ json }, { cell: root, vault, status, intervals, service, unit }, (outcome) =>
    describe(outcome, freePort),
  );
  if (service?.error) process.exitCode = 1;
}

async function forgetOnly(root: string, json?: boolean): Promise<void> {
  if (!rememberedCells().some(({ dataDir }) => dataDir === root))
    throw new CodedError(
      'not_found',
      'CELL_NOT_FOUND',
      `${root} is not among the Cells that were set up.`,
    );
  await forgetCell(root);
  print(
    { json },
    { cell: root },
    () => `${printable(root)} is forgotten. Its copies and its service are as they were.`,
  );
}

/** @param freePort It is given if nothing keeps the Cell yet. */
function describe(outcome: Outcome, freePort?: number): string {
  const { cell, vault, status, service } = outcome;
  const kind = process.platform === 'darwin' ? 'launchd' : isRoot() ? 'system' : 'user';
  const toKeep = freePort !== undefined && [
    'Nothing runs on a schedule yet. To install a service that does it:',
    `  ${commandText(['setup --yes --service', kind], cell)}`,
    'Or keep one of these running. The second also serves the console and the API.',
    `  ${commandText(['run --follow'], cell)}`,
    `  ${commandText(['serve --port', String(freePort)], cell)}`,
  ];
  const toMove = vault?.keyFile && [
    'Now move these two files off this host. Without the key nobody can open the vault.',
    ...[vault.keyFile, vault.recoverySheet ?? ''].map((file) => `  ${printable(file)}`),
  ];
  const notes = status.advice.map(({ message }) => `Note: ${printable(message)}`);
  return [
    describeIntervals(outcome),
    service ? describeService(service) : toKeep,
    toMove,
    [describeVerdict(status), ...notes],
  ]
    .flatMap((part) => (part ? `\n${part.join('\n')}` : []))
    .join('\n');
}

function describeIntervals({ intervals: { backup, push }, service }: Outcome): string[] {
  const words = (interval: string) => printable(intervalInWords(interval) ?? interval);
  const isBelowTimer =
    service?.kind === 'timer' &&
    [backup, push].some(
      (text) => (parseDuration(text ?? '')?.milliseconds ?? Infinity) < TIMER_MINUTES * 60_000,
    );
  return [
    `Snapshots: ${words(backup)}.${push ? ` Pushes to the vault: ${words(push)}.` : ''}`,
    ...(isBelowTimer
      ? [`The timer comes every ${TIMER_MINUTES} minutes, so nothing is done more often.`]
      : []),
  ];
}

/** @param stored The variables that are known to be in the service's file. */
export function describeService(service: Installed, stored: object = {}): string[] {
  const { kind, files, port, started, error, toStart, environmentFile } = service;
  const lacking = Object.keys(process.env).filter(
    (name) => isServiceVariable(name) && !(name in stored),
  );
  return [
    `${started ? 'Installed and started' : 'Written'}: ${files.map(printable).join(', ')}`,
    error ? `It could not be started. ${printable(error.replaceAll('\n', ' '))}` : [],
    started ? [] : ['Start it with', ...toStart.map((line) => `  ${line}`)],
    port === null ? [] : `Its console is at http://127.0.0.1:${port}/`,
    `Credentials and other variables go in ${printable(environmentFile)}.`,
    lacking.length > 0 ? `It does not have these of this shell: ${lacking.join(', ')}.` : [],
    kind === 'launchd' ? 'relay-ops is not tested on macOS.' : [],
    /^(user|timer)$/.test(kind)
      ? 'It runs while you are logged in, or always after: loginctl enable-linger'
      : [],
  ].flat();
}
