import { CodedError, describeError, type ErrorKind, hasCode, toCodedError } from '../../errors.js';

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
  DESTINATION_UNAVAILABLE: ['failed', 'The S3 store did not carry out a request'],
  DESTINATION_EMPTY: [
    'invalid',
    'The destination held bundles, and now has none. Check that it is mounted. If it was emptied on purpose, run once: relay-ops recovery create --allow-empty-destination',
  ],
  KEY_REQUIRED: ['conflict', 'No key file is set (RELAY_RECOVERY_KEY_FILE)'],
  KEY_EXISTS: ['conflict', 'That file exists, and a key is never overwritten'],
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
  RETENTION_REQUIRED: ['invalid', 'Give --max-count, --max-age-days or both'],
  RETENTION_INVALID: ['invalid', 'A limit must be a whole number of at least 1'],
  RECEIPT_INVALID: ['failed', 'A stored receipt is damaged'],
  DISK_FULL: ['failed', 'The disk is full'],
  INTERNAL_ERROR: ['failed', 'The operation failed'],
} satisfies Record<string, [ErrorKind, string]>;

export type Failure = keyof typeof FAILURES;

export function recoveryError(failure: Failure, detail?: string): CodedError {
  const [kind, text] = FAILURES[failure];
  return new CodedError(kind, PREFIX + failure, `${text}.`, { detail });
}

export const recoveryBusy = () => recoveryError('BUSY');

/** For `catch`: gives the errors of a lower layer, by their code, the name that they have here. */
export function renaming(failures: Partial<Record<string, Failure>>): (error: unknown) => never {
  return (error) => {
    const failure = failures[toCodedError(error).code];
    throw failure ? recoveryError(failure, describeError(error)) : error;
  };
}

export function isSnapshotDamage(error: unknown): boolean {
  return hasCode(error, 'SNAPSHOT_ARTIFACT_MISSING', 'SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH');
}

/** Any error under a recovery code, without the paths that the file system puts in its messages. */
export function toRecoveryError(error: unknown): CodedError {
  const { kind, code } = toCodedError(error);
  return new CodedError(
    kind,
    /^(RECOVERY|SNAPSHOT)_/.test(code) ? code : PREFIX + code,
    describeError(error).replace(/ '\/.*'/s, ''),
  );
}

/** A receipt keeps only the code of a failure. This puts words to it again. */
export function explainReason(code: string): string {
  const known = Object.entries(FAILURES).find(([failure]) => PREFIX + failure === code);
  return known ? `${code}: ${known[1][1]}.` : code;
}
