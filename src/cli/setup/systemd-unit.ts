import { cellGrant } from '../host/host.js';
import { viewFor } from '../owner/as-owner.js';
import { accountOf, isWithin, otherOwnerOf } from '../owner/owner.js';
import { LOADER_VARIABLES, type View } from '../owner/view.js';
import { lines } from '../terminal.js';

export interface Service {
  dataDir: string;
  /** This user owns the Cell. Without one the unit starts as root, and relay-ops becomes the owner. */
  user?: string;
  /** These absolute paths start relay-ops, such as those of Node and the script. */
  command: string[];
  /** The command and its flags, such as `run --follow`. */
  args: string[];
  /** Anyone can read a unit, so secrets belong in `environmentFile`. */
  environment?: Record<string, string | undefined>;
  environmentFile?: string;
  /** The system's manager runs it, or else the user's, which a `timer` has start it again and again. */
  kind?: 'system' | 'user' | 'timer';
}

export const ENVIRONMENT_FILE = '/etc/relay-ops.env';

const AS_OWNER =
  '# relay-ops gives up root for the owner of the Cell before it opens anything there.';

/**
 * The user as whom systemd can start relay-ops on the Cell at `root`. It cannot for a uid that has no
 * passwd entry, or for one that needs root's help to reach its Cell.
 */
export function serviceUser(root: string): string | undefined {
  const owner = otherOwnerOf(root);
  if (owner && viewFor(cellGrant(root, owner))) return undefined;
  return accountOf(owner?.uid)?.username;
}

/** How often the timer starts `run`. No job runs more often than this under it. */
export const TIMER_MINUTES = 5;

/**
 * Only the main process gets SIGTERM, and has time to finish a restore. A child that is killed for
 * want of memory fails its own task, and must not take the unit down.
 */
const STOPPING = 'KillMode=mixed\nTimeoutStopSec=300\nOOMPolicy=continue';
const RESTARTING = 'Restart=on-failure\nRestartSec=5';

/** It requires the Cell's mount and not a vault's, whose absence must not stop the local backups and the alerts. */
export function systemdUnit(service: Service): string {
  const { dataDir, user, command, args, environment } = service;
  const { kind = 'system', environmentFile = ENVIRONMENT_FILE } = service;
  const isSystem = kind === 'system';
  const target = isSystem ? 'multi-user.target' : 'default.target';
  return `${lines(
    '[Unit]',
    'Description=relay-ops',
    // A user's manager does not know the system's targets.
    isSystem ? ['After=network-online.target', 'Wants=network-online.target'] : [],
    // A path with a control character cannot be written here.
    `RequiresMountsFor=${quoted(dataDir.replace(/\/[^/]*\p{Cc}.*/su, '') || '/')}`,
    '',
    '[Service]',
    !isSystem ? [] : user ? `User=${user}` : AS_OWNER,
    'UMask=0077',
    environmentLines({ ...environment, RELAY_DATA_DIR: dataDir }),
    `EnvironmentFile=-${specified(environmentFile)}`,
    `ExecStart=${commandLine([...command, ...args])}`,
    kind === 'timer' ? 'Type=oneshot' : RESTARTING,
    STOPPING,
    'NoNewPrivileges=true',
    kind === 'timer' ? [] : ['', '[Install]', `WantedBy=${target}`],
  )}\n`;
}

/** A calendar's time passes during sleep too, so the timer fires as soon as the machine wakes. */
export function systemdTimer(): string {
  return `[Unit]
Description=relay-ops, every ${TIMER_MINUTES} minutes

[Timer]
OnCalendar=*:0/${TIMER_MINUTES}
OnActiveSec=0
AccuracySec=1s

[Install]
WantedBy=timers.target
`;
}

/** It stands for a Cell's name in a template, where it becomes `%i`. */
export const INSTANCE = '@INSTANCE@';

export interface Template extends Pick<Service, 'dataDir' | 'command' | 'environment'> {
  view: View;
  /** Only the first must exist. */
  environmentFiles: string[];
}

/** One unit for all the Cells of a host. Each instance sees what `view` shows, and no more. */
export function templateUnit({
  dataDir,
  command,
  environment,
  view,
  environmentFiles,
}: Template): string {
  const { hidden, readable, writable } = view;
  const each = (setting: string, values: string[]) =>
    values.map((value) => `${setting}=${value}`).join('\n');
  const isHidden = (path: string) => hidden.some((folder) => isWithin(path, folder));
  // systemd splits these settings at a colon, and an unmounted vault must not stop the local backups.
  const bound = (path: string) =>
    quoted(path === dataDir ? path : `-${path}`).replaceAll(':', '\\:');
  return `[Unit]
Description=relay-ops for the Cell %i
After=network-online.target remote-fs.target
Wants=network-online.target
RequiresMountsFor=${quoted(dataDir)}

[Service]
${AS_OWNER}
# User= would need a passwd entry, which the user of a container lacks.
CapabilityBoundingSet=CAP_SETUID CAP_SETGID
NoNewPrivileges=true
${environmentLines({ ...environment, ...LOADER_VARIABLES, RELAY_DATA_DIR: dataDir })}
${each(
  'EnvironmentFile',
  environmentFiles.map((file, at) => (at > 0 ? '-' : '') + specified(file)),
)}
ExecStart=${commandLine([...command, 'run', '--follow'])}
${RESTARTING}
${STOPPING}

# Every Cell has the same owner, so modes keep none from another. It sees only its own folders,
# and no /proc, through which the files of a neighbour's container could be reached.
ProtectSystem=strict
PrivateTmp=true
PrivateDevices=true
InaccessiblePaths=/proc
${each(
  'TemporaryFileSystem',
  hidden.filter((folder) => folder !== '/tmp').map((folder) => quoted(`${folder}:ro`)),
)}
${each('BindReadOnlyPaths', readable.filter(isHidden).map(bound))}
${each('BindPaths', writable.map(bound))}

[Install]
WantedBy=multi-user.target
`;
}

function environmentLines(variables: Record<string, string | undefined>): string {
  return Object.entries(variables)
    .flatMap(([name, value]) =>
      value === undefined ? [] : `Environment=${quoted(`${name}=${value}`)}`,
    )
    .join('\n');
}

/** Only in a command line does systemd expand variables. */
const commandLine = (words: string[]) =>
  words.map((word) => quoted(word.split('$').join('$$'))).join(' ');

/** systemd reads the escapes of JSON's strings. */
function quoted(word: string): string {
  return specified(/^[\w/.,:=@+-]+$/.test(word) ? word : JSON.stringify(word));
}

/** systemd takes `%` for a specifier. */
const specified = (text: string) => text.replaceAll('%', '%%').replaceAll(INSTANCE, '%i');
