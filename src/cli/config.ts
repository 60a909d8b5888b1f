import type { Command } from 'commander';
import type { ServerSetup } from '../engine/offsite/index.js';
import { namingCell } from '../engine/policy/command-text.js';
import type { AppConfig, Environment } from '../platform/config/app-config.js';
import { badSetting, loadConfig } from '../platform/config/load-config.js';
import { findServer } from './server-client.js';

/** This is the environment with `--data-dir` and the given flags laid over it, each under its variable. */
export function environmentOf(command: Command, flags: Environment = {}): Environment {
  const { dataDir } = command.optsWithGlobals<{ dataDir?: string }>();
  // An empty flag is usually an unset shell variable. Falling back would act on a Cell that was not meant.
  if (dataDir === '') throw badSetting('--data-dir is empty');
  const given = Object.entries({ RELAY_DATA_DIR: dataDir, ...flags });
  return {
    ...process.env,
    ...Object.fromEntries(given.filter(([, value]) => value !== undefined)),
  };
}

/** These are the settings of a one-off command, which logs nothing and is reachable by nobody else. */
export function commandConfig(command: Command, flags: Environment = {}): AppConfig {
  const quiet = { RELAY_LOG_LEVEL: 'silent', RELAY_HOST: '127.0.0.1', PORT: '0' };
  const config = loadConfig(environmentOf(command, { ...quiet, ...flags }), 'command');
  return { ...config, http: { ...config.http, token: config.http.commandToken } };
}

/** Makes each command in `text` name the Cell that `command` acts on. */
export function withCellNamed(command: Command, text: string): string {
  return namingCell(text, commandConfig(command).cell.root);
}

export interface BundleFlags {
  destination?: string;
  keyFile?: string;
  cellId?: string;
  relayCompatible?: boolean;
}

/**
 * Bundles are set up by a command's flags, then by its variables, then by those of the running server.
 * Only a command that brings no setting of its own leaves the work to that server and its credentials.
 *
 * @param mustRunHere The work runs in this process, whatever the settings are.
 */
export async function bundleSetup(
  command: Command,
  mustRunHere: boolean,
  flags = command.opts<BundleFlags>(),
) {
  // An empty flag is usually an unset shell variable. Falling back would act on what was not meant.
  const blank = command.options.find(
    (option) => command.getOptionValue(option.attributeName()) === '',
  );
  if (blank) throw badSetting(`--${blank.name()} is empty`);
  const flagged = asVariables(flags);
  const own: Environment = Object.fromEntries(
    Object.entries(environmentOf(command, flagged)).filter(
      ([name, text]) => name in flagged && text,
    ),
  );
  const here = mustRunHere || Object.keys(own).length > 0;

  const { cell, untrusted } = commandConfig(command, own);
  const isServed = Boolean(await findServer(cell));
  const served =
    isServed && here && !untrusted
      ? await (await import('../engine/offsite/index.js')).readServerSetup(cell)
      : undefined;
  const usesServers = (here ? Boolean(served) : isServed) && !own.RELAY_RECOVERY_DESTINATION;
  return {
    here,
    config: commandConfig(command, { ...asVariables(served ?? {}), ...own }),
    namesCell: Boolean(own.RELAY_CELL_ID),
    // A new machine does not know which Cell it is about to be.
    anyCell: !own.RELAY_CELL_ID && !usesServers,
  };
}

function asVariables(setup: Partial<ServerSetup>): Environment {
  return {
    RELAY_RECOVERY_DESTINATION: setup.destination,
    RELAY_RECOVERY_KEY_FILE: setup.keyFile,
    RELAY_RECOVERY_COMPATIBLE: setup.relayCompatible?.toString(),
    RELAY_RECOVERY_S3_PATH_STYLE: setup.s3PathStyle?.toString(),
    RELAY_CELL_ID: setup.cellId,
  };
}
