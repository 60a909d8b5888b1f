import { join } from 'node:path';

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

/** The directories that a snapshot saves and a restore replaces. */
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

/** The files at a Cell's root that are saved and restored with its directories. */
export const INCLUDED_FILES: readonly string[] = ['plugins.lock'];

export const DATABASE_FILE = 'relay.db';
export const AUTH_DATABASE_FILE = 'relay-auth.db';
export const STATE_DIR = '.relay-ops';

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

export function isValidCellId(id: string): boolean {
  return /^[a-z0-9][a-z0-9-]{0,62}$/.test(id);
}

/** A time as it appears in file names: ISO 8601, with dashes for the colons and the dot. */
export function fileStamp(time: Date): string {
  return time.toISOString().replace(/[:.]/g, '-');
}
