import { hostname } from 'node:os';
import { basename } from 'node:path';
import type { Address } from '../../engine/base/address.js';
import { packageVersion } from '../../engine/base/package-info.js';
import { addressText, locationOf } from '../../engine/offsite/index.js';
import { addressFlags, commandText, shellWord } from '../../engine/policy/command-text.js';

export interface SheetFacts {
  cellId: string;
  root: string;
  vault: string;
  /** It has all that this host's AWS variables and files add to it, since the next host has neither. */
  address: Address;
  line: string;
  keyFile: string;
  keyFingerprint: string;
}

/** The sheet says what a person needs on the day that the host is gone. It holds no secret. */
export function recoverySheet(facts: SheetFacts): string {
  const { cellId, root, vault, address, line, keyFile, keyFingerprint } = facts;
  const key = basename(keyFile);
  const flags = addressFlags(address);
  const [, , ...store] = flags;
  const restore = (...more: string[]) =>
    commandText([
      'vault restore',
      ...[...flags, '--line', line, '--identity', key, '--target-data-dir', root],
      ...more,
    ]);
  const serve = `RELAY_CELL_ID=${shellWord(cellId)} ${commandText(['serve'], root)}`;
  return `RECOVERY SHEET

Keep this with the key, away from the host. Without the key nobody can open the vault.

  Cell         ${cellId}, at ${root} on ${hostname()}
  Vault        ${locationOf(address)}, line ${line}
  Key          ${key}, fingerprint ${keyFingerprint}
  Key proved   ${new Date().toISOString()}, by a drill with relay-ops ${packageVersion()}

FIRST, IN EITHER CASE BELOW

Install relay-ops on any machine, and copy the key there.
${howToReach(address)}

IF THE HOST IS LOST

1. See what there is:

   ${commandText(['vault list', ...flags])}

2. Restore the newest state into an empty directory, in place of the old host:

   ${restore('--take-over')}

   Add --at "yesterday 14:03" for an earlier time. For a trial, leave out --take-over.

3. Serve it, and take the key off that machine. Its schedules and its vault came back with it.

   ${serve}

IF THE HOST WAS STOLEN OR BROKEN INTO

The thief can add copies with any date, data and settings, which your key opens like your own.

1. Revoke the old host's access to the store, and use new credentials from here on.

2. Choose a TIME at which the host was certainly yours, such as "2030-01-31 14:00".
   Restore what the store had by then. On MinIO a thief can forge that time too, so
   there first check the vault against the store's audit log.

   ${commandText(['vault list', ...flags, '--trust-until', 'TIME'])}
   ${restore('--trust-until', 'TIME')}

3. Leave the old vault, since the thief can sign for it. Its data stays. The take-over shows
   every other destination and key: go on only if each is yours.

   ${commandText(['vault remove', vault], root)}
   ${commandText(['take-over'], root)}

4. Make a new vault, at a new address and with a new key. Replace every other vault likewise.

   ${commandText(['setup --yes --destination NEW_ADDRESS', ...store, '--key-out', 'NEW_KEY_FILE'], root)}

5. Serve it, and take both keys off that machine. Replace every password and API key in the Cell.

   ${serve}

TWICE A YEAR

Prove that this key still opens the vault:

   ${commandText(['vault check', ...flags, '--identity', key])}

WITHOUT RELAY-OPS

age, tar and sh open the vault too. The manual has the recipe, in docs/formats/vault.md.
`;
}

/** This sheet serves all the Cells of a host, also those that are taken in later. `root` is their pattern. */
export function hostSheet({ root, address, keyFile, keyFingerprint }: SheetFacts): string {
  const key = basename(keyFile);
  const flags = addressFlags(address);
  const [, , ...store] = flags;
  const restore = (...more: string[]) =>
    commandText(['vault restore', ...flags, '--identity', key, '--each', root, ...more]);
  const setUp = (...more: string[]) =>
    commandText(['setup --yes --service system', '--each', root, ...more]);
  const oneVault = ['--destination', `${addressText(address)}/NAME`, ...store];
  return `RECOVERY SHEET OF A RELAY HOST

Keep this with the key, away from the host. The key opens every customer's vault, and nothing else does.

  Cells        ${root} on ${hostname()}
  Vaults       one for each Cell, below ${locationOf(address)}
  Key          ${key}, fingerprint ${keyFingerprint}
  Key proved   ${new Date().toISOString()}, by a drill with relay-ops ${packageVersion()}

FIRST, IN EITHER CASE BELOW

On a Linux machine, make the supervisor's user, install relay-ops, and copy the key there. Work as root.
${howToReach({ ...address, ...(address.kind === 's3' && { profile: undefined }) })}

IF THE HOST IS LOST

1. See which Cells there are:

   ${commandText(['vault list', ...flags])}

2. Restore them all, each with its owner, in place of the old host:

   ${restore('--take-over')}

   Add --only NAME for some of them, or --at "yesterday 14:03" for an earlier time.

3. Protect them again, and take the key off that machine. Add --alert-url for alerts.

   ${setUp(...flags, '--key-out', key)}

4. Put back the supervisor's host.db, which no vault holds, and start the Cells with Relay.

IF THE HOST WAS STOLEN OR BROKEN INTO

The thief can add copies with any date and data, which your key opens like your own.

1. Revoke the old host's access to the store, and use new credentials from here on.

2. Choose a TIME at which the host was certainly yours, such as "2030-01-31 14:00".
   Restore what the store had by then. Give the owner too, since the thief could change its record.

   ${restore('--trust-until', 'TIME', '--owner', 'UID:GID', '--take-over')}

3. Make new vaults, at a new address and with a new key. Replace every password and API key in the Cells.

   ${setUp('--destination', 'NEW_ADDRESS', ...store, '--key-out', 'NEW_KEY_FILE')}

TWICE A YEAR

Prove that this key still opens each vault:

   ${commandText(['vault check', ...oneVault, '--identity', key])}
`;
}

function howToReach(address: Address): string {
  if (address.kind === 'folder') return 'Mount the disk that holds the vault.';
  const variables =
    'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. A restore only reads; the Cell then writes.';
  if (!address.profile) return variables;
  return `${variables}
The Cell takes them from a profile, so also put them in ~/.aws/credentials of the user who serves it:

   [${address.profile}]
   aws_access_key_id = ...
   aws_secret_access_key = ...`;
}
