import type { Command } from 'commander';
import { packagePath } from '../../engine/base/package-info.js';
import { commandText } from '../../engine/policy/command-text.js';
import type { Status } from '../../engine/protection.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { commandConfig } from '../config.js';
import { addCommand } from '../options.js';
import type { Wire } from '../server-client.js';
import { type Answers, ask, assertValid, type SetupFlags } from '../setup/answers.js';
import { ENVIRONMENT_FILE, serviceUser, systemdUnit, UNIT_FILE } from '../setup/systemd-unit.js';
import type { VaultOutcome } from '../setup/vault.js';
import { print, printable } from '../terminal.js';
import { describeVerdict } from './status.js';

interface Outcome {
  cell: string;
  vault: VaultOutcome | null;
  status: Wire<Status>;
  /** It is null while the server runs. */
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
    .option('--interval <interval>', 'how often to back up (default: every hour)')
    .option('--destination <address>', 'off-site: a folder or s3://bucket/prefix')
    .option('--endpoint <url>', 'of an S3 store other than AWS')
    .option('--profile <name>', 'the AWS profile with its credentials')
    .option('--region <name>', 'its region')
    .option('--key-out <file>', 'where the vault’s key is written; one that is there is used')
    .option('--alert-url <url>', 'a webhook of Slack, Discord, Teams, ntfy or your own')
    .action(setUp);
}

/** Running it again changes only what its flags name, and what is switched off. */
async function setUp({ yes, json, ...flags }: SetupFlags, command: Command): Promise<void> {
  const { dataDir } = command.optsWithGlobals<Answers>();
  assertValid(flags);
  if (flags.each)
    return (await import('../host/setup.js')).setUpEach(
      { ...flags, each: flags.each, yes, json },
      command,
    );
  const given = { ...flags, dataDir: dataDir ?? process.env.RELAY_DATA_DIR };
  const answers = yes ? given : await ask(given, commandConfig(command).cell.root);
  const config = commandConfig(command, { RELAY_DATA_DIR: answers.dataDir });
  const { protectAsOwner } = await import('../setup/protect.js');
  const { wait } = command.optsWithGlobals<{ wait?: number }>();
  const order = { ...answers, dataDir: config.cell.root, quiet: json, wait };
  const { vault, status, isServed } = await protectAsOwner(order);
  const unit = isServed ? null : unitFor(config);
  print({ json }, { cell: config.cell.root, vault, status, unit }, describe);
}

function unitFor({ cell, cellId }: AppConfig): string {
  return systemdUnit({
    dataDir: cell.root,
    user: serviceUser(cell.root),
    command: [process.execPath, packagePath('dist/src/main.js')],
    environment: { RELAY_CELL_ID: cellId === 'local' ? undefined : cellId },
  });
}

function describe({ cell, vault, status, unit }: Outcome): string {
  const toServe = unit && [
    'Nothing runs on a schedule until the server does. Start it with',
    `  ${commandText(['serve'], cell)}`,
    `or save this as ${UNIT_FILE} and enable it. Credentials go in ${ENVIRONMENT_FILE}.`,
    `\n${unit.trimEnd()}`,
  ];
  const toMove = vault?.keyFile && [
    'Now move these two files off this host. Without the key nobody can open the vault.',
    ...[vault.keyFile, vault.recoverySheet ?? ''].map((file) => `  ${printable(file)}`),
  ];
  const notes = status.advice.map(({ message }) => `Note: ${printable(message)}`);
  return [toServe, toMove, [describeVerdict(status), ...notes]]
    .flatMap((lines) => (lines ? `\n${lines.join('\n')}` : []))
    .join('\n');
}
