/// <reference lib="es2024.sharedmemory" />
import { type BigIntStats, lstatSync, readdirSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Database } from 'better-sqlite3';
import { type Entry, within } from '../../base/archive/entry.js';
import { AUTH_DATABASE_FILE, type CellLayout } from '../../base/cell-layout.js';
import { CodedError, describeError, hasCode, unless } from '../../base/errors.js';
import { makeDirectory, syncPaths } from '../../base/io/durable.js';
import { findWriter, isOwnOutput } from '../../base/io/open-files.js';
import { pathExists } from '../../base/io/paths.js';
import { beginWriting, dataVersion, openDatabase } from '../../base/sqlite/database-file.js';
import { databaseBeside, logsBeside } from '../../base/sqlite/side-files.js';
import {
  describeLiveFile,
  hashLiveFile,
  isUntouched,
  linkTarget,
} from '../../snapshots/capture/live-file.js';
import { scanCell } from '../../snapshots/capture/scan.js';
import { readIndex } from '../../snapshots/format/file-index.js';
import { openSnapshot } from '../../snapshots/format/stored-snapshot.js';
import { type Journal, keptName, movesAside } from '../journal.js';

// The write gate stops only this program. Whatever another one commits during a whole restore must
// end up in the safety snapshot or stay live, or else the restore is refused before it moves anything.
//
// Rows: a safety snapshot counts only if nobody has committed between its start and the taking of
// the database's write lock, or if it was taken under that lock. SQLite's backup API needs the lock
// for a connection of its own, so it is handed over, and the commit goes on only if nobody has
// written in between.
//
// Files cannot be locked. So all that is to be moved aside is held against the safety snapshot just
// before the swap, and looked at again before it is discarded.

export const CELL_CHANGED = 'CELL_CHANGED';

export function cellChanged(what: string): CodedError {
  return new CodedError(
    'conflict',
    CELL_CHANGED,
    `Nothing was restored: another program keeps writing ${what}. Stop it, and try again.`,
  );
}

/** These connections are opened on the event loop, which SQLite's own waiting would stall. */
const IMPATIENT = { timeout: 100 };

/** Runs `work`, which can ask whether anyone may have committed since it began. */
export async function watchingCommits<T>(
  database: string,
  work: (sawCommit: () => boolean) => Promise<T>,
): Promise<T> {
  const db = openDatabase(database, IMPATIENT);
  try {
    const before = unless(['SQLITE_BUSY', 'SQLITE_BUSY_RECOVERY'], () => dataVersion(db));
    return await work(() => dataVersion(db) !== before);
  } finally {
    db.close();
  }
}

export const LOCK_WAIT_MS = 10_000;
const [HELD, WANTED, RELEASED] = [0, 1, 2];

/** Lets a worker ask for the write lock that another thread holds. */
export type LockHandover = Int32Array<SharedArrayBuffer>;

/** Runs `work` while no other program can commit, until it ends or calls `takeOverLock`. */
export async function holdingWriteLock<T>(
  database: string,
  work: (handover: LockHandover) => Promise<T>,
): Promise<T> {
  const handover = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  const db = openDatabase(database, IMPATIENT);
  const release = () => {
    if (db.inTransaction) db.exec('ROLLBACK');
    Atomics.store(handover, 0, RELEASED);
    Atomics.notify(handover, 0);
  };
  try {
    await lock(db);
    // If this fails, the lock stays, and the commit is refused for that.
    Promise.resolve(Atomics.waitAsync(handover, 0, HELD).value)
      .then(release)
      .catch(() => undefined);
    return await work(handover);
  } finally {
    db.close();
    Atomics.notify(handover, 0);
  }
}

async function lock(db: Database): Promise<void> {
  try {
    // In any other mode, the commit's lock would shut out the reader that checks for writes.
    db.pragma('journal_mode = WAL');
    await beginWriting(db, Date.now() + LOCK_WAIT_MS);
  } catch (error) {
    if (!hasCode(error, 'DATABASE_BUSY', 'SQLITE_BUSY')) throw error;
    const message = 'Nothing was restored: another program holds the database’s write lock.';
    throw new CodedError('conflict', 'DATABASE_BUSY', message, { isTransient: true });
  }
}

/** It blocks its thread, so that the lock is free for as short a time as can be. */
export function takeOverLock(handover: LockHandover): void {
  Atomics.store(handover, 0, WANTED);
  Atomics.notify(handover, 0);
  Atomics.wait(handover, 0, WANTED, LOCK_WAIT_MS);
}

/**
 * Throws unless the Cell's files are as a safety snapshot has them. It has just hashed them all, so
 * their signatures are believed.
 * @param stagedIn Top-level folders, which staging has made if they were missing.
 */
export async function assertFilesUnchanged(
  root: string,
  safetyFolder: string,
  stagedIn: string[],
): Promise<void> {
  const safety = await openSnapshot(safetyFolder);
  const { rules, coveredDirs, unsaved } = safety;
  const { entries: live } = scanCell(root, {
    ...rules,
    include: [...rules.include, ...coveredDirs],
  });
  for await (const { entries } of readIndex(safety)) {
    for (const saved of entries) {
      if (!isAsSaved(root, saved, live.get(saved.path))) throw cellChanged(saved.path);
      live.delete(saved.path);
    }
  }
  const isUnsaved = within(unsaved);
  for (const path of live.keys())
    if (!isUnsaved(path) && !stagedIn.includes(path)) throw cellChanged(path);
}

function isAsSaved(root: string, saved: Entry, live: Entry | undefined): boolean {
  if (saved.type !== live?.type || saved.mode !== live.mode) return false;
  // Scratch files change a folder's time, and what else changes it shows in other entries.
  if (saved.type === 'directory') return true;
  if (saved.mtimeUs !== live.mtimeUs || saved.sameAs !== live.sameAs) return false;
  if (saved.type === 'symlink') return saved.target === live.target;
  return isUntouched(saved, live) || saved.sha256 === hashLiveFile(join(root, saved.path));
}

const CLOCK_SLACK_MS = 60_000;
const databaseOf = (path: string) => databaseBeside(path) ?? path;
const stampOf = ({ ino, size, mtimeNs }: BigIntStats) => [ino, size, mtimeNs].join();

/** The files that a restore moves aside, and then discards. */
export class OutgoingFiles {
  private readonly stamps = new Map<string, string>();

  constructor(
    private readonly cell: CellLayout,
    private readonly journal: Journal,
  ) {}

  /**
   * @param saved The safety snapshot's entries for them.
   * @param sinceMs When that snapshot was begun.
   */
  assertSaved(saved: Map<string, Entry>, sinceMs: number): void {
    const { root } = this.cell;
    const files = new Map(movesAside(this.journal).flatMap(([path]) => [...filesAt(root, path)]));
    for (const [path, stats] of files) {
      if (!stats || !(isOwnOutput(stats) || isSaved(root, path, stats, saved.get(path), sinceMs)))
        throw cellChanged(path);
      this.stamps.set(path, stampOf(stats));
    }
    // Relay keeps its logins open, and expects to be restarted after a restore.
    const paths = [...files.keys()].filter((path) => databaseOf(path) !== AUTH_DATABASE_FILE);
    const writer = findWriter(root, paths);
    if (writer) {
      throw new CodedError(
        'conflict',
        'FILE_IN_USE',
        `Nothing was restored: process ${writer.pid} has ${writer.path} open, and what it wrote there would be lost. Stop it, and try again.`,
        { isTransient: true },
      );
    }
  }

  /** After the commit, this puts back what was written since `assertSaved`. It never fails, and resolves with warnings. */
  async keepLateWrites(): Promise<string[]> {
    const warnings: string[] = [];
    try {
      const files = movesAside(this.journal).flatMap(([from, to]) =>
        [...filesAt(this.cell.root, to)].flatMap(([aside, stats]) =>
          stats ? { aside, path: from + aside.slice(to.length), stamp: stampOf(stats) } : [],
        ),
      );
      const late = files.filter(
        ({ path, stamp }) => stamp !== this.stamps.get(path) && !path.endsWith('-shm'),
      );
      // A database is of use only with its side files.
      const wanted = new Set(late.map(({ path }) => databaseOf(path)));
      for (const { aside, path } of files.filter((file) => wanted.has(databaseOf(file.path))))
        warnings.push(lateWrite(await this.putBack(aside, path)));
    } catch (error) {
      warnings.push(`A file that was written during the swap may be lost: ${describeError(error)}`);
    }
    return warnings;
  }

  private async putBack(aside: string, path: string): Promise<string> {
    const at = (relative: string) => join(this.cell.root, relative);
    const main = databaseOf(path);
    const isNew = !this.stamps.has(main) && !pathExists(at(main));
    const kept = isNew ? path : keptName(main, this.journal) + path.slice(main.length);
    await makeDirectory(dirname(at(kept)));
    renameSync(at(aside), at(kept));
    await syncPaths([dirname(at(kept))]);
    return kept;
  }
}

export const lateWrite = (path: string) =>
  `Another program wrote a file during the swap. It is kept as ${path}.`;

/** The files and links at and under `path`. One without stats was listed, and cannot be looked at. */
function* filesAt(root: string, path: string): Generator<[string, BigIntStats | undefined]> {
  const GONE = ['ENOENT', 'ENOTDIR', 'ENAMETOOLONG'];
  const stats = unless(GONE, () => lstatSync(join(root, path), { bigint: true }));
  if (stats?.isDirectory()) {
    for (const name of unless(GONE, () => readdirSync(join(root, path))) ?? [])
      yield* filesAt(root, `${path}/${name}`);
  } else if (!stats || stats.isFile() || stats.isSymbolicLink()) {
    yield [path, stats];
  }
}

function isSaved(
  root: string,
  path: string,
  stats: BigIntStats,
  entry: Entry | undefined,
  sinceMs: number,
): boolean {
  const file = join(root, path);
  // A database is saved as its committed state, which is not the bytes of any one of its files.
  // A time in the future comes from a wrong clock, and not from a write just now.
  const mtimeMs = Number(stats.mtimeMs);
  const isOlder = mtimeMs <= sinceMs || mtimeMs > Date.now() + CLOCK_SLACK_MS;
  if (path === AUTH_DATABASE_FILE || (!entry && databaseBeside(path)))
    return isOlder || stats.size === 0n || path.endsWith('-shm');
  if (!entry) return false;
  if (stats.isSymbolicLink()) return entry.target === linkTarget(file);
  if (isUntouched(entry, describeLiveFile(root, path, stats))) return true;
  return (isOlder && logsBeside(file).length > 0) || entry.sha256 === hashLiveFile(file);
}
