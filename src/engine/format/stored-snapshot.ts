import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { RELAY_DIRS } from '../cell-layout.js';
import { CodedError, codeOf, describeError, ignoring } from '../errors.js';
import { parseJson } from '../io/json-file.js';
import {
  type Artifact,
  type Manifest,
  MANIFEST_FILE,
  manifestInvalid,
  parseManifest,
} from './manifest.js';

const MAX_MANIFEST_BYTES = 32 * 1024 * 1024;

/** A file of a snapshot. Version 1 recorded no sizes or hashes. */
export type StoredFile = Pick<Artifact, 'file'> & Partial<Artifact>;

/** A snapshot's folder, seen the same way whatever its format version. */
export interface StoredSnapshot {
  folder: string;
  manifest: Manifest;
  /** The directories that a restore replaces. */
  coveredDirs: readonly string[];
  database: StoredFile;
  databaseChanges: StoredFile | null;
  auth: StoredFile | null;
  index: StoredFile | null;
  parts: StoredFile[];
}

export function artifactMissing(file: string): CodedError {
  return new CodedError('invalid', 'SNAPSHOT_ARTIFACT_MISSING', `${file} is missing.`, {
    fields: { file },
  });
}

export function artifactDamaged(file: string): CodedError {
  return new CodedError(
    'invalid',
    'SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH',
    `${file} does not match its checksum.`,
    { fields: { file } },
  );
}

/** The manifest as it stands in the file, unchecked; undefined if that is not JSON. */
export async function readManifestJson(folder: string): Promise<unknown> {
  // Opened once, since the folder may be deleted at any moment.
  const file = await open(join(folder, MANIFEST_FILE)).catch(ignoring('ENOENT', 'ENOTDIR'));
  if (!file) throw artifactMissing(MANIFEST_FILE);
  try {
    const stats = await file.stat();
    if (!stats.isFile() || stats.size > MAX_MANIFEST_BYTES)
      throw manifestInvalid('is not a file of a plausible size');
    return parseJson(await file.readFile('utf8'));
  } finally {
    await file.close();
  }
}

/** Reads and checks the manifest; the artifacts are not looked at. */
export async function openSnapshot(folder: string): Promise<StoredSnapshot> {
  const manifest = parseManifest(await readManifestJson(folder));
  const relay = { folder, manifest, coveredDirs: RELAY_DIRS, databaseChanges: null, index: null };
  switch (manifest.version) {
    case 1:
      return {
        ...relay,
        database: { file: 'snapshot.db' },
        auth: null,
        parts: [{ file: 'files.tar.gz' }],
      };
    case 2: {
      const { database, auth, files } = manifest.artifacts;
      return { ...relay, database, auth, parts: [files] };
    }
    default:
      return { folder, manifest, coveredDirs: manifest.coveredDirs, ...manifest.artifacts };
  }
}

/** For `catch`: a fault in what is stored becomes a value, while a fault of this machine is thrown. */
export function asDamage(error: unknown): CodedError {
  if (error instanceof CodedError && error.kind === 'invalid') return error;
  throw error;
}

export const SNAPSHOT_UNREADABLE = 'SNAPSHOT_UNREADABLE';

/** These say nothing about the file that was asked for. */
const EXHAUSTION_CODES = ['EMFILE', 'ENFILE', 'ENOMEM'];

/**
 * Like `asDamage`, for a reader of many snapshots, whom one unreadable folder must not stop. That
 * fault may pass, so it is never recorded.
 */
export function asFault(error: unknown): CodedError {
  const code = codeOf(error);
  if (error instanceof CodedError || !code || EXHAUSTION_CODES.includes(code))
    return asDamage(error);
  const message = `A file of it cannot be read: ${describeError(error)}`;
  return new CodedError('failed', SNAPSHOT_UNREADABLE, message, { cause: error });
}

export function storedFiles({
  database,
  databaseChanges,
  auth,
  index,
  parts,
}: StoredSnapshot): StoredFile[] {
  return [database, databaseChanges, auth, index, ...parts].filter((file) => file !== null);
}
