// The Cells of a Relay Host share one uid and one set of credentials, and their agents can write
// every file in them. So nothing that says where a Cell's data goes is kept in the Cell. Root keeps
// it here, and gives it to each unit and each command as variables.

import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { z } from 'zod';
import { type Address, caBundleOf } from '../../engine/base/address.js';
import { unless } from '../../engine/base/errors.js';
import { makeDirectory, writeDurably, writeJsonDurably } from '../../engine/base/io/durable.js';
import { parseJson } from '../../engine/base/io/json-file.js';
import type { Environment } from '../../platform/config/app-config.js';
import { badSetting } from '../../platform/config/load-config.js';
import type { Grant } from '../owner/as-owner.js';
import { isRoot, type Owner, realPathOf } from '../owner/owner.js';
import { outermost } from '../owner/view.js';
import { CERTIFICATE_VARIABLES, isNetworkVariable } from '../setup/variables.js';
import { nameAt, rootOf } from './pattern.js';

const hostSchema = z.object({
  pattern: z.object({ above: z.string(), names: z.string(), below: z.string() }),
  /** Each Cell's vault lies below this address, under the Cell's name. */
  prefix: z.string().optional(),
});
export type Host = z.infer<typeof hostSchema>;

/** A copy of a neighbour's data could lie in any of these. What is left is the system. */
const DATA_FOLDERS = ['/home', '/media', '/mnt', '/opt', '/root', '/srv', '/var'];

export function hostFolder(): string {
  const { RELAY_SYSTEM_CONFIG_DIR = '' } = process.env;
  return RELAY_SYSTEM_CONFIG_DIR ? resolve(RELAY_SYSTEM_CONFIG_DIR) : '/etc/relay-ops';
}

const recordFile = () => join(hostFolder(), 'host.json');
export const sharedFile = () => join(hostFolder(), 'host.env');

/** The operator may write the second, for what one Cell has to itself, such as its credentials. */
export const variableFiles = (name: string) => [
  sharedFile(),
  join(hostFolder(), 'cells', `${name}.env`),
];

const textOf = (file: string) => unless(['ENOENT'], () => readFileSync(file, 'utf8'));
const variablesIn = (file: string) => parseEnv(textOf(file) ?? '') as Environment;

export function readHost(): Host | undefined {
  const text = isRoot() ? textOf(recordFile()) : undefined;
  if (text === undefined) return undefined;
  const { data } = hostSchema.safeParse(parseJson(text));
  // To go on without it would be to trust the Cells' own settings.
  if (!data) throw badSetting(`${recordFile()} is damaged. Remove it, and run setup --each again`);
  return data;
}

export const sharedVariables = () => variablesIn(sharedFile());

/**
 * Sets the given variables, and leaves the file's other lines as the operator wrote them.
 * Resolves with whether a variable has changed, which a running unit would not know.
 */
export async function storeHost(host: Host, variables: Environment): Promise<boolean> {
  const before = sharedVariables();
  const given = Object.entries(variables).flatMap(([name, value]) => {
    if (value === undefined) return [];
    // Between single quotes, systemd and Node read every other character alike.
    if (/['\p{Cc}]/u.test(value)) throw badSetting(`${name} must hold no quote and no line break`);
    return { name, line: `${name}='${value}'` };
  });
  const kept = (textOf(sharedFile())?.trimEnd().split('\n') ?? []).filter(
    (line) => !given.some(({ name }) => line.startsWith(`${name}=`)),
  );
  await makeDirectory(hostFolder(), 0o700);
  await writeDurably(sharedFile(), `${[...kept, ...given.map(({ line }) => line)].join('\n')}\n`);
  await writeJsonDurably(recordFile(), host);
  return given.some(({ name }) => before[name] !== variables[name]);
}

/** Views are made of real paths, so a folder of vaults is known by its own. */
export const realPrefix = (address: Address): Address =>
  address.kind === 'folder' ? { ...address, path: realPathOf(address.path) } : address;

export const certificateFiles = (variables: Environment) =>
  CERTIFICATE_VARIABLES.flatMap((name) => variables[name] ?? []).filter(existsSync);

/** The variables that lead to the store, for a process that cannot read root's AWS files. */
export async function accessVariables(address?: Address): Promise<Environment> {
  const network = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => isNetworkVariable(name)),
  );
  if (address?.kind !== 's3') return withRealCertificates(network);
  const { getProfileName, parseKnownFiles } = await import('@smithy/core/config');
  const profile = (await parseKnownFiles({}))[getProfileName(address)];
  const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN } = process.env;
  const [id, secret, token] =
    AWS_ACCESS_KEY_ID && !address.profile
      ? [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN]
      : [profile?.aws_access_key_id, profile?.aws_secret_access_key, profile?.aws_session_token];
  return {
    ...withRealCertificates({ ...network, AWS_CA_BUNDLE: caBundleOf(address, profile?.ca_bundle) }),
    AWS_ENDPOINT_URL_S3: address.endpoint ?? '',
    AWS_REGION: address.region ?? '',
    AWS_PROFILE: '',
    // Without a key the machine's role is meant, so that of an earlier store must go.
    AWS_ACCESS_KEY_ID: id?.trim() ?? '',
    AWS_SECRET_ACCESS_KEY: secret?.trim() ?? '',
    AWS_SESSION_TOKEN: token ?? '',
  };
}

function withRealCertificates(variables: Environment): Environment {
  const real = { ...variables };
  for (const name of CERTIFICATE_VARIABLES) real[name] &&= realPathOf(resolve(real[name]));
  return real;
}

/** What one Cell sees and is told, be it in a unit or in a command. It holds no secret. */
export function confinementOf({ pattern, prefix }: Host, name: string) {
  const root = rootOf(pattern, name);
  const vault = prefix && `${prefix}/${name}`;
  const isFolder = prefix !== undefined && isAbsolute(prefix);
  const hidden = [...DATA_FOLDERS, pattern.above, hostFolder(), ...(isFolder ? [prefix] : [])];
  return {
    root,
    vaultFolder: isFolder ? vault : undefined,
    hidden: outermost(hidden.flatMap((path) => unless(['ENOENT'], () => realpathSync(path)) ?? [])),
    variables: {
      RELAY_DATA_DIR: root,
      RELAY_CELL_ID: name,
      RELAY_CELL_UNTRUSTED: 'true',
      RELAY_VAULT_DESTINATION: vault,
    },
  };
}

export function hostedGrant(host: Host, name: string, owner: Owner): Grant {
  const { root, vaultFolder, hidden, variables } = confinementOf(host, name);
  const [shared, own] = variableFiles(name).map(variablesIn);
  const { RELAY_VAULT_DESTINATION = '' } = variables;
  return {
    owner,
    folder: root,
    hidden: [...hidden, realpathSync('/tmp')],
    writable: vaultFolder && existsSync(vaultFolder) ? [root, vaultFolder] : [root],
    readable: certificateFiles({ ...shared, ...own }),
    variables: { ...variables, RELAY_VAULT_DESTINATION, ...shared, ...own },
  };
}

/** What the owner of the Cell at `folder` gets, whether or not that is one of this host's. */
export function cellGrant(folder: string, owner: Owner): Grant {
  const [host, root] = [readHost(), realpathSync(folder)];
  const name = host && (nameAt(host.pattern, folder) ?? nameAt(host.pattern, root));
  if (host && name) return hostedGrant(host, name, owner);
  const variables = { RELAY_DATA_DIR: root };
  return { owner, folder: root, hidden: [], writable: [root], readable: [], variables };
}
