import { z } from 'zod';
import { TEMPLATE_CATEGORIES } from '../../platform/database/entities/user-table-template.entity.js';
import { kebabId, mapping, requiredText, unique } from '../../platform/definitions/fields.js';

const MAX_SAMPLE_ROWS = 10_000;
const MINUTES_PER_UNIT: Record<string, number> = { m: 1, h: 60, d: 1440, w: 10_080 };
const MAX_DELAY_MINUTES = 30 * 1440;

const identity = {
  id: requiredText,
  name: requiredText,
  version: z.string(),
  domain: z.enum(['work', 'personal']),
  tags: z.array(z.string()),
};

export const profileSchema = mapping(z.looseObject(identity));

const delay = z.string().refine((text) => {
  const [, amount, unit = ''] = /^(\d+)([mhdw])$/.exec(text) ?? [];
  const minutes = Number(amount) * (MINUTES_PER_UNIT[unit] ?? NaN);
  return minutes >= 1 && minutes <= MAX_DELAY_MINUTES;
}, 'must be a whole number with m, h, d or w, from 1m to 30d');

const step = z
  .looseObject({
    name: z.string(),
    requiresApproval: z.boolean(),
    profileId: requiredText.optional(),
    promptTemplate: requiredText.optional(),
    delayDuration: delay.optional(),
  })
  .refine(
    ({ profileId, promptTemplate, delayDuration }) =>
      delayDuration ? !profileId && !promptTemplate : profileId && promptTemplate,
    'needs either profileId with promptTemplate, or delayDuration',
  );

const variable = z.looseObject({
  id: requiredText,
  label: z.string(),
  required: z.boolean(),
  type: z.enum(['text', 'textarea', 'select', 'number', 'boolean', 'file']),
});

export const blueprintSchema = mapping(
  z.looseObject({
    ...identity,
    description: z.string(),
    pattern: z.enum(['sequence', 'planner-executor', 'checkpoint']),
    variables: z.array(mapping(variable)),
    steps: z.array(mapping(step)).min(1),
  }),
);

const column = z.object({
  name: requiredText,
  displayName: z.string(),
  dataType: z.string(),
  config: z.record(z.string(), z.unknown()).optional(),
});

export const tableSchema = mapping(
  z.object({
    id: kebabId,
    name: requiredText,
    description: z.string().default(''),
    category: z.enum(TEMPLATE_CATEGORIES),
    icon: z.string().default('Table'),
    columns: z.array(mapping(column)).superRefine(unique('name')),
    sampleRows: z
      .array(z.record(z.string(), z.unknown()))
      .default([])
      .transform((rows) => rows.slice(0, MAX_SAMPLE_ROWS)),
  }),
);

/** `skill` is the text of the profile's SKILL.md. */
export type Profile = z.infer<typeof profileSchema> & { skill?: string };
export type Blueprint = z.infer<typeof blueprintSchema>;
export type Table = z.infer<typeof tableSchema>;
