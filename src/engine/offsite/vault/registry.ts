import { z } from 'zod';
import type { Address } from '../../base/address.js';
import { describeError } from '../../base/errors.js';
import { parseJson } from '../../base/io/json-file.js';
import { commandText } from '../../policy/command-text.js';
import type { Settings } from '../../store/settings.js';
import { addressText, parseAddress } from '../destinations/address.js';
import { MAX_RECIPIENTS } from './description.js';
import { vaultError } from './errors.js';
import { VaultKey } from './key.js';
import type { Vault } from './session.js';

const ONLY_ONE = 'This Cell uses only the vault that its host names.';

const optionalText = z.string().optional();
const definitionSchema = z.object({
  destination: z.string(),
  access: z.object({
    endpoint: optionalText,
    profile: optionalText,
    region: optionalText,
    pathStyle: z.boolean().optional(),
  }),
  recipients: z.array(z.string()),
  appendOnly: z.boolean(),
  uploadBytesPerSecond: z.number().positive().optional(),
});
export type Definition = z.infer<typeof definitionSchema>;

/** What `RELAY_VAULT_DESTINATION` and `RELAY_VAULT_RECIPIENTS` say. */
export interface VaultVariables {
  destination?: string;
  recipients: string[];
  /** The Cell's own settings are not trusted, so no other vault is reached. */
  isOnlyOne?: boolean;
}

/** A vault of this Cell. */
export interface OwnVault extends Vault {
  name: string;
  key: VaultKey;
  appendOnly: boolean;
  /** It differs whenever the name leads somewhere else. */
  location: string;
}

/** These are stored beside a vault's settings, so that they travel with them, but out of the API's reach. */
const factsOf = (name: string) => ({
  definition: { key: `vault.${name}.definition`, fallback: '' },
  markedAt: { key: `vault.${name}.markedAt`, fallback: '' },
  hasPointsAt: { key: `vault.${name}.hasPointsAt`, fallback: '' },
});

/** Which vaults a Cell has. */
export class Registry {
  /** Deriving a key takes time, and the jobs ask for their vault each second. */
  private readonly derived = new Map<string, { definition: string; vault: OwnVault }>();

  constructor(
    private readonly settings: Settings,
    private readonly variables: VaultVariables,
  ) {}

  names(): string[] {
    const stored = Object.keys(this.settings.withPrefix('vault.')).flatMap(
      (key) => /^vault\.([^.]+)\.definition$/.exec(key)?.[1] ?? [],
    );
    const fromVariables = this.isFromVariables(VARIABLES_NAME) ? [VARIABLES_NAME] : [];
    return [...new Set([...fromVariables, ...stored])].sort();
  }

  resolveName(name?: string): string {
    return chooseVault(this.names(), name);
  }

  get(typed?: string): OwnVault {
    const name = this.resolveName(typed);
    const { definition, markedAt, hasPointsAt } = this.settings.read(factsOf(name));
    const isAdded = !this.isFromVariables(name);
    try {
      if (isAdded && this.variables.isOnlyOne)
        throw new Error(`${ONLY_ONE} Remove this one with: ${commandText(['vault remove', name])}`);
      const known = this.derived.get(name);
      const vault =
        known?.definition === definition
          ? known.vault
          : toVault(
              name,
              isAdded ? definitionSchema.parse(parseJson(definition)) : this.fromVariables(),
            );
      this.derived.set(name, { definition, vault });
      return {
        ...vault,
        holds:
          hasPointsAt === vault.location
            ? 'points'
            : isAdded || markedAt === vault.location
              ? 'marker'
              : undefined,
      };
    } catch (error) {
      throw vaultError('MISCONFIGURED', describeError(error));
    }
  }

  /** The vault as it would be, if `name` is free. */
  draft(typed: string, definition: Definition): OwnVault {
    const name = tidyName(typed);
    this.assertOthersAllowed();
    if (this.names().includes(name)) throw vaultError('EXISTS', 'remove it first. Its data stays.');
    return toVault(name, definition);
  }

  assertOthersAllowed(): void {
    if (this.variables.isOnlyOne) throw vaultError('NOT_ALLOWED', ONLY_ONE);
  }

  add({ name, address }: OwnVault, definition: Definition): Promise<void> {
    const absolute = { ...definition, destination: addressText(address) };
    return this.settings.write(factsOf(name), { definition: JSON.stringify(absolute) });
  }

  remove(name: string): Promise<void> {
    if (this.isFromVariables(name))
      throw vaultError(
        'MISCONFIGURED',
        'to remove this one, unset RELAY_VAULT_DESTINATION and RELAY_VAULT_RECIPIENTS.',
      );
    return this.settings.remove(Object.keys(this.settings.withPrefix(`vault.${name}.`)));
  }

  /** It runs before the first snapshot is taken, so that a Cell restored from it knows an empty mount point too. */
  noteMarked({ name, location }: OwnVault): Promise<void> {
    return this.settings.write(factsOf(name), { markedAt: location });
  }

  /** From now on, an empty destination is an error. */
  async noteHasPoints({ name, location }: OwnVault): Promise<void> {
    if (this.settings.read(factsOf(name)).hasPointsAt !== location)
      await this.settings.write(factsOf(name), { hasPointsAt: location });
  }

  private isFromVariables(name: string): boolean {
    const { destination, recipients } = this.variables;
    return name === VARIABLES_NAME && (destination !== undefined || recipients.length > 0);
  }

  private fromVariables(): Definition {
    const { destination, recipients } = this.variables;
    if (!destination || recipients.length === 0)
      throw new Error('It needs both RELAY_VAULT_DESTINATION and RELAY_VAULT_RECIPIENTS.');
    return { destination, recipients, access: {}, appendOnly: false };
  }
}

function toVault(name: string, { destination, access, recipients, ...rest }: Definition): OwnVault {
  const tidy = recipients.flatMap((text) => text.toLowerCase().split(/[\s,]+/)).filter(Boolean);
  const key = new VaultKey(tidy);
  if (tidy.length === 0 || key.recipients.length > MAX_RECIPIENTS)
    throw vaultError('RECIPIENT_INVALID', `a vault has from 1 to ${MAX_RECIPIENTS}.`);
  const address = parseAddress(destination, access);
  return { ...rest, name, key, address, location: locationOf(address) };
}

export function locationOf(address: Address): string {
  return [addressText(address), address.kind === 's3' && address.endpoint]
    .filter(Boolean)
    .join(' at ');
}

/** The name of the vault that `RELAY_VAULT_DESTINATION` defines. */
export const VARIABLES_NAME = 'default';

export function tidyName(typed: string): string {
  if (!/^[a-z0-9][\w-]{0,39}$/i.test(typed)) throw vaultError('NAME_INVALID');
  return typed.toLowerCase();
}

/** The one of `names` that is meant. Nothing need be typed where there is only one. */
export function chooseVault(names: string[], typed?: string): string {
  const known = names[0] ? `it has ${names.join(', ')}.` : 'add one with: relay-ops setup';
  if (typed === undefined && names.length > 1) throw vaultError('NAME_REQUIRED', known);
  const name = names.find((other) => other === (typed?.toLowerCase() ?? other));
  if (!name) throw vaultError('NOT_FOUND', known);
  return name;
}
