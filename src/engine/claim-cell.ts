import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import {
  type CellLayout,
  DATABASE_FILE,
  INCLUDED_DIRS,
  INCLUDED_FILES,
  isReservedName,
  OPS_DATABASE_FILE,
  OPT_IN_NAMES,
} from './base/cell-layout.js';
import { commandsLock, serverLock, snapshotLock, workerLock } from './base/cell-locks.js';
import { CodedError, describeError } from './base/errors.js';
import { makeDirectory, sweepScratch } from './base/io/durable.js';
import type { Release } from './base/io/file-lock.js';
import { withdrawAddress } from './base/server-address.js';
import { removeWorkDirectories, settleRestore } from './restore/journal.js';
import { listSnapshotFolders } from './snapshots/format/folders.js';

const WORKER_EXIT_MS = 10_000;

/** Makes this process the Cell's server, and clears up after one that died. */
export async function claimCell(cell: CellLayout): Promise<Release> {
  await assertCellOrVacant(cell);
  await makeDirectory(cell.state, 0o700).catch((error: unknown) => {
    throw new CodedError('invalid', 'DATA_DIR_UNUSABLE', `${cell.root} cannot be used as a Cell`, {
      detail: describeError(error),
    });
  });
  const release = serverLock(cell).tryAcquire();
  if (!release) throw inUse(cell);
  try {
    // The worker process of a server that was killed follows it within milliseconds.
    await workerLock(cell).hold(
      'exclusive',
      () => inUse(cell),
      () => Promise.resolve(),
      WORKER_EXIT_MS,
    );
    await withdrawAddress(cell);
    await clearUp(cell);
    return release;
  } catch (error) {
    release();
    throw error;
  }
}

function inUse({ root }: CellLayout): CodedError {
  const message = `Another relay-ops process is using the Cell at ${root}.`;
  return new CodedError('conflict', 'CELL_IN_USE', message, { isTransient: true });
}

async function clearUp(cell: CellLayout): Promise<void> {
  // This waits for a snapshot that a command may be taking, whose scratch folder is not abandoned.
  const release = await snapshotLock(cell).acquire();
  try {
    // This comes first, because a journal's way back lies in the scratch folders.
    await settleRestore(cell);
    await removeWorkDirectories(cell);
    await sweepUnlessInUse(cell);
  } finally {
    release();
  }
}

/** While a command has the Cell open, scratch files are left to the next start. */
async function sweepUnlessInUse(cell: CellLayout): Promise<void> {
  const release = commandsLock(cell).tryAcquire();
  if (!release) return;
  try {
    const saved = INCLUDED_DIRS.map((name) => join(cell.root, name));
    for (const directory of [...saved, cell.snapshots, cell.state]) await sweepScratch(directory);
    // A snapshot may hold a half-written `state.json`. A folder that cannot be read is reported by the catalogue.
    for (const name of await listSnapshotFolders(cell.snapshots))
      await sweepScratch(join(cell.snapshots, name)).catch(() => undefined);
  } finally {
    release();
  }
}

/** What volumes, desktops, NAS boxes and repositories put into a folder that is meant to be empty. */
const LITTER =
  /^(lost\+found|\.DS_Store|\._.*|\.localized|\.directory|\.fseventsd|\.Spotlight-V100|\.Trash(es|-\d+)?|Thumbs\.db|desktop\.ini|System Volume Information|\$RECYCLE\.BIN|@eaDir|#recycle|\.snapshots?|\.zfs|\.stfolder|\.git(keep|ignore)|\.keep)$/i;

/** Relay or its container may make these before there is a database. */
const CELL_NAMES = [...INCLUDED_DIRS, ...INCLUDED_FILES, ...OPT_IN_NAMES, 'workspace', 'backups'];

const [MAX_DEPTH, MAX_FOLDERS, MAX_NAMED] = [3, 500, 3];

/**
 * Refuses to make a Cell in a folder that is something else, as with a path that is one level too
 * high. The empty Cell would be backed up and called protected, and the real one would not.
 */
export async function assertCellOrVacant(cell: CellLayout): Promise<void> {
  const { root } = cell;
  // A folder that cannot be listed is reported by whatever tries to use it.
  const names = await readdir(root).catch((): string[] => []);
  if (names.includes(DATABASE_FILE) || names.includes(OPS_DATABASE_FILE)) return;
  const content = names.filter((name) => !LITTER.test(name) && !isReservedName(name)).sort();
  if (content.length === 0 || (await listSnapshotFolders(cell.snapshots)).length > 0) return;
  const below = await cellsBelow(root);
  const others = content.filter((name) => !CELL_NAMES.includes(name));
  if (others.length === 0 && below.length === 0) return;
  throw new CodedError(
    'invalid',
    'NOT_A_CELL',
    `${root} is not a Cell, and none is made there, because it holds ${some(others.length > 0 ? others : content)}`,
    {
      detail:
        below.length > 0
          ? `There is a Cell at ${some(below)}. Name that with --data-dir.`
          : 'Name a Cell, or a new or empty folder, with --data-dir.',
    },
  );
}

/** Finds the nearest Cells under `root`, without following links. */
async function cellsBelow(root: string): Promise<string[]> {
  let level = [root];
  for (let depth = 0; depth < MAX_DEPTH; depth++) {
    level = (await Promise.all(level.map(subfolders))).flat().sort().slice(0, MAX_FOLDERS);
    const cells = level.filter(holdsDatabase);
    if (cells.length > 0) return cells;
  }
  return [];
}

async function subfolders(folder: string): Promise<string[]> {
  const items = await readdir(folder, { withFileTypes: true }).catch(() => []);
  return items.flatMap((item) =>
    item.isDirectory() && !isReservedName(item.name) ? join(folder, item.name) : [],
  );
}

const holdsDatabase = (folder: string) => existsSync(join(folder, DATABASE_FILE));

function some(names: string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  return names.slice(0, MAX_NAMED).join(', ') + more;
}
