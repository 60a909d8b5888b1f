import { strFromU8, unzipSync } from 'fflate';
import readSheets from 'read-excel-file/node';
import type { Reader } from '../extract-text.js';
import { assertModestPackage } from './office-package.js';

/** Excel shows no more, which hides the noise of binary fractions. */
const SIGNIFICANT_DIGITS = 15;
/** The day that a time without a date falls on, in each of Excel's two date systems. */
const DAYS_ZERO = ['1899-12-30', '1904-01-01'];
const DATE_SYSTEMS_APART_MS = 1462 * 86_400_000;
const WORKBOOK = 'xl/workbook.xml';

export const read: Reader = async (bytes, limits) => {
  assertModestPackage(bytes, limits);
  const sheets = await readSheets(bytes);
  const dateShift = missedDateShift(bytes);
  return sheets
    .map(({ sheet, data }) => {
      const rows = data.filter((row) => row.some((cell) => cell !== null));
      const lines = rows.map((row) => row.map((cell) => shown(cell, dateShift)).join(','));
      return [`--- Sheet: ${sheet} ---`, ...lines].join('\n');
    })
    .join('\n\n');
};

/** The library knows the 1904 date system by Excel's spelling only, not by LibreOffice's. */
function missedDateShift(bytes: Buffer): number {
  const [workbook] = Object.values(unzipSync(bytes, { filter: ({ name }) => name === WORKBOOK }));
  return workbook && strFromU8(workbook).includes('date1904="true"') ? DATE_SYSTEMS_APART_MS : 0;
}

function shown(cell: unknown, dateShift: number): string {
  if (typeof cell === 'number') return String(Number(cell.toPrecision(SIGNIFICANT_DIGITS)));
  if (typeof cell === 'boolean') return cell ? 'TRUE' : 'FALSE';
  if (cell instanceof Date) return shownDate(cell.getTime() + dateShift);
  if (typeof cell !== 'string') return '';
  return /[,\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
}

/** A sheet's times have no zone, and arrive as UTC. */
function shownDate(milliseconds: number): string {
  const rounded = new Date(Math.round(milliseconds / 1000) * 1000);
  if (Number.isNaN(rounded.getTime())) return '';
  const [day = '', time = ''] = rounded.toISOString().split(/[T.]/);
  if (DAYS_ZERO.includes(day)) return time;
  return time === '00:00:00' ? day : `${day} ${time}`;
}
