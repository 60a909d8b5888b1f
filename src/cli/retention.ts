import { type Command, InvalidArgumentError } from 'commander';
import { CALENDAR_RULES } from '../engine/policy/calendar.js';
import type { RetentionPlan } from '../engine/policy/retention.js';
import { table } from './output.js';

const flagOf = (rule: string) =>
  `--${rule.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

/** Adds a flag for `maxCount`, the age limit and each calendar rule. Each is named as its setting. */
export function addRetentionFlags(
  command: Command,
  ageLimit: 'maxAgeWeeks' | 'maxAgeDays',
): Command {
  for (const rule of ['maxCount', ageLimit, ...CALENDAR_RULES]) {
    command.option(`${flagOf(rule)} <n>`, `in place of the setting ${rule}`, (text) => {
      if (/^\d{1,6}$/.test(text.trim())) return text.trim();
      throw new InvalidArgumentError('It must be a whole number from 0 to 999999.');
    });
  }
  return command;
}

/** @param nameOf More telling words for a copy than its id. */
export function describePlan({ keep, remove }: RetentionPlan, nameOf = (id: string) => id): string {
  const rows = [
    ...keep.map(({ id, reasons }) => ['keep', nameOf(id), reasons.join(', ')]),
    ...remove.map(({ id }) => ['remove', nameOf(id), '']),
  ];
  const summary = `${keep.length} to keep, ${remove.length} to remove.`;
  return rows.length > 0 ? `${table(['', 'COPY', 'WHY'], rows)}\n${summary}` : summary;
}
