import type { VaultSettings } from '../../engine/offsite/vault/registry.js';
import { DtoValidationPipe } from '../../platform/http/validation.js';
import { UpdateVaultSettingsDto } from '../../recovery/vaults/vault-settings.dto.js';

/** By the rules of the route, also while no server runs. */
export async function checkedSettings(typed: object): Promise<Partial<VaultSettings>> {
  const metadata = { type: 'body', metatype: UpdateVaultSettingsDto } as const;
  return (await new DtoValidationPipe().transform(typed, metadata)) as UpdateVaultSettingsDto;
}
