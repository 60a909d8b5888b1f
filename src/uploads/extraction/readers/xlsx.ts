import readSheets from 'read-excel-file/node';
import type { Reader } from '../extract-text.js';
import { assertModestPackage } from './office-package.js';

/** Excel shows no more, which hides the noise of binary fractions. */
const SIGNIFICANT_DIGITS = 15;

export const read: Reader = async (bytes, limits) => {
  assertModestPackage(bytes, limits);
  const sheets = await readSheets(bytes);
  return sheets
    .map(({ sheet, data }) => {
      const rows = data.filter((row) => row.some((cell) => cell !== null));
      const lines = rows.map((row) => row.map(shown).join(','));
      return [`--- Sheet: ${sheet} ---`, ...lines].join('\n');
    })
    .join('\n\n');
};

function shown(cell: unknown): string {
  if (typeof cell === 'number') return String(Number(cell.toPrecision(SIGNIFICANT_DIGITS)));
  if (typeof cell === 'boolean') return cell ? 'TRUE' : 'FALSE';
  if (cell instanceof Date) return shownDate(cell);
  return typeof cell === 'string' ? cell : '';
}

/** A sheet's times have no zone, and arrive as UTC. A time of day falls before the year 1900. */
function shownDate(date: Date): string {
  const rounded = new Date(Math.round(date.getTime() / 1000) * 1000);
  if (Number.isNaN(rounded.getTime())) return '';
  const [day = '', time = ''] = rounded.toISOString().split(/[T.]/);
  if (rounded.getUTCFullYear() < 1900) return time;
  return time === '00:00:00' ? day : `${day} ${time}`;
}
