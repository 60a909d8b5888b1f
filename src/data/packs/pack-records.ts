import type { RecordData } from '../seed/user-table.js';

const loosely = (name: string) => name.trim().toLowerCase();

/** A pack's records as they are stored: keys spelled as their columns, and the month filled in. */
export function fitRecords(records: RecordData[], columns: string[], now: Date): RecordData[] {
  const month = `${now.getFullYear()}-${String(now.getMonth() + 1).padStart(2, '0')}`;
  const columnOf = (key: string) =>
    columns.includes(key) ? key : columns.find((name) => loosely(name) === loosely(key));

  return records.flatMap<RecordData>((record, index) => {
    const cells = Object.entries(record);
    if (cells.every(([, value]) => (value ?? '') === '')) return [];
    // All such records would have one hash, and so pass for repeats of each other.
    if (!cells.some(([key]) => columnOf(key))) {
      throw new Error(`[${index}]: has none of the columns ${columns.join(', ')}`);
    }
    return Object.fromEntries(
      cells.map(([key, value]) => [
        columnOf(key) ?? key,
        typeof value === 'string' ? value.replaceAll('{{current_month}}', month) : value,
      ]),
    );
  });
}
