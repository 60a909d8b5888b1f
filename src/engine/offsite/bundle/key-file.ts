import { createHash, randomBytes } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import type { Address } from '../../base/address.js';
import { type CellLayout, liesInCell } from '../../base/cell-layout.js';
import { hasCode } from '../../base/errors.js';
import { liesInDestination } from '../containment.js';
import { writeKeyFile } from '../key-file.js';
import { recoveryError } from './errors.js';

const KEY_BYTES = 32;

/** Tells keys apart without giving one away. */
export function fingerprintOf(key: Uint8Array): string {
  const hash = createHash('sha256').update('relay-recovery-key-v1\0').update(key);
  return hash.digest('hex').slice(0, 16);
}

/** Returns the new key's fingerprint. */
export async function createKeyFile(path: string, cell: CellLayout): Promise<string> {
  const key = randomBytes(KEY_BYTES);
  await writeKeyFile(path, key, cell, recoveryError);
  return fingerprintOf(key);
}

/** Refuses a key that would be lost with the Cell, or stolen with the bundles. */
export async function readKeyFile(path: string, cell: CellLayout, bundles?: Address) {
  if (await liesInCell(path, cell)) throw recoveryError('KEY_INSIDE_CELL');
  if (await liesInDestination(path, bundles)) throw recoveryError('KEY_BESIDE_BUNDLE');

  const stats = await stat(path).catch(unreadable);
  if (!stats.isFile()) throw recoveryError('KEY_FILE_INVALID');
  if (stats.mode & 0o077) throw recoveryError('KEY_PERMISSIONS_UNSAFE');
  if (stats.size !== KEY_BYTES) {
    const advice = 'If you kept it as base64, decode it with: base64 -d';
    throw recoveryError('KEY_LENGTH_INVALID', `it has ${stats.size}. ${advice}`);
  }
  return readFile(path).catch(unreadable);
}

function unreadable(error: unknown): never {
  throw recoveryError(hasCode(error, 'ENOENT', 'ENOTDIR') ? 'KEY_NOT_FOUND' : 'KEY_FILE_INVALID');
}
