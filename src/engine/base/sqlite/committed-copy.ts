import { fork } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, fstatSync, openSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CodedError, codeOf, unless } from '../errors.js';
import { BLOCK_BYTES, readAt, withFile, writeAll } from '../io/blocks.js';
import { diskSpace } from '../io/free-space.js';
import { SteadyRead } from '../io/steady-read.js';
import { packagePath } from '../package-info.js';
import { isCorruption, removeDatabase, withDatabase } from './database-file.js';
import { checkIntegrity, type Integrity } from './integrity.js';
import { LOG_SUFFIXES, logsBeside, READ_LIVE_FILE, SIDE_SUFFIXES } from './side-files.js';
import { WAL_HEADER_BYTES } from './wal-file.js';

const [TRIES_WITHOUT_LOCK, TRIES_WITH_LOCK, PAUSE_MS] = [3, 5, 15];
const LOCK_DEADLINE_MS = 10_000;
/** This much is left free, so that the copy never takes the last room that a database needs to commit. */
const RESERVE_BYTES = 4 * 1024 * 1024;

export interface CopyOrder {
  /** The database, and a descriptor of it. */
  path: string;
  fd: number;
  /** Where the copy goes. What is there is replaced. */
  copy: string;
  /** Nobody writes it, and what lies beside it is not to be applied. */
  alone?: boolean;
  /** A larger one is not checked. */
  maxCheckedBytes?: number;
  /** The check is made only to tell whether the copy is torn. */
  checkOnlyIfInDoubt?: boolean;
  /** Called after each block, to show progress or to give way. */
  onBlock?: () => unknown;
}

/**
 * Copies one committed state of a database that another program may be writing, as a single file.
 *
 * It takes what a crash would have left, which is the file and its log, and has SQLite recover that
 * copy. So this process never opens the original in SQLite: it holds no lock that closing a
 * descriptor could drop, makes no side file, and is not kept out by exclusive locking mode. Without
 * a log, the copy is the original byte for byte. Only where the writer leaves no gap for this does
 * a child process hold a read lock meanwhile.
 *
 * Resolves with what the check of the copy found; with nothing if the database never held still.
 */
export async function copyCommitted(order: CopyOrder): Promise<Integrity | undefined> {
  const { path, fd, copy, maxCheckedBytes = Infinity } = order;
  await assertRoom(order);
  let release: (() => Promise<unknown>) | undefined;
  try {
    for (let tries = 1; tries <= TRIES_WITHOUT_LOCK + TRIES_WITH_LOCK; tries++) {
      if (tries > TRIES_WITHOUT_LOCK) release ??= await holdReadLock(path);
      const read = new SteadyRead(fd);
      if (await copyOnce(order, read)) {
        const wasLocked = release !== undefined;
        await release?.();
        recover(copy);
        // A writer that keeps its journal in memory gives no sign of being halfway through a commit.
        const mayBeTorn = !wasLocked && !order.alone && (read.isFresh || read.hasChanged);
        if (read.before.size > maxCheckedBytes || (order.checkOnlyIfInDoubt && !mayBeTorn))
          return { problems: [], warnings: [] };
        const found = checkIntegrity(copy, 'quick');
        if (found.problems.length === 0 || !mayBeTorn) return found;
      }
      await sleep(PAUSE_MS);
    }
    return undefined;
  } finally {
    await release?.();
    for (const suffix of SIDE_SUFFIXES) rmSync(copy + suffix, { force: true });
  }
}

/** Returns false if the writer got in the way. */
async function copyOnce(order: CopyOrder, read: SteadyRead): Promise<boolean> {
  const { path, fd, copy, alone, onBlock } = order;
  removeDatabase(copy);
  const log = alone ? undefined : findLog(path);
  // A checkpoint may change the file meanwhile, since all that it writes there is in the log too.
  const mayChange = log?.suffix === '-wal';
  const goOn = async () => {
    await onBlock?.();
    return mayChange || !read.hasChanged;
  };
  if (!(await copyBlocks(fd, copy, goOn))) return false;
  if (log) {
    const logFd = unless(['ENOENT'], () => openSync(path + log.suffix, READ_LIVE_FILE));
    if (logFd === undefined) return false;
    await copyBlocks(logFd, copy + log.suffix, goOn).finally(() => closeSync(logFd));
    // A log that starts over gets another header before anything else is written to it.
    if (!findLog(path)?.header.equals(log.header)) return false;
  }
  if (mayChange || alone) return true;
  if (read.restMs > 0) await sleep(read.restMs);
  return (!read.isFresh || (await isSameContent(fd, copy, goOn))) && !read.hasChanged;
}

/** A journal whose header is zeroed has nothing to roll back. */
function findLog(path: string): { suffix: string; header: Buffer } | undefined {
  for (const suffix of LOG_SUFFIXES) {
    const header = unless(['ENOENT', 'ELOOP', 'ENXIO', 'ENAMETOOLONG'], () =>
      withFile(path + suffix, READ_LIVE_FILE, (fd) =>
        fstatSync(fd).isFile() ? readAt(fd, Buffer.alloc(WAL_HEADER_BYTES), 0) : undefined,
      ),
    );
    if (header?.[0]) return { suffix, header };
  }
  return undefined;
}

/** Returns false if `goOn` ended it. What the file gains meanwhile is left out. */
async function copyBlocks(fd: number, to: string, goOn: () => Promise<boolean>): Promise<boolean> {
  const { size } = fstatSync(fd);
  const buffer = Buffer.allocUnsafe(Math.min(BLOCK_BYTES, size));
  const target = openSync(to, 'wx', 0o600);
  try {
    for (let at = 0; at < size; at += buffer.length) {
      writeAll(target, readAt(fd, buffer.subarray(0, size - at), at), at);
      if (!(await goOn())) return false;
    }
    return true;
  } finally {
    closeSync(target);
  }
}

async function isSameContent(fd: number, copy: string, goOn: () => Promise<boolean>) {
  const [live, copied] = [Buffer.allocUnsafe(BLOCK_BYTES), Buffer.allocUnsafe(BLOCK_BYTES)];
  for (let at = 0; at < fstatSync(fd).size; at += BLOCK_BYTES) {
    const block = withFile(copy, 'r', (other) => readAt(other, copied, at));
    if (!readAt(fd, live, at).equals(block) || !(await goOn())) return false;
  }
  return true;
}

/** Moves the copy's log into it. What SQLite cannot open stays as it is, for the check to report. */
function recover(copy: string): void {
  if (logsBeside(copy).length === 0) return;
  try {
    withDatabase(copy, (db) => {
      db.pragma('synchronous = OFF');
      db.pragma('wal_checkpoint(TRUNCATE)');
    });
  } catch (error) {
    if (!isCorruption(error) && codeOf(error) !== 'SQLITE_ERROR') throw error;
  }
}

/**
 * While a reader stays, a write-ahead log starts over at most once, and a writer with a rollback
 * journal waits. A lock that cannot be had leaves the copy to try without.
 */
async function holdReadLock(path: string): Promise<() => Promise<unknown>> {
  const child = fork(packagePath('dist/src/engine/base/sqlite/pin.main.js'), [path], {
    execArgv: [],
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  const ended = once(child, 'exit').catch(() => undefined);
  const orKill = async (event: Promise<unknown>) => {
    const deadline = setTimeout(() => child.kill('SIGKILL'), LOCK_DEADLINE_MS);
    await event;
    clearTimeout(deadline);
  };
  await orKill(Promise.race([once(child, 'message').catch(() => undefined), ended]));
  return () => {
    if (child.connected) child.disconnect();
    return orKill(ended);
  };
}

async function assertRoom({ path, fd, copy }: CopyOrder): Promise<void> {
  const bytes = logsBeside(path).reduce((sum, { size }) => sum + Number(size), fstatSync(fd).size);
  if ((await diskSpace(dirname(copy))).freeBytes >= bytes + RESERVE_BYTES) return;
  const message = `The disk has no room for a working copy of ${path}. Free some space.`;
  throw new CodedError('failed', 'DISK_FULL', message);
}
