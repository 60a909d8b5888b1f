import { z } from 'zod';
import { CodedError } from '../../engine/base/errors.js';
import { parseInterval } from '../../engine/policy/interval.js';

const MAX_ISSUES_SHOWN = 8;
const MAX_ISSUE_LENGTH = 300;

export const requiredText = z.string().regex(/\S/, 'must not be empty');

export const kebabId = z
  .string()
  .regex(/^[a-z][a-z0-9-]*$/, 'must be lower-case letters, digits and dashes, a letter first');

export const cronExpression = z
  .string()
  .transform((text) => text.trim().replace(/\s+/g, ' '))
  .refine(
    (text) => parseInterval(text)?.startsAtOnce === false,
    'must be a 5-field cron expression, and name a date that exists',
  );

export function nextFiring(cron: string, after: Date): Date | null {
  const interval = parseInterval(cron);
  return interval ? new Date(interval.after(after.getTime())) : null;
}

/** A key with nothing after its colon is null in YAML, and means the same as no key. */
export function mapping<Schema extends z.ZodType>(schema: Schema) {
  return z.preprocess(
    (value) =>
      z.core.util.isObject(value)
        ? Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null))
        : value,
    schema,
  );
}

/** Makes a check that no two items of a list have the same `key`. */
export function unique<Key extends string>(key: Key) {
  return (items: Record<Key, string>[], context: z.RefinementCtx): void => {
    const seen = new Set<string>();
    items.forEach(({ [key]: value }, index) => {
      if (seen.has(value)) {
        context.addIssue({ code: 'custom', path: [index, key], message: `"${value}" is repeated` });
      }
      seen.add(value);
    });
  };
}

/** Throws an error that names each field at fault. */
export function parseFields<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const issues = error.issues.slice(0, MAX_ISSUES_SHOWN).map(({ path, message }) => {
    const field = z.core.toDotPath(path);
    return (field ? `${field}: ${message}` : message).slice(0, MAX_ISSUE_LENGTH);
  });
  const more = error.issues.length - issues.length;
  if (more > 0) issues.push(`and ${more} more`);
  throw new CodedError('invalid', 'validation_failed', issues.join('; '), { cause: error });
}
