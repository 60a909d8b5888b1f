import { z } from 'zod';
import { COLUMN_DATA_TYPES } from '../../platform/database/entities/user-table-column.entity.js';
import {
  cronExpression,
  mapping,
  requiredText,
  unique,
} from '../../platform/definitions/fields.js';

/** A list as people leave it: an empty file or an empty item holds nothing. */
function listOf<Item extends z.ZodType>(item: Item) {
  return z
    .array(item.nullable())
    .nullish()
    .transform((items) => (items ?? []).filter((value) => value !== null));
}

export const packSchema = mapping(
  z.object({
    id: requiredText,
    version: z.string(),
    name: requiredText,
    entitlement: z.never('the pack needs a licence, which only Relay can check').optional(),
    bundle: listOf(requiredText),
  }),
);

const columnDefinition = z.object({
  name: requiredText,
  displayName: z.string().optional(),
  dataType: z.enum(COLUMN_DATA_TYPES).optional(),
  required: z.boolean().optional(),
  config: z.record(z.string(), z.unknown()).optional(),
});

const table = z.object({
  // It names the file of the table's records.
  id: z.string().regex(/^[\w-]+$/, 'must be ASCII letters, digits, dashes and underscores'),
  name: requiredText.optional(),
  description: z.string().optional(),
  columns: listOf(requiredText).refine(
    (names) => new Set(names).size === names.length,
    'a name is repeated',
  ),
  columnDefinitions: listOf(mapping(columnDefinition)),
});

const schedule = z.object({ id: requiredText, cron: cronExpression, runs: requiredText });

export const manifestSchema = mapping(
  z.object({
    id: requiredText,
    name: requiredText,
    description: z.string().optional(),
    tables: listOf(mapping(table)).superRefine(unique('id')),
    schedules: listOf(mapping(schedule)).superRefine(unique('id')),
  }),
);

export const recordsSchema = listOf(z.record(z.string(), z.unknown()));

export const customersSchema = listOf(
  mapping(
    z.object({
      name: requiredText,
      slug: requiredText.optional(),
      industry: z.string().optional(),
      notes: z.string().optional(),
    }),
  ),
);

export type PackManifest = z.infer<typeof manifestSchema>;
export type PackTable = z.infer<typeof table>;
