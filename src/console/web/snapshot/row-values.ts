import { formatNumber } from '../format.js';

/** What JSON cannot carry arrives wrapped. */
interface Wrapped {
  $int?: string;
  $blob?: string;
  $cut?: string;
  length?: number;
}

/** A column's value, or a key, which may have several columns. */
export function valueText(value: unknown): string {
  if (typeof value === 'string') return value;
  if (value === null) return 'NULL';
  if (typeof value !== 'object') return JSON.stringify(value);
  const { $int, $blob, $cut, length = 0 } = value as Wrapped;
  if ($blob !== undefined) return `(binary) ${$blob}`;
  if ($cut !== undefined) return `${$cut}… (${formatNumber(length)} in all)`;
  return (
    $int ??
    Object.entries(value)
      .map(([name, part]) => `${name}: ${valueText(part)}`)
      .join(', ')
  );
}

export const rowName = ({ table, key }: { table: string; key: unknown }) =>
  `${table} ${valueText(key)}`;
