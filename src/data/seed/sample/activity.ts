import { AgentLog } from '../../../platform/database/entities/agent-log.entity.js';
import { Notification } from '../../../platform/database/entities/notification.entity.js';
import { Task } from '../../../platform/database/entities/task.entity.js';
import { UsageEntry } from '../../../platform/database/entities/usage-entry.entity.js';
import type { RowSet } from '../row-set.js';
import { type Business, RUNTIME } from './business.js';
import { daysBefore, minutesBefore } from './sample-time.js';
import { finishedTasks, openTasks, type SampleTask } from './tasks.js';

type StoredTask = SampleTask & { id: string };
type LogLine = Partial<AgentLog> & Pick<AgentLog, 'timestamp'>;

/** Orders seen in each of the last 24 hours, the latest first. */
const ORDERS_PER_HOUR = [3, 5, 6, 4, 2, 3, 5, 4, 2, 1, 1, 0, 0, 1, 0, 1, 2, 4, 6, 5, 3, 2, 1, 1];
const RUN_MINUTES = 6;
const MICROS_PER_TOKEN = { input: 3, output: 15 };

/** The tasks, with the logs, costs and notifications that their runs leave behind. */
export function addActivity(rows: RowSet, business: Business): void {
  const tasks = [...finishedTasks(business, rows.now), ...openTasks(business, rows.now)].map(
    (task) => ({ ...task, id: rows.add(Task, task) }),
  );
  const runs = tasks.filter(({ status }) => ['running', 'completed', 'failed'].includes(status));
  runs.forEach((task, index) => {
    if (task.status !== 'running') addCost(rows, task, index);
    addNotification(rows, task);
  });
  rows.add(Notification, {
    type: 'budget_alert',
    title: 'Half of this month’s budget is spent',
    body: 'Comparing importers’ offers is the largest item.',
    createdAt: daysBefore(rows.now, 1),
  });

  // The log stream goes by the order of insertion.
  const lines = [...runs.flatMap(logOfRun), ...logOfInbox(rows.now)];
  lines.sort((a, b) => a.timestamp.getTime() - b.timestamp.getTime());
  for (const line of lines) rows.add(AgentLog, { agentType: RUNTIME.runtimeId, ...line });
}

function logOfRun({ id, title, status, result, failureReason, updatedAt }: StoredTask): LogLine[] {
  const line = (minutes: number, event: string, payload: object) => ({
    taskId: id,
    event,
    payload: JSON.stringify(payload),
    timestamp: minutesBefore(updatedAt, minutes),
  });
  const lines = [
    line(RUN_MINUTES, 'task_started', { title }),
    line(4, 'tool_start', { tool: 'Read', input: 'wholesale-orders.csv' }),
    line(2, 'message', { text: 'Checking the figures against last week.' }),
  ];
  if (status === 'completed') lines.push(line(0, 'completed', { result }));
  if (status === 'failed') lines.push(line(0, 'error', { error: failureReason }));
  return lines;
}

function logOfInbox(now: Date): LogLine[] {
  return ORDERS_PER_HOUR.flatMap((orders, hoursAgo) =>
    Array.from({ length: orders }, (_, index) => ({
      event: 'message',
      payload: JSON.stringify({ text: `A trade order for ${6 + 2 * index} kg came in.` }),
      timestamp: minutesBefore(now, 60 * hoursAgo + 9 * index),
    })),
  );
}

function addCost(rows: RowSet, task: StoredTask, index: number): void {
  const { id: taskId, projectId, workflowId, scheduleId, updatedAt } = task;
  const inputTokens = 18_000 + 7_000 * (index % 9);
  const outputTokens = 1_200 + 900 * (index % 4);
  rows.add(UsageEntry, {
    ...RUNTIME,
    taskId,
    projectId,
    workflowId,
    scheduleId,
    providerId: 'anthropic',
    activityType: workflowId ? 'workflow_step' : 'task_run',
    status: task.status === 'failed' ? 'failed' : 'completed',
    usageCompleteness: 'complete',
    inputTokens,
    outputTokens,
    totalTokens: inputTokens + outputTokens,
    costMicros: inputTokens * MICROS_PER_TOKEN.input + outputTokens * MICROS_PER_TOKEN.output,
    startedAt: minutesBefore(updatedAt, RUN_MINUTES),
    finishedAt: updatedAt,
  });
}

function addNotification(rows: RowSet, task: StoredTask): void {
  const { id: taskId, title, status, result, failureReason, updatedAt: createdAt } = task;
  const common = { taskId, createdAt, read: createdAt < daysBefore(rows.now, 1) };
  if (status === 'running') {
    rows.add(Notification, {
      ...common,
      type: 'permission_required',
      title: `Permission needed: ${title}`,
      toolName: 'Write',
      toolInput: JSON.stringify({ file_path: 'summary.md' }),
    });
  } else {
    const type = status === 'failed' ? 'task_failed' : 'task_completed';
    rows.add(Notification, { ...common, type, title, body: failureReason ?? result });
  }
}
