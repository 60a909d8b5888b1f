import { createHash } from 'node:crypto';
import { chmodSync, existsSync, realpathSync, renameSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Database } from 'better-sqlite3';
import { z } from 'zod';
import { topDirectoryOf } from '../base/archive/entry.js';
import { setDirectoryAttributes } from '../base/archive/write-entry.js';
import { type CellLayout, SCRATCH_PREFIX, STATE_DIR } from '../base/cell-layout.js';
import { CodedError, describeError, hasCode, ignoring, unless } from '../base/errors.js';
import {
  listDirectory,
  removeTree,
  syncPath,
  syncPaths,
  writeDurably,
} from '../base/io/durable.js';
import { pathExists } from '../base/io/paths.js';
import { isCorruption, withDatabase } from '../base/sqlite/database-file.js';
import { tableNames } from '../base/sqlite/schema.js';

// A restore changes many files and one database, and must do so completely or not at all.
//
// The new files are first staged in work directories, on the volume where they belong. The journal
// then lists every rename of the swap, and is durable before the first one. Old files are renamed
// into the work directories too, so each step can be reversed.
//
// After the renames, one transaction writes the restored rows together with a marker that holds the
// restore's id. That commit alone decides the outcome. `settleRestore` finishes a journal whose
// marker is in the database, and reverses any other. It runs after a success, after an error and at
// the start that follows a crash, so all three take the same path. The work directories are removed
// only once the journal is gone.
//
// Paths are relative to the Cell's root, so that a journal still holds after the Cell has moved.

const directorySchema = z.object({ path: z.string(), mode: z.int(), mtimeUs: z.number() });

const journalSchema = z.object({
  version: z.literal(1),
  id: z.string(),
  workDirectories: z.array(z.string()),
  /** Renames, in order. Each can be undone by renaming back. */
  moves: z.array(z.tuple([z.string(), z.string()])),
  /** The directories that the moves touch, as they were and as they are to be. */
  before: z.array(directorySchema),
  after: z.array(directorySchema),
});

/** Everything needed to finish or undo a restore. */
export type Journal = z.infer<typeof journalSchema>;

const journalFile = (cell: CellLayout) => join(cell.state, 'restore-journal.json');

export function hasJournal(cell: CellLayout): boolean {
  return pathExists(journalFile(cell));
}

const WORK = `${SCRATCH_PREFIX}restore`;

/**
 * This serves what lies in `folder`. It is inside the same top-level directory, so that every move is a
 * rename even if that is a link or a mount. Top-level files wait beside the databases.
 */
export function workDirectory(folder: string): string {
  return `${topDirectoryOf(folder) || STATE_DIR}/${WORK}`;
}

/** Where the databases wait. */
export const DATABASE_WORK = workDirectory('');
export const STAGED_DATABASE = `${DATABASE_WORK}/relay.db`;
export const STAGED_AUTH_DATABASE = `${DATABASE_WORK}/auth.db`;

/** Call this only while there is no journal, since the work directories hold a journal's way back. */
export async function removeWorkDirectories({ root }: CellLayout): Promise<void> {
  // Any top-level folder may have been included, and many are not ours to read.
  for (const top of await listDirectory(root)) {
    const path = join(root, workDirectory(top));
    if (existsSync(path)) await removeTree(path);
  }
}

/** The moves that take something out of the Cell, to be discarded. */
export function movesAside({ moves, workDirectories }: Journal): Journal['moves'] {
  return moves.filter(([, to]) => workDirectories.includes(dirname(to)));
}

/** Names the copy that is kept of a file which another program wrote where a restored one belongs. */
export function keptName(path: string, { id }: Journal): string {
  const MAX_CHARACTERS = 50;
  const name = Array.from(basename(path)).slice(0, MAX_CHARACTERS).join('');
  const tag = createHash('sha256')
    .update(id + path)
    .digest('hex')
    .slice(0, 8);
  return join(dirname(path), `${name}.before-restore-${tag}`);
}

/**
 * Whatever fails, the database's marker decides the outcome, exactly as it does after a crash.
 * @param commit Awaits `swap`, and then writes the rows and the marker in one transaction.
 */
export async function swapAndCommit(
  cell: CellLayout,
  journal: Journal,
  commit: (swap: () => Promise<string[]>) => Promise<void>,
): Promise<void> {
  const attempt = commit(() => swapFiles(cell, journal));
  await Promise.allSettled([attempt]);
  // A second try gets past a passing fault, which would otherwise cost a restart.
  await settleRestore(cell).catch(() => settleRestore(cell));
  await attempt.catch(async (error: unknown) => {
    if (!(await hasCommitted(cell, journal.id))) throw error;
  });
}

/** Records the journal, then carries out its moves, durably. Resolves with the files that had to make way. */
export async function swapFiles(cell: CellLayout, journal: Journal): Promise<string[]> {
  // A staged name that a power cut lost would pass for a move that was made.
  // Undoing that would discard the live file.
  await syncPaths(journal.workDirectories.map((path) => join(cell.root, path)));
  await writeDurably(journalFile(cell), JSON.stringify(journal));
  for (const { path, mode } of journal.before) {
    if ((mode & 0o700) !== 0o700) chmodSync(join(cell.root, path), mode | 0o700);
  }
  const exists = (path: string) => pathExists(join(cell.root, path));
  const aside = new Set(movesAside(journal));
  const kept: string[] = [];
  // This is lazy, because another program may remove a name or take one at any moment.
  function* due(): Generator<[string, string]> {
    for (const step of journal.moves) {
      const [from, to] = step;
      if (aside.has(step) && !exists(from)) continue;
      if (!aside.has(step) && exists(to)) {
        kept.push(keptName(to, journal));
        yield [to, keptName(to, journal)];
      }
      yield step;
    }
  }
  await move(cell, due());
  return kept;
}

/**
 * Brings a journalled restore to an end: forward if its database committed, otherwise back. It can
 * be interrupted and run again.
 */
export async function settleRestore(cell: CellLayout): Promise<void> {
  const text = await readFile(journalFile(cell), 'utf8').catch(ignoring('ENOENT'));
  if (text === undefined) return;
  try {
    const journal = journalSchema.parse(JSON.parse(text));
    const unreachable = journal.workDirectories.find((path) => !existsSync(join(cell.root, path)));
    if (unreachable)
      throw new Error(`${dirname(unreachable)} is not available; is its volume mounted?`);

    const committed = await hasCommitted(cell, journal.id);
    if (!committed) {
      voidFailedCommit(cell);
      await undoMoves(cell, journal);
    }
    applyAttributes(cell, committed ? journal.after : journal.before);
    await rm(journalFile(cell));
    await syncPath(cell.state);
  } catch (error) {
    throw new CodedError(
      'failed',
      'RESTORE_UNFINISHED',
      'An interrupted restore could not be finished or undone',
      {
        detail: `${describeError(error)} Remove the cause and start the server again; nothing has been discarded.`,
      },
    );
  }
}

/** It takes children first, since a parent's mode may forbid reaching them. */
export function applyAttributes({ root }: CellLayout, directories: Journal['after']): void {
  for (const directory of directories.toSorted((a, b) => b.path.length - a.path.length)) {
    // A directory that belongs to another user keeps its attributes.
    unless(['ENOENT', 'EPERM', 'EACCES'], () =>
      setDirectoryAttributes(realpathSync.native(join(root, directory.path)), directory),
    );
  }
}

function undoMoves(cell: CellLayout, { moves }: Journal): Promise<void> {
  const exists = (path: string) => pathExists(join(cell.root, path));
  // This is lazy, because whether a move was made shows only once the later ones are undone.
  function* made(): Generator<[string, string]> {
    for (const [from, to] of moves.toReversed()) if (exists(to) && !exists(from)) yield [to, from];
  }
  return move(cell, made());
}

async function move({ root }: CellLayout, moves: Iterable<[string, string]>): Promise<void> {
  const touched = new Set<string>();
  for (const [from, to] of moves) {
    renameSync(join(root, from), join(root, to));
    touched.add(dirname(join(root, from))).add(dirname(join(root, to)));
  }
  await syncPaths(touched);
}

/** Holds the id of the restore that wrote the database, which tells a later start whether it committed. */
const MARKER_TABLE = 'relay_ops_restore';

/** The marker must be written in the transaction that writes the restored rows. */
export function writeMarker(db: Database, restoreId: string): void {
  db.exec(`
    CREATE TABLE IF NOT EXISTS main.${MARKER_TABLE} (id TEXT NOT NULL);
    DELETE FROM main.${MARKER_TABLE}`);
  db.prepare(`INSERT INTO main.${MARKER_TABLE} VALUES (?)`).run(restoreId);
}

/** Whether the commit happened. If so, it is durable once this returns. */
export async function hasCommitted(cell: CellLayout, restoreId: string): Promise<boolean> {
  if (!pathExists(cell.database) || !bearsMarker(cell.database, restoreId)) return false;
  // The backup API's own connection does not flush the log when it commits.
  await syncLog(cell);
  return true;
}

/** Where the database is a link, its log lies beside the target. */
export async function syncLog({ database }: CellLayout): Promise<void> {
  await syncPath(`${realpathSync(database)}-wal`).catch(ignoring('ENOENT'));
}

/**
 * A commit can fail with all of its pages in the log, unseen until a start after a crash applies
 * them. The next commit overwrites them, so one is made here, before the files are moved back.
 */
function voidFailedCommit({ database }: CellLayout): void {
  if (!pathExists(database)) return;
  try {
    withDatabase(database, (db) => {
      const version = db.pragma('user_version', { simple: true }) as number;
      db.exec(
        `PRAGMA busy_timeout = 0; PRAGMA synchronous = FULL; PRAGMA user_version = ${version}`,
      );
    });
  } catch (error) {
    // A log that has to grow for this holds no such pages, and another writer overwrites them too.
    if (!hasCode(error, 'SQLITE_FULL', 'SQLITE_BUSY') && !isCorruption(error)) throw error;
  }
}

function bearsMarker(database: string, restoreId: string): boolean {
  try {
    return withDatabase(
      database,
      (db) =>
        tableNames(db).includes(MARKER_TABLE) &&
        db.prepare(`SELECT 1 FROM ${MARKER_TABLE} WHERE id = ?`).get(restoreId) !== undefined,
    );
  } catch (error) {
    if (isCorruption(error)) return false;
    throw error;
  }
}

/** A shorter log is not worth the write lock that cutting it takes. */
const LONG_LOG_FRAMES = 4096;

/**
 * The log now holds all that was restored. Left there, the server's next commit would move it.
 * Writes go on while it is moved, and the file is cut only if nobody is using it.
 */
export function checkpoint({ database }: CellLayout): void {
  try {
    withDatabase(database, (db) => {
      const [{ log }] = db.pragma('wal_checkpoint(PASSIVE)') as [{ log: number }];
      if (log > LONG_LOG_FRAMES)
        db.exec('PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)');
    });
  } catch {
    // The restore is durable without it, and must not be called a failure.
  }
}
