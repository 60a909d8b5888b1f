import type { Database } from 'better-sqlite3';
import type { CellLayout } from '../../base/cell-layout.js';
import { CodedError } from '../../base/errors.js';
import { withDatabase } from '../../base/sqlite/database-file.js';
import { hasColumns } from '../../base/sqlite/schema.js';

export interface RunningTask {
  id: string;
  title: string;
}

const WAY_OUT = 'Cancel them, or have the restore do so (--cancel-tasks, or cancelTasks=true).';

export const tasksRunningMessage = (count: number) =>
  `${count} task(s) are currently running. Stop them before restoring.`;

export function runningTasksIn(db: Database, schema = 'main'): RunningTask[] {
  if (!hasColumns(db, 'tasks', ['id', 'status'], schema)) return [];
  const title = hasColumns(db, 'tasks', ['title'], schema) ? 'title' : "'' AS title";
  return db
    .prepare<[], RunningTask>(`SELECT id, ${title} FROM ${schema}.tasks WHERE status = 'running'`)
    .all();
}

export function runningTasks({ database }: CellLayout): RunningTask[] {
  return withDatabase(database, runningTasksIn);
}

export function tasksRunning(running: RunningTask[]): CodedError {
  return new CodedError('conflict', 'TASKS_RUNNING', tasksRunningMessage(running.length), {
    detail: `Restored tasks can be marked as running although nothing runs them. ${WAY_OUT}`,
    fields: { runningTasks: running },
  });
}

/** A restore brings rows back exactly as they were, so their status is not ours to correct. */
export function undoWarnings(running: RunningTask[]): string[] {
  if (running.length === 0) return [];
  return [
    `${running.length} restored task(s) are marked as running, so an undo or another restore will be refused. ${WAY_OUT}`,
  ];
}

export function previewWarnings(live: RunningTask[], saved: RunningTask[]): string[] {
  return [
    live.length > 0 &&
      `${live.length} task(s) are marked as running. The restore is refused unless they are cancelled.`,
    saved.length > 0 &&
      `${saved.length} task(s) come back marked as running, although nothing will run them. A later whole restore or undo is refused unless it may cancel them.`,
  ].filter((warning) => warning !== false);
}
