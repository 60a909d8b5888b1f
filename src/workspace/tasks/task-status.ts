import { CodedError } from '../../engine/errors.js';
import type { TaskStatus } from '../../platform/database/entities/task.entity.js';

/** Partial, because the column has no constraint and another program may store any status. */
const MOVES: Partial<Record<TaskStatus, TaskStatus[]>> = {
  planned: ['queued', 'cancelled'],
  queued: ['running', 'planned', 'cancelled'],
  running: ['completed', 'failed', 'cancelled'],
  completed: ['planned'],
  failed: ['planned', 'queued', 'running'],
  cancelled: ['planned', 'running'],
};

/** Staying put is no move, so that a request can be repeated. */
export function assertMove(from: TaskStatus, to: TaskStatus): void {
  const allowed = MOVES[from] ?? ['planned'];
  if (from === to || allowed.includes(to)) return;
  throw new CodedError(
    'invalid',
    'INVALID_TRANSITION',
    `Invalid transition from ${from} to ${to}`,
    {
      detail: `A ${from} task can move to: ${allowed.join(', ')}.`,
    },
  );
}
