import { type ErrorKind, errorsOf } from '../../base/errors.js';
import { ARCHIVE_ADVICE } from '../destinations/errors.js';

const FAILURES = {
  NOT_FOUND: ['not_found', 'There is no such vault'],
  NAME_INVALID: ['invalid', 'A vault’s name is up to 40 letters, digits, dashes and underscores'],
  NAME_REQUIRED: ['invalid', 'This Cell has several vaults, so name one'],
  EXISTS: ['invalid', 'That vault exists'],
  MISCONFIGURED: ['invalid', 'The vault is not set up rightly'],
  NOT_ALLOWED: ['forbidden', 'That vault is not allowed'],
  INSIDE_CELL: ['invalid', 'The destination must lie outside the Cell'],
  BUSY: ['conflict', 'The same operation is already running on this vault'],
  APPEND_ONLY: ['invalid', 'This vault is append-only, so prune it from another machine'],
  NOT_APPEND_ONLY: ['invalid', 'This host can destroy the objects of this append-only vault'],
  EMPTY: ['failed', 'The destination has none of the vault’s points'],
  AWAY: ['unavailable', 'The removable vault is not plugged in'],
  NOT_MOUNTED: ['invalid', 'The destination seems not to be mounted'],
  UNSTEADY: ['failed', 'Objects keep vanishing from the destination as they are sent'],
  RECIPIENT_INVALID: ['invalid', 'A recipient is an age public key, which begins with age1'],
  RECIPIENT_UNUSABLE: ['invalid', 'The recipients cannot be used'],
  KEY_EXISTS: ['invalid', 'That file exists, and a key is never overwritten'],
  KEY_INSIDE_CELL: ['invalid', 'The identity must lie outside the Cell'],
  IDENTITY_INVALID: ['invalid', 'The identity file cannot be used'],
  WRONG_IDENTITY: ['invalid', 'Wrong identity: the point was encrypted to other keys'],
  POINT_NOT_FOUND: ['not_found', 'The vault has no such point'],
  LINE_REQUIRED: ['invalid', 'The vault has points of several Cells, so name one with --line'],
  VERSION_UNSUPPORTED: ['invalid', 'The vault was written by a later release. Upgrade relay-ops'],
  POINT_DAMAGED: ['invalid', 'A point is damaged'],
  POINT_FORGED: ['invalid', 'A point was altered or forged'],
  POINT_MISSING: ['invalid', 'The newest point is gone'],
  OUT_OF_RANGE: ['invalid', 'The vault has nothing from that time or before'],
  MOMENTS_DAMAGED: ['invalid', 'Moments of the timeline are missing or damaged'],
  OBJECT_MISSING: ['invalid', 'An object is missing'],
  ARCHIVED: ['invalid', 'Part of the vault is in archive storage'],
  OBJECT_DAMAGED: ['invalid', 'An object is damaged'],
} satisfies Record<string, [ErrorKind, string]>;

export const vaultError = errorsOf('VAULT_', FAILURES, ['BUSY', 'AWAY']);

/** @param id The id of an object or a point. */
export const archivedError = (id: string) => vaultError('ARCHIVED', `${id}. ${ARCHIVE_ADVICE}`);
