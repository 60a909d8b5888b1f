import { statSync } from 'node:fs';
import { join } from 'node:path';
import { liesIn, pathExists } from './io/paths.js';
import { SMALLEST_PAGE_BYTES } from './sqlite/side-files.js';

/** The directories that Relay's own snapshots and bundles hold. */
export const RELAY_DIRS: readonly string[] = [
  'uploads',
  'licenses',
  'screenshots',
  'outputs',
  'sessions',
  'documents',
  'logs',
];

/** The directories that every snapshot speaks for, even where they are missing. Each may be a link. */
export const INCLUDED_DIRS: readonly string[] = [
  ...RELAY_DIRS,
  'plugins',
  'packs',
  'apps',
  'profiles',
  'blueprints',
  'schedules',
  'workshop',
  'exports',
];

/** The files at a Cell's root that every snapshot speaks for. */
export const INCLUDED_FILES: readonly string[] = ['plugins.lock'];

export const DATABASE_FILE = 'relay.db';
export const AUTH_DATABASE_FILE = 'relay-auth.db';
export const OPS_DATABASE_FILE = 'relay-ops.db';
export const STATE_DIR = '.relay-ops';
export const RECOVERY_DIRECTORY = 'recovery';
/** Relay encrypts stored API keys with it. */
export const SECRET_ROOT_FILE = '.keyfile';

/** Scans leave these out: the first two are saved as databases, and the third belongs to this host. */
export const OWN_DATABASES = [DATABASE_FILE, AUTH_DATABASE_FILE, OPS_DATABASE_FILE];
/** The backups, and this program's own state. */
export const OWN_DIRS = ['snapshots', RECOVERY_DIRECTORY, STATE_DIR];

/** Relay's caches, and the logins that lie in the clear. They are saved only if `include` names them. */
export const OPT_IN_NAMES = ['builds', 'previews', SECRET_ROOT_FILE, 'codex', 'home'];

/** Whether a name at the top of a Cell is one of the own databases or directories, or belongs to one. */
export function isReservedName(name: string): boolean {
  return /^(snapshots|recovery|\.relay-ops(-.*)?|relay(-auth|-ops)?\.db(-wal|-shm|-journal)?)$/i.test(
    name,
  );
}

/**
 * Work in progress sits beside its destination, so that a rename can finish it on any volume.
 * A name with this prefix directly inside a top-level directory is never saved or served, and is
 * removed at the next start.
 */
export const SCRATCH_PREFIX = '.relay-ops-';

/** Where things are in a Cell. Plain data, so that it can be sent to a worker. */
export interface CellLayout {
  root: string;
  database: string;
  authDatabase: string;
  uploads: string;
  snapshots: string;
  /** This program's own state: locks, the restore journal, job history and caches. */
  state: string;
}

export function cellLayout(root: string): CellLayout {
  return {
    root,
    database: join(root, DATABASE_FILE),
    authDatabase: join(root, AUTH_DATABASE_FILE),
    uploads: join(root, 'uploads'),
    snapshots: join(root, 'snapshots'),
    state: join(root, STATE_DIR),
  };
}

/** It holds the receipts of bundles, and their plaintext while one is made or read. */
export const recoveryFolder = (cell: CellLayout) => join(cell.root, RECOVERY_DIRECTORY);

// These indexes hold the names of saved files, and the words of documents. Each is rebuilt if it is
// missing, and a change of its schema needs a new name.
export const historyIndexFile = (cell: CellLayout) => join(cell.state, 'history-1.sqlite');
export const searchIndexFile = (cell: CellLayout) => join(cell.state, 'search-1.sqlite');

export function isValidCellId(id: string): boolean {
  return /^[a-z0-9][a-z0-9-]{0,62}$/.test(id);
}

/** A time as it appears in file names: ISO 8601, with dashes for the colons and the dot. */
export function fileStamp(time: Date): string {
  return time.toISOString().replace(/[:.]/g, '-');
}

export function isCell({ root, database, snapshots }: CellLayout): boolean {
  const databaseBytes = pathExists(database)
    ? statSync(database, { throwIfNoEntry: false })?.size
    : 0;
  return (
    (databaseBytes ?? 0) >= SMALLEST_PAGE_BYTES ||
    [snapshots, join(root, OPS_DATABASE_FILE)].some(pathExists)
  );
}

/** An included directory may be a link to elsewhere, and is part of the Cell all the same. */
export function liesInCell(path: string, { root }: CellLayout): Promise<boolean> {
  return liesIn(path, root, ...INCLUDED_DIRS.map((name) => join(root, name)));
}
