import { Customer } from '../../../platform/database/entities/customer.entity.js';
import { Project } from '../../../platform/database/entities/project.entity.js';
import { Schedule } from '../../../platform/database/entities/schedule.entity.js';
import {
  Workflow,
  type WorkflowStatus,
} from '../../../platform/database/entities/workflow.entity.js';
import { nextFiring } from '../../../platform/definitions/fields.js';
import type { RowSet } from '../row-set.js';
import { daysBefore } from './sample-time.js';

export const RUNTIME = { runtimeId: 'claude-code', modelId: 'claude-sonnet-4-5' };

/** The ids by which the rest of the sample refers to the business. */
export type Business = ReturnType<typeof addBusiness>;

/** A small coffee roastery: its customers, projects, workflows and schedules. */
export function addBusiness(rows: RowSet) {
  const since = (days: number) => ({
    createdAt: daysBefore(rows.now, days),
    updatedAt: daysBefore(rows.now, 1),
  });

  const customer = (name: string, slug: string, industry: string) =>
    rows.add(Customer, { name, slug, industry, ...since(90) });
  const customers = {
    cafe: customer('Lockside Café', 'lockside-cafe', 'Hospitality'),
    hotel: customer('Old Granary Hotel', 'old-granary-hotel', 'Hospitality'),
    grocer: customer('Fieldfare Grocers', 'fieldfare-grocers', 'Retail'),
  };

  const project = (age: number, name: string, description: string, more?: Partial<Project>) =>
    rows.add(Project, { name, description, ...since(age), ...more });
  const projects = {
    wholesale: project(
      80,
      'Wholesale orders',
      'Weekly orders, deliveries and invoices of trade accounts.',
    ),
    sourcing: project(
      70,
      'Green coffee sourcing',
      'Offers, samples and contracts for the next harvest.',
    ),
    cafe: project(60, 'Lockside Café opening', 'Grinders, recipes and barista training.', {
      customerId: customers.cafe,
      status: 'completed',
    }),
    retail: project(40, 'Retail bags', 'A shelf range, on hold until the labels arrive.', {
      customerId: customers.grocer,
      status: 'paused',
    }),
    hotel: project(20, 'Hotel breakfast blend', 'A house blend for 60 rooms, due next month.', {
      customerId: customers.hotel,
    }),
  };

  const workflow = (projectId: string, name: string, status: WorkflowStatus, steps: string[]) =>
    rows.add(Workflow, {
      projectId,
      name,
      status,
      runNumber: status === 'draft' ? 0 : 1,
      definition: JSON.stringify({
        pattern: 'sequence',
        steps: steps.map((step, index) => ({
          id: `step-${index + 1}`,
          name: step,
          prompt: `${step}.`,
        })),
      }),
      ...since(14),
    });
  const workflows = {
    orders: workflow(projects.wholesale, 'Order to invoice', 'active', [
      'Confirm the order',
      'Plan the roast',
      'Draft the invoice',
    ]),
    offers: workflow(projects.sourcing, 'Compare importers’ offers', 'active', [
      'Collect the offers',
      'Rank them by landed cost',
    ]),
    blend: workflow(projects.hotel, 'Blend approval', 'draft', [
      'Sum up the tasting',
      'Write to the hotel',
    ]),
    labels: workflow(projects.retail, 'Label proofing', 'paused', [
      'Check the legal text',
      'Approve the proof',
    ]),
    opening: workflow(projects.cafe, 'Opening checklist', 'completed', [
      'List the equipment',
      'Write the recipes',
    ]),
  };

  const schedule = (
    projectId: string,
    name: string,
    cron: string,
    prompt: string,
    more?: Partial<Schedule>,
  ) =>
    rows.add(Schedule, {
      projectId,
      name,
      prompt,
      cronExpression: cron,
      nextFireAt: nextFiring(cron, rows.now),
      ...since(30),
      ...more,
    });
  const schedules = {
    roastPlan: schedule(
      projects.wholesale,
      'Morning roast plan',
      '0 6 * * *',
      'Turn the open orders into today’s roast batches.',
      { firingCount: 30, lastFiredAt: daysBefore(rows.now, 1) },
    ),
    inbox: schedule(
      projects.wholesale,
      'Order inbox watch',
      '*/10 * * * *',
      'Report new or changed trade orders.',
      { type: 'heartbeat' },
    ),
    shelves: schedule(
      projects.retail,
      'Shelf sales digest',
      '0 9 * * 1',
      'Sum up last week’s sales by store.',
      { status: 'paused', nextFireAt: null },
    ),
  };

  return { projects, workflows, schedules };
}
