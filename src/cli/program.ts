import { Command, CommanderError } from 'commander';
import { describeError, toCodedError } from '../engine/base/errors.js';
import { packageVersion } from '../engine/base/package-info.js';
import { assertSqliteLoads } from '../platform/database/sqlite-addon.js';
import { addAccessCommands } from './commands/access.js';
import { addAlertCommands } from './commands/alert.js';
import { addChangeCommands } from './commands/changes.js';
import { addCloneCommand } from './commands/clone.js';
import { addDoctorCommand } from './commands/doctor.js';
import { addPluginsCommands } from './commands/plugins.js';
import { addRecoveryCommands } from './commands/recovery.js';
import { addRestoreCommands } from './commands/restore.js';
import { addRunCommand } from './commands/run.js';
import { addScheduleCommand } from './commands/schedule.js';
import { addServeCommand } from './commands/serve.js';
import { addSetupCommand } from './commands/setup.js';
import { addSnapshotCommands } from './commands/snapshot.js';
import { addStatusCommands } from './commands/status.js';
import { addTakeOverCommand } from './commands/take-over.js';
import { addTimelineCommands } from './commands/timeline.js';
import { addVaultCommands } from './commands/vault.js';
import { withCellNamed } from './config.js';
import { waitOption } from './options.js';
import { actAsOwner, type Flags, overrideFlags } from './owner/command.js';
import { withOwnerNote } from './owner/owner.js';
import { chooseCell } from './remembered-cells.js';

/** A new command goes into the file of its group in `commands/`, and a new group into this list. */
const GROUPS = [
  addSetupCommand,
  addServeCommand,
  addRunCommand,
  addStatusCommands,
  addDoctorCommand,
  addScheduleCommand,
  (program: Command) => addRestoreCommands(addSnapshotCommands(program)),
  addChangeCommands,
  addTimelineCommands,
  addRecoveryCommands,
  addVaultCommands,
  addTakeOverCommand,
  addCloneCommand,
  addPluginsCommands,
  addAlertCommands,
  addAccessCommands,
];

/** Every group is loaded for every command, so each imports the engine’s features only when it runs. */
export function createProgram(): Command {
  const program = new Command('relay-ops')
    .description('Files, observability and maintenance for a Relay Cell.')
    .version(packageVersion())
    .option(
      '--data-dir <path>',
      'the Cell (RELAY_DATA_DIR; by default the one that was set up, or ~/.relay-ops)',
    )
    .addOption(waitOption())
    .exitOverride()
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError('Add --help for the usage.');
  for (const addGroup of GROUPS) addGroup(program);
  return program;
}

/**
 * Runs one command, and leaves its outcome in `process.exitCode`, with which it also resolves.
 * @param resolved Flags that root has resolved for this process, which take the place of those in `args`.
 */
export async function runProgram(args: string[], resolved: Flags = {}): Promise<number> {
  const program = createProgram()
    .hook('preAction', assertSqliteLoads)
    .hook('preAction', (root, command) => {
      overrideFlags(command, resolved);
      chooseCell(root, command);
      return actAsOwner(command, args);
    });
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    // Commander has already printed its help or its complaint, or the Cell's owner has run the command.
    if (error instanceof CommanderError) return (process.exitCode = error.exitCode);
    console.error(`${toCodedError(error).code}: ${withOwnerNote(explain(program, error))}`);
    process.exitCode = 1;
  }
  return Number(process.exitCode ?? 0);
}

function explain(program: Command, error: unknown): string {
  try {
    return withCellNamed(program, describeError(error));
  } catch {
    // The settings are what is wrong, so there is no Cell to name.
    return describeError(error);
  }
}
