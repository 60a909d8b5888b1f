import { cellGrant } from '../host/host.js';
import { viewFor } from '../owner/as-owner.js';
import { accountOf, otherOwnerOf } from '../owner/owner.js';

export interface Service {
  dataDir: string;
  /** This user owns the Cell. Without one the unit starts as root, and relay-ops becomes the owner. */
  user?: string;
  /** These absolute paths start relay-ops, such as those of Node and the script. */
  command: string[];
  /** Anyone can read a unit, so secrets belong in `ENVIRONMENT_FILE`. */
  environment?: Record<string, string | undefined>;
}

export const UNIT_FILE = '/etc/systemd/system/relay-ops.service';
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

export function systemdUnit({ dataDir, user, command, environment }: Service): string {
  const variables = Object.entries<string | undefined>({ ...environment, RELAY_DATA_DIR: dataDir });
  const settings = variables.flatMap(([name, value]) =>
    value === undefined ? [] : `Environment=${quoted(`${name}=${value}`)}`,
  );
  // Only in a command line does systemd expand variables.
  const start = [...command, 'serve'].map((word) => quoted(word.split('$').join('$$')));
  return `[Unit]
Description=relay-ops
After=network-online.target
Wants=network-online.target

[Service]
${user ? `User=${user}` : AS_OWNER}
UMask=0077
${settings.join('\n')}
EnvironmentFile=-${ENVIRONMENT_FILE}
ExecStart=${start.join(' ')}
Restart=on-failure
RestartSec=5
# Only the server gets SIGTERM, and has time to finish a restore.
KillMode=mixed
TimeoutStopSec=300
NoNewPrivileges=true

[Install]
WantedBy=multi-user.target
`;
}

/** systemd reads the escapes of JSON's strings, and takes `%` for a specifier. */
function quoted(word: string): string {
  return /^[\w/.,:=@+-]+$/.test(word) ? word : JSON.stringify(word).replaceAll('%', '%%');
}
