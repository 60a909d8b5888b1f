import { z } from 'zod';
import {
  cronExpression,
  kebabId,
  mapping,
  requiredText,
} from '../../platform/definitions/fields.js';

const INTERVAL_UNITS = [
  { name: /^(m|mins?|minutes?)$/, most: 59, cron: (step: string) => `${step} * * * *` },
  { name: /^(h|hrs?|hours?)$/, most: 23, cron: (step: string) => `0 ${step} * * *` },
  { name: /^(d|days?)$/, most: 31, cron: (step: string) => `0 9 ${step} * *` },
];

/** Relay runs these schedules, and knows an interval only as a step of a cron field. */
function intervalAsCron(interval: string): string | undefined {
  const [, digits, unitName = ''] = /^(\d+)\s*([a-z]+)$/.exec(interval.trim().toLowerCase()) ?? [];
  const amount = Number(digits);
  const unit = INTERVAL_UNITS.find(({ name }) => name.test(unitName));
  if (!unit || amount < 1 || amount > unit.most) return cronExpression.safeParse(interval).data;
  return unit.cron(amount === 1 ? '*' : `*/${amount}`);
}

const positive = z.int().positive().optional();
const hour = z.int().min(0).max(23).optional();

const common = {
  id: kebabId.min(2),
  name: requiredText,
  version: z.string(),
  prompt: requiredText,
  interval: z
    .string()
    .refine(intervalAsCron, 'must be 1m to 59m, 1h to 23h, 1d to 31d, or a cron expression')
    .optional(),
  cronExpression: cronExpression.optional(),
  description: z.string().optional(),
  agentProfile: requiredText.optional(),
  assignedAgent: requiredText.optional(),
  recurs: z.boolean().default(true),
  expiresAt: z
    .union([z.iso.datetime({ offset: true }), z.iso.date()], {
      error: 'must be a date, or a time with its zone, such as 2030-01-31T17:00:00Z',
    })
    .optional(),
  deliveryChannels: z.array(z.string()).default([]),
  successCriteria: z.array(z.unknown()).max(8).optional(),
  maxFirings: positive,
  maxTurns: positive,
  maxRunDurationSec: positive,
};

export const scheduleSchema = mapping(
  z.discriminatedUnion('type', [
    z.strictObject({ ...common, type: z.literal('scheduled') }),
    z.strictObject({
      ...common,
      type: z.literal('heartbeat'),
      heartbeatChecklist: z.array(z.unknown()).optional(),
      activeHoursStart: hour,
      activeHoursEnd: hour,
      activeTimezone: requiredText.optional(),
      heartbeatBudgetPerDay: positive,
    }),
  ]),
).transform((schedule, context) => {
  const { interval, cronExpression: given } = schedule;
  const cron = interval ? intervalAsCron(interval) : given;
  if (cron && !(interval && given)) return { ...schedule, cronExpression: cron };
  context.addIssue('needs exactly one of interval and cronExpression');
  return z.NEVER;
});

export type PluginSchedule = z.infer<typeof scheduleSchema>;
