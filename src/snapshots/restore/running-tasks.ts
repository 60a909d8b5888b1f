import { CodedError } from '../../engine/errors.js';
import type { Task } from '../../platform/database/entities/task.entity.js';
import { tasksRunningMessage } from './restore.dto.js';

export type RunningTask = Pick<Task, 'id' | 'title'>;

const IDS_NAMED = 10;

export function tasksRunning(runningTasks: RunningTask[]): CodedError {
  return new CodedError('conflict', 'TASKS_RUNNING', tasksRunningMessage(runningTasks.length), {
    detail: `A restored task can be marked as running although nothing runs it. ${wayOut(runningTasks)}`,
    fields: { runningTasks },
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
