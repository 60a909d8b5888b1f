import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { CodedError } from '../errors.js';
import { scratchPath } from '../io/durable.js';
import { HashedFile } from '../io/hashed-file.js';
import { integrityProblems, removeDatabase } from '../sqlite/database-file.js';
import { readDatabaseImage } from './database-image.js';
import { MANIFEST_VERSION } from './manifest.js';
import { artifactDamaged, type StoredSnapshot } from './stored-snapshot.js';

/** Writes the snapshot's database to a new file. SQLite never opens it in place: it is shared. */
export async function extractDatabase(snapshot: StoredSnapshot, path: string): Promise<void> {
  const { manifest, database } = snapshot;
  const fill = (file: HashedFile) => {
    for (const block of readDatabaseImage(snapshot)) file.write(block);
  };
  const { sha256 } = await HashedFile.create(path, fill, { durable: false });
  const expected = manifest.version === MANIFEST_VERSION ? manifest.dbSha256 : database.sha256;
  if (expected && sha256 !== expected) throw artifactDamaged(database.file);
}

/** Lends `use` a throwaway copy of the snapshot's database, made in `directory`. */
export function withDatabaseCopy<T>(
  snapshot: StoredSnapshot,
  directory: string,
  use: (path: string) => T,
): Promise<T> {
  return withScratchDatabase(directory, (path) => extractDatabase(snapshot, path), use);
}

export async function assertDatabasesSound(
  snapshot: StoredSnapshot,
  directory: string,
): Promise<void> {
  const { folder, database, auth } = snapshot;
  await withDatabaseCopy(snapshot, directory, (path) =>
    assertSound(path, database.file, 'integrity'),
  );
  if (!auth) return;
  await withScratchDatabase(
    directory,
    (path) => copyFile(join(folder, auth.file), path),
    (path) => assertSound(path, auth.file, 'integrity'),
  );
}

export function assertSound(path: string, name: string, depth: 'quick' | 'integrity'): void {
  const problems = integrityProblems(path, depth);
  if (problems.length > 0) {
    throw new CodedError(
      'invalid',
      'SNAPSHOT_DATABASE_CORRUPT',
      `${name} fails SQLite’s integrity check: ${problems.join('; ')}`,
    );
  }
}

async function withScratchDatabase<T>(
  directory: string,
  write: (path: string) => Promise<void>,
  use: (path: string) => T,
): Promise<T> {
  const path = scratchPath(directory, 'database');
  try {
    await write(path);
    return use(path);
  } finally {
    removeDatabase(path);
  }
}
