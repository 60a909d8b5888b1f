import type { Address } from '../engine/offsite/destinations/destination.js';
import { recoveryError } from '../engine/offsite/bundle/recovery-errors.js';
import { isValidCellId } from '../engine/cell-layout.js';
import type { AppConfig } from '../platform/config/app-config.js';
import { resolveUserPath } from '../platform/config/load-config.js';

// Free of Nest, since the offline commands read their settings the same way.

export function parseAddress(text: string, pathStyle?: boolean): Address {
  if (!/^(s3:|[a-z][a-z0-9+]*:\/\/)/i.test(text))
    return { kind: 'folder', path: resolveUserPath(text) };
  const [, bucket, path = ''] = /^s3:\/\/([\w.-]+)(\/.*)?$/i.exec(text) ?? [];
  if (!bucket) throw recoveryError('DESTINATION_INVALID');
  const prefix = path
    .split('/')
    .flatMap((name) => (name ? `${name}/` : []))
    .join('');
  return { kind: 's3', bucket, prefix, pathStyle };
}

export function destinationOf({ recovery }: AppConfig): Address {
  if (!recovery.destination) throw recoveryError('DESTINATION_REQUIRED');
  return parseAddress(recovery.destination, recovery.s3PathStyle);
}

export function keyFileOf({ recovery }: AppConfig): string {
  if (!recovery.keyFile) throw recoveryError('KEY_REQUIRED');
  return resolveUserPath(recovery.keyFile);
}

export function cellIdOf({ cellId }: AppConfig): string {
  if (!isValidCellId(cellId)) throw recoveryError('CELL_ID_INVALID');
  return cellId;
}
