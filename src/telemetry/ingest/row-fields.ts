import { Transform } from 'class-transformer';
import { isDate, isISO8601, isRFC3339, maxLength } from 'class-validator';
import { fromEpochSeconds, toEpochSeconds } from '../../platform/database/time-column.js';
import { Field, MustBe } from '../../platform/http/request-fields.js';

const MAX_JSON_LENGTH = 250_000;

/** The first check requires a time zone; the second, a day that the calendar has. */
export function toStoredTime(value: unknown): unknown {
  return isRFC3339(value) && isISO8601(value, { strict: true })
    ? fromEpochSeconds(toEpochSeconds(new Date(value as string)))
    : value;
}

export function TimeField(description: string): PropertyDecorator {
  return Field(
    { type: String, format: 'date-time' },
    { presence: 'nullable', description },
    Transform(({ value }) => toStoredTime(value)),
    MustBe('an ISO time with its zone, such as 2026-03-01T09:30:00Z', isDate),
  );
}

/** For the `jsonField` of a `BatchPipe`, which has made it text by the time it is checked. */
export function JsonTextField(): PropertyDecorator {
  return Field(
    { anyOf: [{ type: 'string', nullable: true }, {}] },
    {
      presence: 'optional',
      description: `Text, or any JSON value, stored as text of at most ${MAX_JSON_LENGTH} characters.`,
    },
    MustBe(`at most ${MAX_JSON_LENGTH} characters long`, (value) =>
      maxLength(value ?? '', MAX_JSON_LENGTH),
    ),
  );
}
