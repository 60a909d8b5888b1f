import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { Command } from 'commander';
import type { Address } from '../../engine/base/address.js';
import { CodedError } from '../../engine/base/errors.js';
import {
  addressText,
  readIdentityText,
  resolveAddress,
  type VaultBelow,
  vaultsBelow,
} from '../../engine/offsite/index.js';
import { badSetting } from '../../platform/config/load-config.js';
import { restoreInto, type RestoreRequest } from '../commands/vault.js';
import { ownerTasks } from '../owner/as-owner.js';
import { makeFolderFor, otherOwnerOf, type Owner } from '../owner/owner.js';
import { type JsonFlag, lines, localTime, print, table, warningLines } from '../terminal.js';
import { describeFailures, forEachCell, requireRoot } from './each.js';
import { accessVariables, certificateFiles, hostedGrant, realPrefix } from './host.js';
import { fits, isCellName, parsePattern, rootOf } from './pattern.js';
import type * as Self from './restore.js';

export interface EachFlags extends JsonFlag {
  each: string;
  only?: string[];
  owner?: Owner;
}

/** Restores each vault below `request.address` as a Cell of its owner's, and as that owner. */
export async function restoreEach(flags: EachFlags, request: Omit<RestoreRequest, 'target'>) {
  requireRoot();
  const pattern = parsePattern(flags.each);
  const prefix = await resolveAddress(realPrefix(request.address));
  const vaults = chosen(await vaultsBelow(prefix), flags, (name) => fits(pattern, name));
  const identity = {
    file: request.identityFile,
    text: await readIdentityText(request.identityFile),
  };
  const access = await accessVariables(prefix);

  const cells = await forEachCell(vaults, async ({ name, owner: recorded }) => {
    const target = rootOf(pattern, name);
    const owner = flags.owner ?? otherOwnerOf(target) ?? recorded;
    if (!owner)
      throw badSetting(
        'No owner is recorded for this vault. Give one with --owner, such as 10001:10001',
      );
    if (!existsSync(target)) await makeFolderFor(owner, target, 0o700);
    const grant = hostedGrant({ pattern, prefix: addressText(prefix) }, name, owner);
    const run = ownerTasks<typeof Self>(
      'cli/host/restore.js',
      // After a theft, the credentials to use are the new ones that this command was given.
      {
        ...grant,
        identity,
        readable: certificateFiles({ ...grant.variables, ...access }),
        variables: {
          ...grant.variables,
          ...access,
          RELAY_VAULT_RECIPIENTS: '',
          RELAY_VAULT_DESTINATION: '',
        },
      },
      { scratchIn: dirname(target) },
    );
    return {
      owner,
      ...(await run('restoreOne', { ...request, target, address: below(prefix, name) })),
    };
  });
  print(flags, { cells }, () => {
    const restored = cells.flatMap((cell) => ('error' in cell ? [] : cell));
    const rows = restored.map(({ name, owner, momentAt, createdAt, files, target }) => [
      name,
      `${owner.uid}:${owner.gid}`,
      localTime(momentAt ?? createdAt),
      files,
      target,
    ]);
    const warnings = restored.flatMap(({ name, warnings: own, takenOver }) =>
      [...own, ...(takenOver?.warnings ?? [])].map((warning) => `${name}: ${warning}`),
    );
    const next = request.takeOver
      ? 'To keep them protected, run setup --each with this prefix and this key.'
      : 'They are copies, which write nothing off-site. If they replace the originals, run take-over for each.';
    return lines(
      rows.length > 0 ? [table(['CELL', 'OWNER', 'AS OF', 'FILES', 'DIRECTORY'], rows), next] : [],
      warningLines(warnings),
      describeFailures(cells),
    );
  });
}

function chosen(all: VaultBelow[], { only }: EachFlags, isWanted: (name: string) => boolean) {
  const vaults = all.filter(
    ({ name }) => isCellName(name) && isWanted(name) && only?.includes(name) !== false,
  );
  const unknown = only?.find((name) => !vaults.some((vault) => vault.name === name));
  if (vaults.length > 0 && unknown === undefined) return vaults;
  throw new CodedError(
    'not_found',
    'VAULT_NOT_FOUND',
    `No vault below that address fits ${unknown ?? 'the pattern'}`,
    {
      detail:
        all.length > 0
          ? `it has ${all.map(({ name }) => name).join(', ')}.`
          : 'it has none. Check that it is the prefix, and that it is mounted.',
    },
  );
}

function below(prefix: Address, name: string): Address {
  if (prefix.kind === 'folder') return { ...prefix, path: `${prefix.path}/${name}` };
  // The owner cannot read root's profiles, and gets their credentials as variables.
  return { ...prefix, prefix: `${prefix.prefix}${name}/`, profile: undefined };
}

export function restoreOne(request: RestoreRequest) {
  return restoreInto(new Command(), request);
}
