import type { Copy } from '../../src/engine/policy/copies.js';

export const NOW = Date.parse('2027-06-16T12:00:00Z');
export const DAY_MS = 86_400_000;

/** Copies named a, b, c… from the newest, by default good backups an hour apart. */
export function copies(...given: Partial<Copy>[]): Copy[] {
  return given.map((copy, position) => ({
    id: String.fromCharCode(97 + position),
    sequence: given.length - position,
    createdAt: NOW - position * 3600_000,
    condition: 'checked',
    purpose: 'backup',
    unsavedCount: 0,
    filledDirectories: [],
    ...copy,
  }));
}

export const daysOld = (days: number) => ({ createdAt: NOW - days * DAY_MS });
