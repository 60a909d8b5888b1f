import {
  CodedError,
  describeError,
  type ErrorKind,
  errorsOf,
  toCodedError,
} from '../../base/errors.js';
import { WRITER_REFUSALS } from '../../policy/writer.js';

const PREFIX = 'RECOVERY_';

/** No text names a path, since these reach responses and logs. */
const FAILURES = {
  JSON_INVALID: ['invalid', 'The request body must be valid JSON'],
  INPUT_INVALID: ['invalid', 'The request is not valid'],
  CELL_ID_INVALID: ['invalid', 'A Cell id is up to 63 lower-case letters, digits and dashes'],
  BUNDLE_NAME_INVALID: ['invalid', 'Name a .relay-recovery file of the destination, with no path'],
  BUNDLE_NOT_FOUND: ['not_found', 'The bundle was not found'],
  BUNDLE_TOO_LARGE: ['invalid', 'A bundle is one AES-GCM message, which holds at most 64 GiB'],
  BUSY: ['conflict', 'Another recovery or snapshot operation is in progress'],
  DESTINATION_REQUIRED: ['conflict', 'No destination is set (RELAY_RECOVERY_DESTINATION)'],
  DESTINATION_INVALID: [
    'invalid',
    'The destination must be a writable folder or s3://bucket/prefix',
  ],
  DESTINATION_INSIDE_CELL: ['invalid', 'The destination must lie outside the Cell'],
  DESTINATION_UNAVAILABLE: ['failed', 'The destination did not carry out a request'],
  DESTINATION_EMPTY: [
    'invalid',
    'The destination held bundles, and now has none. Check that it is mounted. If it was emptied on purpose, run once: relay-ops recovery create --allow-empty-destination',
  ],
  KEY_REQUIRED: ['conflict', 'No key file is set (RELAY_RECOVERY_KEY_FILE)'],
  KEY_EXISTS: ['conflict', 'That file exists, and a key is never overwritten'],
  KEY_MISMATCH: ['conflict', 'That is not the fingerprint of the key in use'],
  KEY_NOT_FOUND: ['invalid', 'The key file was not found'],
  KEY_FILE_INVALID: ['invalid', 'The key must be a regular file that this user can read'],
  KEY_PERMISSIONS_UNSAFE: ['invalid', 'Only its owner may have access to the key file (chmod 600)'],
  KEY_LENGTH_INVALID: ['invalid', 'The key file must hold exactly 32 raw bytes'],
  KEY_INSIDE_CELL: ['invalid', 'The key file must lie outside the Cell'],
  KEY_BESIDE_BUNDLE: ['invalid', 'The key file must lie outside the folder of the bundles'],
  BUNDLE_TRUNCATED: ['invalid', 'The bundle is cut short'],
  FORMAT_UNSUPPORTED: ['invalid', 'The file is not a recovery bundle of a known format'],
  HEADER_INVALID: ['invalid', 'The bundle’s header is damaged'],
  CELL_MISMATCH: ['invalid', 'The bundle belongs to another Cell'],
  RELAY_VERSION_UNSUPPORTED: ['invalid', 'The bundle comes from a later release'],
  AUTHENTICATION_FAILED: ['invalid', 'The key is wrong, or the bundle is damaged'],
  ARCHIVE_ENTRY_REFUSED: ['invalid', 'The bundle holds an entry that does not belong in it'],
  PAYLOAD_INVALID: ['invalid', 'The bundle’s content is not valid'],
  PAYLOAD_IDENTITY_MISMATCH: ['invalid', 'The bundle’s content does not match its header'],
  SECRET_ROOT_MISMATCH: ['invalid', 'The bundle’s .keyfile does not match its record'],
  DATABASE_CORRUPT: ['invalid', 'The bundle’s database fails SQLite’s integrity check'],
  AUTH_DATABASE_CORRUPT: ['invalid', 'The bundle’s login database fails SQLite’s integrity check'],
  FILE_ARCHIVE_ENTRY_REFUSED: ['invalid', 'The bundle’s files are not safe to extract'],
  FILE_ARCHIVE_INVALID: ['invalid', 'The bundle’s files cannot be extracted'],
  TARGET_NOT_EMPTY: ['conflict', 'The target must be a missing or empty directory'],
  RETENTION_REQUIRED: ['invalid', 'Give --max-count, --max-age-days or a --keep rule'],
  RETENTION_INVALID: ['invalid', 'A limit must be a whole number of at least 1'],
  RECEIPT_INVALID: ['failed', 'A stored receipt is damaged'],
  DISK_FULL: ['failed', 'The disk is full'],
  INTERNAL_ERROR: ['failed', 'The operation failed'],
} satisfies Record<string, [ErrorKind, string]>;

export type Failure = keyof typeof FAILURES;

export const recoveryError = errorsOf(PREFIX, FAILURES, ['BUSY']);

export const recoveryBusy = () => recoveryError('BUSY');

/** Returns a `catch` handler that gives the errors of a lower layer, by their code, the name that they have here. */
export function renaming(failures: Partial<Record<string, Failure>>): (error: unknown) => never {
  return (error) => {
    const failure = failures[toCodedError(error).code];
    throw failure ? recoveryError(failure, describeError(error)) : error;
  };
}

/** Any error under a recovery code, without the paths that the file system puts in its messages. */
export function toRecoveryError(error: unknown): CodedError {
  const { kind, code, isTransient } = toCodedError(error);
  return new CodedError(
    kind,
    /^(RECOVERY|SNAPSHOT)_/.test(code) || code in WRITER_REFUSALS ? code : PREFIX + code,
    describeError(error).replace(/ '\/.*'/s, ''),
    { isTransient },
  );
}

/** The other codes that a receipt may have: successes, and those of the layers below. */
const OTHER_REASONS: Partial<Record<string, string>> = {
  READY: 'The bundle was stored, read back and checked',
  VERIFIED: 'The bundle is authentic and whole',
  DRILL_VERIFIED: 'The bundle is whole, and all of its files were extracted',
  RESTORED: 'The Cell was restored from the bundle',
  ENCRYPTION_FAILED: 'The bundle could not be encrypted',
  IO_ERROR: 'The disk reported an error',
  PERMISSION_DENIED: 'Access to a file was denied',
  SNAPSHOT_MANIFEST_INVALID: 'The snapshot’s manifest is not valid',
  SNAPSHOT_VERSION_UNSUPPORTED: 'The snapshot comes from a later release',
  SNAPSHOT_ARTIFACT_MISSING: 'A file of the snapshot is missing',
  SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH: 'A file of the snapshot does not match its checksum',
};

/** A receipt keeps only a code. This puts words to it again. */
export function reasonInWords(code: string): string {
  const name = code.replace(PREFIX, '');
  const failures: Partial<Record<string, [ErrorKind, string]>> = FAILURES;
  const words = failures[name]?.[1] ?? OTHER_REASONS[name];
  return `${words ?? `The operation failed: ${name.toLowerCase().replaceAll('_', ' ')}`}.`;
}

/** This is `toRecoveryError` as a `catch` handler. */
export function rethrow(error: unknown): never {
  throw toRecoveryError(error);
}
