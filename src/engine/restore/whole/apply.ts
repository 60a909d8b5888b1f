import { join } from 'node:path';
import type { BackupMetadata, Database } from 'better-sqlite3';
import type { CellLayout } from '../../base/cell-layout.js';
import { makeDirectory } from '../../base/io/durable.js';
import {
  beginWriting,
  dataVersion,
  openDatabase,
  removeDatabase,
} from '../../base/sqlite/database-file.js';
import { steps } from '../../base/workers/steps.js';
import { openSnapshot } from '../../snapshots/format/stored-snapshot.js';
import { STAGED_DATABASE, swapAndCommit, syncLog, writeMarker } from '../journal.js';
import { topDirectories } from '../plan.js';
import { tidy } from '../staging.js';
import {
  cellChanged,
  lateWrite,
  LOCK_WAIT_MS,
  type LockHandover,
  OutgoingFiles,
  takeOverLock,
} from './other-writers.js';
import type * as OtherWriters from './other-writers.js';
import { cancelRunningTasks, draftWhole, unpackStaged, type WholeRequest } from './prepare.js';

const step = steps<typeof OtherWriters>('engine/restore/whole/other-writers.js');

interface Commit extends WholeRequest {
  staged: Uint8Array;
  /** When the safety snapshot was begun. Nobody has committed to the database since. */
  sinceMs: number;
  /** The safety snapshot was taken before writes were paused, so any file may have changed. */
  isEarly: boolean;
  handover: LockHandover;
}

/**
 * Makes a staged snapshot the live state, and resolves with warnings. The caller holds the snapshot
 * lock and has stopped all writes. If this throws, the Cell is as it was and all is still staged,
 * unless the code is `RESTORE_UNFINISHED`.
 */
export async function applyRestore(request: Commit): Promise<string[]> {
  const { id, cell, folder, safety, sinceMs, isEarly, handover } = request;
  const { plan, keepsDatabase } = unpackStaged(request.staged);
  // Other programs may have made or removed files since staging.
  const journal = draftWhole(request, await openSnapshot(folder), plan);
  for (const path of journal.workDirectories) await makeDirectory(join(cell.root, path));
  const outgoing = new OutgoingFiles(cell, journal);
  const saved = new Map(plan.replaced.map(({ entry }) => [entry.path, entry]));
  const warnings: string[] = [];

  const hasCancelled = !keepsDatabase && cancelRunningTasks(cell);
  await swapAndCommit(cell, journal, (swap) => {
    const checkAndSwap = async () => {
      if (isEarly)
        await step(
          'assertFilesUnchanged',
          cell.root,
          safety.folder,
          topDirectories(plan.directories),
        );
      outgoing.assertSaved(saved, sinceMs);
      warnings.push(...(await swap()).map(lateWrite));
    };
    return keepsDatabase
      ? commitMarker(cell, id, handover, checkAndSwap)
      : commitDatabase(cell, handover, checkAndSwap);
  }).catch((error: unknown) => {
    // Other tasks may be running at the next try, which therefore unpacks the database anew.
    if (hasCancelled) removeDatabase(join(cell.root, STAGED_DATABASE));
    throw error;
  });
  warnings.push(...(await outgoing.keepLateWrites()));
  await tidy(cell, plan, true);
  return warnings;
}

/** This is the commit point where the rows are the saved ones already. */
async function commitMarker(
  cell: CellLayout,
  restoreId: string,
  handover: LockHandover,
  swap: () => Promise<void>,
): Promise<void> {
  const db = openDatabase(cell.database);
  try {
    const before = dataVersion(db);
    takeOverLock(handover);
    await beginWriting(db, Date.now() + LOCK_WAIT_MS);
    if (dataVersion(db) !== before) throw cellChanged('the database');
    await swap();
    writeMarker(db, restoreId);
    db.exec('COMMIT');
  } finally {
    db.close();
  }
}

/** A step is short, so that the swap gets its turns on the same thread. */
const PAGES_PER_STEP = 128;
const PAGES_PER_FLUSH = 2048;
const POLL_MS = 0.2;
const NEVER_NOTIFIED = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));

/**
 * This is the commit point. It is one transaction, so open connections see the old rows and then the new.
 * `swap` runs once that transaction has the write lock, so no other writer can force it to be undone.
 *
 * SQLite's backup commits with the last page. So all others are copied into the log, and flushed,
 * while `swap` runs, and the last one is held back until all of that has succeeded.
 */
export async function commitDatabase(
  cell: CellLayout,
  handover: LockHandover,
  swap: () => Promise<void>,
): Promise<void> {
  const staged = openDatabase(join(cell.root, STAGED_DATABASE));
  const running = new Map<'swap' | 'flush', Promise<unknown>>();
  const failures: unknown[] = [];
  const start = (name: 'swap' | 'flush', work: Promise<void>) => {
    const caught = work.catch((error: unknown) => failures.push(error));
    running.set(
      name,
      caught.finally(() => running.delete(name)),
    );
  };
  let watcher: Database | undefined;
  try {
    const live = (watcher = openDatabase(cell.database));
    const before = dataVersion(live);
    let remainingAtFlush: number | undefined;
    // The backup's first step copies nothing and takes the lock. Each further one copies as many pages as this returns.
    const nextStep = ({ remainingPages }: BackupMetadata) => {
      if (remainingAtFlush === undefined) {
        if (dataVersion(live) !== before) throw cellChanged('the database');
        start('swap', swap());
        remainingAtFlush = remainingPages;
      } else if (remainingAtFlush - remainingPages >= PAGES_PER_FLUSH && !running.has('flush')) {
        start('flush', syncLog(cell));
        remainingAtFlush = remainingPages;
      }
      if (failures.length > 0) throw failures[0];
      const pages = Math.min(PAGES_PER_STEP, remainingPages - Math.sign(running.size));
      if (pages === 0) Atomics.wait(NEVER_NOTIFIED, 0, 0, POLL_MS);
      return pages;
    };
    takeOverLock(handover);
    await staged.backup(cell.database, { progress: nextStep });
    // The API reports success without copying anything when it cannot get its lock.
    if (remainingAtFlush === undefined) throw cellChanged('the database');
  } finally {
    await Promise.all(running.values());
    watcher?.close();
    staged.close();
  }
}
