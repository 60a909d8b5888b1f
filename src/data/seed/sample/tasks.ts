import type { Task } from '../../../platform/database/entities/task.entity.js';
import type { Business } from './business.js';
import { daysBefore, duringDay, minutesBefore } from './sample-time.js';

export type SampleTask = Partial<Task> & Pick<Task, 'title' | 'status' | 'updatedAt'>;

/** Today first. */
const COMPLETED_PER_DAY = [4, 7, 5, 2, 6, 4, 3];
const FAILED_PER_DAY = [1, 0, 2, 0, 1, 0, 0];

/** The work that is ahead, under way or called off. */
export function openTasks({ projects, workflows }: Business, now: Date): SampleTask[] {
  const task = (
    status: Task['status'],
    projectId: string,
    title: string,
    description: string,
    more?: Partial<Task>,
  ) => ({
    status,
    projectId,
    title,
    description,
    createdAt: daysBefore(now, 2),
    updatedAt: minutesBefore(now, 1),
    ...more,
  });
  return [
    task(
      'running',
      projects.hotel,
      'Cost the breakfast blend',
      'Price three recipes per kilo, with roast loss.',
      { priority: 0 },
    ),
    task(
      'running',
      projects.sourcing,
      'Review the Huila contract',
      'Check the delivery terms against last year’s.',
      { priority: 1, workflowId: workflows.offers },
    ),
    task(
      'queued',
      projects.wholesale,
      'Chase overdue invoices',
      'A friendly reminder for those over 30 days.',
      { priority: 1 },
    ),
    task(
      'queued',
      projects.hotel,
      'Write the brew guide',
      'One page for the breakfast staff’s batch brewer.',
    ),
    task(
      'planned',
      projects.sourcing,
      'Find a second decaf',
      'Water-processed, and under 9 per kilo landed.',
    ),
    task(
      'planned',
      projects.retail,
      'Draft the shelf cards',
      'Forty words for each of the four coffees.',
      { priority: 3 },
    ),
    task(
      'cancelled',
      projects.retail,
      'Quote for capsules',
      'Dropped: the smallest run is too large for us.',
      { updatedAt: daysBefore(now, 1) },
    ),
  ];
}

/** A week of routine work, uneven from day to day so that the trends have a shape. */
export function finishedTasks(
  { projects, workflows, schedules }: Business,
  now: Date,
): SampleTask[] {
  const { wholesale, sourcing, hotel } = projects;
  const routines: (Partial<Task> & Pick<Task, 'title'>)[] = [
    {
      title: 'Plan the day’s roast',
      projectId: wholesale,
      scheduleId: schedules.roastPlan,
      sourceType: 'scheduled',
      result: 'Nine batches, the espresso blend first.',
    },
    {
      title: 'Confirm trade orders',
      projectId: wholesale,
      workflowId: workflows.orders,
      sourceType: 'workflow',
      result: 'All confirmed; one café added 4 kg of decaf.',
    },
    {
      title: 'Update the green coffee prices',
      projectId: sourcing,
      workflowId: workflows.offers,
      sourceType: 'workflow',
      result: 'Washed Colombian is up 3%; the rest is flat.',
    },
    {
      title: 'Write up the cupping',
      projectId: hotel,
      sourceType: 'manual',
      result: 'Recipe B scored best with milk.',
    },
    {
      title: 'Draft invoices',
      projectId: wholesale,
      workflowId: workflows.orders,
      sourceType: 'workflow',
      result: 'The invoices are ready for review.',
    },
    {
      title: 'Plan the delivery round',
      projectId: wholesale,
      sourceType: 'manual',
      result: 'Eleven stops, back by half past two.',
    },
    {
      title: 'Reconcile the stock count',
      projectId: sourcing,
      sourceType: 'manual',
      result: 'The count matches the books within 2 kg.',
    },
  ];
  const failure = {
    status: 'failed',
    result: null,
    failureReason: 'The order sheet could not be opened.',
  } as const;

  return COMPLETED_PER_DAY.flatMap((completed, daysAgo) => {
    const total = completed + (FAILED_PER_DAY[daysAgo] ?? 0);
    return routines.slice(0, total).map((routine, index): SampleTask => {
      const updatedAt = duringDay(now, daysAgo, 0.3 + (0.5 * index) / total);
      const outcome = index < completed ? ({ status: 'completed' } as const) : failure;
      return { ...routine, ...outcome, createdAt: minutesBefore(updatedAt, 15), updatedAt };
    });
  });
}
