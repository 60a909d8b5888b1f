import type { CellLayout } from '../cell-layout.js';
import { CodedError } from '../errors.js';
import { withDatabase } from '../sqlite/database-file.js';

export interface RunningTask {
  id: string;
  title: string;
}

export const tasksRunningMessage = (count: number) =>
  `${count} task(s) are currently running. Stop them before restoring.`;

export function runningTasks({ database }: CellLayout): RunningTask[] {
  const RUNNING = "SELECT id, title FROM tasks WHERE status = 'running'";
  return withDatabase(database, (db) => db.prepare<[], RunningTask>(RUNNING).all(), {
    readonly: true,
  });
}

const IDS_NAMED = 10;

export function tasksRunning(running: RunningTask[]): CodedError {
  return new CodedError('conflict', 'TASKS_RUNNING', tasksRunningMessage(running.length), {
    detail: `A restored task can be marked as running although nothing runs it. ${wayOut(running)}`,
    fields: { runningTasks: running },
  });
}

/** A restore brings rows back exactly as they were, so their status is not ours to correct. */
export function undoWarnings(running: RunningTask[]): string[] {
  if (running.length === 0) return [];
  return [
    `${running.length} restored task(s) are marked as running, so an undo or another restore will be refused. ${wayOut(running)}`,
  ];
}

function wayOut(running: RunningTask[]): string {
  const ids = running.slice(0, IDS_NAMED).map(({ id }) => id);
  const rest = running.length > IDS_NAMED ? ', and the rest of GET /api/tasks?status=running' : '';
  return `Send {"status":"cancelled"} to PATCH /api/tasks/<id> for: ${ids.join(', ')}${rest}.`;
}
