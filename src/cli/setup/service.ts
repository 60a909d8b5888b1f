// What `setup` installs to keep one Cell protected. The system's own manager supervises it.

import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { chmod, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { CodedError, messageOf, unless } from '../../engine/base/errors.js';
import { sha256Hex } from '../../engine/base/io/blocks.js';
import { makeDirectory, writeDurably } from '../../engine/base/io/durable.js';
import { resolveUserPath } from '../../engine/base/io/paths.js';
import { packagePath } from '../../engine/base/package-info.js';
import { shellWord } from '../../engine/policy/command-text.js';
import type { AppConfig } from '../../platform/config/app-config.js';
import { badSetting } from '../../platform/config/load-config.js';
import { isRoot } from '../owner/owner.js';
import { configHome } from '../remembered-cells.js';
import type { ServiceKind } from './answers.js';
import { launchdAgent } from './launchd-agent.js';
import { ENVIRONMENT_FILE, serviceUser, systemdTimer, systemdUnit } from './systemd-unit.js';

/** Relay listens on 3000, which may be free only because Relay is not running now. */
const [FIRST_PORT, PORTS] = [3300, 200];
const UNREADABLE = ['ENOENT', 'ENOTDIR', 'EACCES', 'EISDIR'];
const MANAGER_TIMEOUT_MS = 360_000;
/** A file without these words is someone's own, and is never overwritten. */
const SIGNATURE = 'Written by relay-ops setup';

const TEMPLATE = 'relay-ops@.service';

export interface ServiceOrder {
  service: ServiceKind;
  /** With it the service is a server. */
  port?: string;
  /** The files are only written there, and nothing is started. */
  unitDir?: string;
}

export interface ServicePlan {
  kind: ServiceKind;
  /** By path. A file without text is one of an earlier set-up, which is removed. */
  files: Record<string, string | undefined>;
  /** It is null unless the service is a server. */
  port: number | null;
  environmentFile: string;
  /** These end what an earlier set-up has started. */
  toStop: string[][];
  toStart: string[][];
}

export interface Installed extends Pick<ServicePlan, 'kind' | 'port' | 'environmentFile'> {
  files: string[];
  started: boolean;
  /** The commands that start it, if it has not been started. */
  toStart: string[];
  error: string | null;
}

/** It refuses what could not be installed, and changes nothing. */
export async function planService(
  config: AppConfig,
  { service: kind, port: typedPort, unitDir }: ServiceOrder,
): Promise<ServicePlan> {
  const { cell } = config;
  if (kind === 'timer' && typedPort)
    throw badSetting('A timer starts no server, so it has no --port');
  if (kind === 'system' && !unitDir && !isRoot())
    throw badSetting('Only root can install a system unit. Use sudo, or --service user');
  const folder = unitDir ? resolveUserPath(unitDir) : folderOf(kind);
  const extension = kind === 'launchd' ? '.plist' : '.service';
  const mark = sha256Hex(cell.root).slice(0, 8);
  const signature = `${SIGNATURE} for the Cell ${mark}.`;
  const textOf = (name: string) => textAt(join(folder, name));
  // The first Cell gets the plain name, and each Cell keeps the name that it has.
  const names = ['relay-ops', `relay-ops-${mark}`];
  const own = names.find((name) => textOf(name + extension)?.includes(signature));
  const isTaken = (other: string) => existsSync(join(folder, other + extension));
  const name = own ?? names.find((other) => !isTaken(other));
  const isKeptByHand =
    !own && textOf(`relay-ops${extension}`)?.includes(`RELAY_DATA_DIR=${cell.root}\n`);
  if (!name || isKeptByHand)
    throw new CodedError(
      'conflict',
      'SERVICE_EXISTS',
      `${folder} has a unit for this Cell that setup did not write`,
      {
        detail: 'remove it, or leave out --service.',
      },
    );

  const others = (unless(UNREADABLE, () => readdirSync(folder)) ?? []).filter((file) =>
    file.startsWith('relay-ops'),
  );
  const isServer = kind === 'system' || typedPort !== undefined;
  const kept = typedPort ?? portIn(own && textOf(own + extension));
  const port = isServer
    ? Number(kept ?? (await freePort(others.map((file) => portIn(textOf(file))))))
    : null;
  // Each Cell has a file of its own, since a heartbeat that two shared would hide the death of one.
  const environmentFile =
    (kind === 'system' ? ENVIRONMENT_FILE : join(configHome(), 'relay-ops', 'environment')) +
    name.slice('relay-ops'.length);
  const service = {
    ...programFor(config),
    args:
      port !== null
        ? ['serve', '--port', String(port)]
        : kind === 'timer'
          ? ['run']
          : ['run', '--follow'],
    environmentFile,
  };
  const path = join(folder, name + extension);
  const plan = { kind, port, environmentFile };

  if (kind === 'launchd') {
    const domain = `gui/${process.getuid?.() ?? 0}`;
    const log = join(homedir(), 'Library', 'Logs', `${name}.log`);
    return {
      ...plan,
      files: { [path]: launchdAgent({ ...service, label: name, log, comment: signature }) },
      toStop: own ? [['launchctl', 'bootout', domain, path]] : [],
      toStart: [['launchctl', 'bootstrap', domain, path]],
    };
  }
  const systemctl = kind === 'system' ? ['systemctl'] : ['systemctl', '--user'];
  const timer = `${name}.timer`;
  const unit = systemdUnit({
    ...service,
    kind,
    user: kind === 'system' ? serviceUser(cell.root) : undefined,
  });
  const hadTimer = textOf(timer)?.includes(signature);
  return {
    ...plan,
    files: {
      [path]: `# ${signature}\n${unit}`,
      ...(hadTimer && { [join(folder, timer)]: undefined }),
      ...(kind === 'timer' && { [join(folder, timer)]: `# ${signature}\n${systemdTimer()}` }),
    },
    toStop: own ? [[...systemctl, 'disable', '--now', hadTimer ? timer : name + extension]] : [],
    toStart: [
      [...systemctl, 'daemon-reload'],
      [...systemctl, 'enable', '--now', kind === 'timer' ? timer : name + extension],
    ],
  };
}

/** Whether `setup` has installed a host's template, whose instances a later run then keeps up to date. */
export const hasTemplate = () =>
  textAt(join(folderOf('system'), TEMPLATE))?.includes(SIGNATURE) ?? false;

const textAt = (path: string) => unless(UNREADABLE, () => readFileSync(path, 'utf8'));

/** @param instances The Cells to keep, those to let go, and whether the running ones have outdated variables. */
export function planTemplate(
  unit: string,
  instances: { kept: string[]; gone: string[]; areOutdated: boolean },
  { unitDir, environmentFile }: { unitDir?: string; environmentFile: string },
): ServicePlan {
  const path = join(unitDir ? resolveUserPath(unitDir) : folderOf('system'), TEMPLATE);
  const [earlier, text] = [textAt(path), `# ${SIGNATURE} --each.\n${unit}`];
  if (earlier !== undefined && !earlier.includes(SIGNATURE))
    throw new CodedError('conflict', 'SERVICE_EXISTS', `setup did not write ${path}`, {
      detail: 'remove it, or leave out --service.',
    });
  const systemctl = (names: string[], ...words: string[]) =>
    names.length > 0
      ? [['systemctl', ...words, ...names.map((name) => `relay-ops@${name}.service`)]]
      : [];
  const { kept, gone, areOutdated } = instances;
  const mustRestart = earlier !== undefined && (areOutdated || earlier !== text);
  return {
    ...{ kind: 'system', port: null, environmentFile, files: { [path]: text } },
    toStop: systemctl(gone, 'disable', '--now'),
    toStart: [
      ['systemctl', 'daemon-reload'],
      ...systemctl(mustRestart ? kept : [], 'try-restart'),
      ...systemctl(kept, 'enable', '--now'),
    ],
  };
}

export function serverUnit(config: AppConfig, port: number): string {
  const args = ['serve', '--port', String(port)];
  return systemdUnit({ ...programFor(config), args, user: serviceUser(config.cell.root) });
}

export const ownCommand = () => [process.execPath, packagePath('dist/src/main.js')];

function programFor({ cell, cellId }: AppConfig) {
  return {
    dataDir: cell.root,
    command: ownCommand(),
    environment: { RELAY_CELL_ID: cellId === 'local' ? undefined : cellId },
  };
}

export async function installService(
  plan: ServicePlan,
  { start }: { start: boolean },
): Promise<Installed> {
  const { kind, port, environmentFile } = plan;
  // What was installed may not be running, which is no fault.
  if (start) for (const command of plan.toStop) await manage(command).catch(() => undefined);
  for (const [path, text] of Object.entries(plan.files)) {
    await makeDirectory(dirname(path));
    if (text === undefined) await rm(path, { force: true });
    else await writeDurably(path, text).then(() => chmod(path, 0o644));
  }
  // Node refuses to start without the file that launchd has it read.
  if (kind !== 'system' && !existsSync(environmentFile)) {
    await makeDirectory(dirname(environmentFile), 0o700);
    await writeDurably(
      environmentFile,
      '# Variables for relay-ops as a service, such as credentials: one NAME=value a line.\n',
    );
  }
  let error: string | null = null;
  try {
    if (start) for (const command of plan.toStart) await manage(command);
  } catch (thrown) {
    error = messageOf(thrown).trim();
  }
  const started = start && error === null;
  return {
    ...{ kind, port, environmentFile, started, error },
    files: Object.keys(plan.files).filter((path) => plan.files[path]),
    toStart: started ? [] : plan.toStart.map((words) => words.map(shellWord).join(' ')),
  };
}

function folderOf(kind: ServiceKind): string {
  if (kind === 'system') return '/etc/systemd/system';
  return kind === 'launchd'
    ? join(homedir(), 'Library', 'LaunchAgents')
    : join(configHome(), 'systemd', 'user');
}

const manage = ([program = '', ...args]: string[]) =>
  promisify(execFile)(program, args, { timeout: MANAGER_TIMEOUT_MS });

const portIn = (unit?: string) => /--port\D+(\d+)/.exec(unit ?? '')?.[1];

/** @param promised The ports of other Cells' services, which may not be running now. */
export async function freePort(promised: (string | undefined)[] = []): Promise<number> {
  for (let port = FIRST_PORT; port < FIRST_PORT + PORTS; port++)
    if (!promised.includes(String(port)) && (await isFree(port))) return port;
  throw badSetting(`The ${PORTS} ports from ${FIRST_PORT} on are taken, so name one with --port`);
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().on('error', () => resolve(false));
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
}
