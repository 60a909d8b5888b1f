import { join } from 'node:path';
import { topDirectoryOf } from '../archive/entry.js';
import { type CellLayout, INCLUDED_DIRS, SCRATCH_PREFIX, STATE_DIR } from '../cell-layout.js';
import { ignoring } from '../errors.js';
import { removeTree } from '../io/durable.js';

// Paths here are relative to the Cell's root, so that a journal still holds after the Cell has moved.

const WORK = `${SCRATCH_PREFIX}restore`;

/** Inside the directory that it serves, so that every move is a rename even if that is a link or a mount. */
export function workDirectory(topDirectory: string): string {
  return `${topDirectory}/${WORK}`;
}

/** Where the restored version of `path` waits. */
export function stagedPath(path: string): string {
  const top = topDirectoryOf(path);
  return `${workDirectory(top)}/new${path.slice(top.length)}`;
}

/** Where the databases wait. */
export const DATABASE_WORK = workDirectory(STATE_DIR);
export const STAGED_DATABASE = `${DATABASE_WORK}/relay.db`;
export const STAGED_AUTH_DATABASE = `${DATABASE_WORK}/auth.db`;

/** Only while there is no journal: until then these hold the way back. */
export async function removeWorkDirectories({ root }: CellLayout): Promise<void> {
  for (const path of [DATABASE_WORK, ...INCLUDED_DIRS.map(workDirectory)]) {
    await removeTree(join(root, path)).catch(ignoring('ENOTDIR'));
  }
}
