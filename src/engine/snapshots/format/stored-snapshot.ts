import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { type EntryType, isScratchPath, topDirectoryOf, within } from '../../base/archive/entry.js';
import { RELAY_DIRS } from '../../base/cell-layout.js';
import { CodedError, codeOf, describeError, ignoring } from '../../base/errors.js';
import { sha256Hex } from '../../base/io/blocks.js';
import { parseJson } from '../../base/io/json-file.js';
import { distinct, filesOf } from './artifacts.js';
import {
  isCurrentFormat,
  isOwnFormat,
  type Manifest,
  MANIFEST_FILE,
  manifestInvalid,
  MAX_MANIFEST_BYTES,
  parseManifest,
} from './manifest.js';
import { olderLayout } from './older.js';
import { excludingPattern, NO_RULES, type SaveRules } from './rules.js';
import { artifactMissing, type StoredFile } from './stored-file.js';

export { artifactDamaged, artifactMissing, type StoredFile } from './stored-file.js';

/** A snapshot's folder, seen the same way whatever its format version. */
export interface StoredSnapshot {
  folder: string;
  manifest: Manifest;
  auth: StoredFile | null;
  /** The top-level directories that it speaks for, and the other top-level names. */
  coveredDirs: readonly string[];
  coveredFiles: readonly string[];
  rules: SaveRules;
  /** What it should hold, but could not read. */
  unsaved: string[];
  /** Whether it says what should be at `path`. A restore leaves everything else alone. */
  covers: (path: string, type?: EntryType) => boolean;
  /** An extraction reads each stored file through this, which lets it follow a download: see `incoming.ts`. */
  reading: <T>(file: string, read: () => T | Promise<T>) => Promise<T>;
}

/** The manifest as it stands in the file, unchecked; undefined if that is not JSON. */
export async function readManifestJson(folder: string): Promise<unknown> {
  // It is opened once, since the folder may be deleted at any moment.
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
  const coveredDirs = isOwnFormat(manifest) ? manifest.coveredDirs : RELAY_DIRS;
  const { coveredFiles, rules, unsaved } = isCurrentFormat(manifest)
    ? manifest
    : { coveredFiles: [], rules: NO_RULES, unsaved: [] };
  const isUnsaved = within(unsaved);
  const isMeant = meantBy({ coveredDirs, coveredFiles, rules });
  return {
    folder,
    manifest,
    auth: manifest.version === 1 ? null : manifest.artifacts.auth,
    coveredDirs,
    coveredFiles,
    rules,
    unsaved,
    covers: (path, type) => isMeant(path, type) && !isUnsaved(path),
    reading: async (_file, read) => read(),
  };
}

/** Whether a snapshot set out to save a path, whether or not that could be read. */
export function meantBy({
  coveredDirs,
  coveredFiles,
  rules,
}: Pick<StoredSnapshot, 'coveredDirs' | 'coveredFiles' | 'rules'>): StoredSnapshot['covers'] {
  const names = new Set([...coveredDirs, ...coveredFiles]);
  const patternFor = excludingPattern(rules);
  return (path, type = 'file') =>
    names.has(topDirectoryOf(path)) && !isScratchPath(path) && !patternFor(path, type);
}

/** Turns a fault in what is stored into a value for `catch`, and rethrows a fault of this machine. */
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

/** Every file that the folder needs beside its manifest. */
export function storedFiles(snapshot: StoredSnapshot): StoredFile[] {
  const { manifest } = snapshot;
  if (isCurrentFormat(manifest)) return filesOf(manifest.artifacts);
  const { index, parts } = olderLayout(manifest);
  return [...databaseFiles(snapshot), ...(index ? [index] : []), ...parts];
}

/** The files that listing the entries reads. Relay's snapshots have no index, so it is their archive. */
export function indexFiles({ manifest }: StoredSnapshot): StoredFile[] {
  if (isCurrentFormat(manifest)) return manifest.artifacts.parts.map(({ index }) => index);
  const { index, parts } = olderLayout(manifest);
  return index ? [index] : parts;
}

/** The files that extracting the databases reads. */
export function databaseFiles({ manifest, auth }: StoredSnapshot): StoredFile[] {
  if (!isCurrentFormat(manifest)) {
    const { database, databaseChanges } = olderLayout(manifest);
    return [database, databaseChanges, auth].filter((file) => file !== null);
  }
  const { base, log } = manifest.artifacts.database;
  return distinct([...base, ...(log?.pieces ?? []), auth].filter((file) => file !== null));
}

/**
 * The identity is the same for all snapshots whose databases are the same bytes. Version 1 has
 * none.
 */
export function databaseIdentity(snapshot: StoredSnapshot): string | undefined {
  const hashes = databaseFiles(snapshot).map(({ sha256 }) => sha256);
  return hashes.includes(undefined) ? undefined : `database:${sha256Hex(hashes.join())}`;
}
