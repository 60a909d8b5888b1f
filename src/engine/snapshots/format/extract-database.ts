import { writeFile } from 'node:fs/promises';
import { AUTH_DATABASE_FILE, type CellLayout, DATABASE_FILE } from '../../base/cell-layout.js';
import { CodedError } from '../../base/errors.js';
import { checkIntegrity, type Depth } from '../../base/sqlite/integrity.js';
import { withScratchDatabase } from '../../base/sqlite/scratch-database.js';
import { isCurrentFormat } from './manifest.js';
import { extractOlderDatabase } from './older.js';
import { contentOfDatabase, writePieced } from './pieces.js';
import { streamStored } from './stored-file.js';
import type { StoredSnapshot } from './stored-snapshot.js';

/** Writes the snapshot's database to a new file, checked but not flushed. */
export async function extractDatabase(snapshot: StoredSnapshot, path: string): Promise<void> {
  const { folder, manifest } = snapshot;
  if (!isCurrentFormat(manifest)) return extractOlderDatabase(folder, manifest, path);
  await writePieced(
    snapshot,
    contentOfDatabase(manifest.artifacts.database, manifest.dbSizeBytes),
    path,
  );
}

/** Writes the snapshot's login database to a new file. It does nothing if the snapshot has none. */
export async function extractAuthDatabase(
  { folder, auth, reading }: StoredSnapshot,
  path: string,
): Promise<void> {
  if (!auth) return;
  await reading(auth.file, () =>
    writeFile(path, streamStored(folder, auth), { flag: 'wx', mode: 0o600 }),
  );
}

/** Gives `use` a throwaway copy of the snapshot's database. */
export function withDatabaseCopy<T>(
  snapshot: StoredSnapshot,
  cell: CellLayout,
  use: (path: string) => T | Promise<T>,
): Promise<T> {
  return withScratchDatabase(cell, async (path) => {
    await extractDatabase(snapshot, path);
    return use(path);
  });
}

/** Throws if either database is damaged, and resolves with what SQLite could not check. */
export async function assertDatabasesIntact(
  snapshot: StoredSnapshot,
  cell: CellLayout,
): Promise<string[]> {
  const warnings = await withDatabaseCopy(snapshot, cell, (path) =>
    assertIntact(path, DATABASE_FILE, 'integrity'),
  );
  if (!snapshot.auth) return warnings;
  return withScratchDatabase(cell, async (path) => {
    await extractAuthDatabase(snapshot, path);
    return [...warnings, ...assertIntact(path, AUTH_DATABASE_FILE, 'integrity')];
  });
}

/** Throws if the database is damaged, and returns what SQLite could not check. */
export function assertIntact(path: string, name: string, depth: Depth): string[] {
  const { problems, warnings } = checkIntegrity(path, depth);
  if (problems.length > 0) {
    throw new CodedError(
      'invalid',
      'SNAPSHOT_DATABASE_CORRUPT',
      `${name} fails SQLite’s integrity check: ${problems.join('; ')}`,
    );
  }
  return warnings.map((warning) => `${name} ${warning}`);
}
