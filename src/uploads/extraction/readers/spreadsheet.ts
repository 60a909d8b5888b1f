import {
  type CellObject,
  type ParsingOptions,
  read as readWorkbook,
  set_cptable,
  type WorkBook,
  type WorkSheet,
} from '@e965/xlsx';
import { format, getFormatInfo, isValidFormat } from 'numfmt';
import { embeddedFiles } from './office.js';
import { isFlat } from './open-document.js';
import {
  heading,
  joinDistinct,
  type Reader,
  type ReaderContext,
  withAttachments,
} from './reader.js';
import { commentLine, excelSheetNotes, openSheetNotes } from './sheet-notes.js';
import { notifyOfUnreadXls } from './unread-binary.js';
import { decodeXml, isZip, ZippedDocument } from './zipped-document.js';

/** Excel keeps 15 digits, which hides the rounding errors of binary fractions. */
const SIGNIFICANT_DIGITS = 15;
const DAYS_FROM_1900_TO_1904 = 1462;

/** Excel shows these two formats in the viewer's locale, so they are written as ISO dates. */
const NEUTRAL_FORMATS = new Map([
  ['m/d/yy', 'yyyy-mm-dd'],
  ['m/d/yy h:mm', 'yyyy-mm-dd hh:mm:ss'],
]);

type Shown = (cell: CellObject) => string;

const OPTIONS: ParsingOptions = {
  dense: true,
  cellNF: true,
  cellText: false,
  cellFormula: false,
  cellHTML: false,
  UTC: true,
};

/** Excel encrypts a workbook with this password where it is to open without asking for one. */
const BUILT_IN_PASSWORD = 'VelvetSweatshop';

/** Reads XLSX and XLSB. */
export const readXlsx: Reader = async (bytes, context) => {
  if (bytes[0] === 0xd0) return readXls(bytes, context);
  const file = new ZippedDocument(bytes, context);
  if (file.has('content.xml')) return openWorkbookText(bytes, file, context);

  const workbook = readWorkbook(bytes, OPTIONS);
  const [main = 'xl/workbook.xml'] = file.related('', ['officeDocument']);
  const targets = file.targets(main);
  // The library names a sheet's link differently in each format, and types neither.
  const links = (workbook.Workbook?.Sheets ?? []) as { id?: string; strRelID?: string }[];
  const parts = links.map(({ id, strRelID }) => targets.get(strRelID ?? id));
  const notes = parts.map((part) => (part ? excelSheetNotes(file, part) : []));
  const embedded = embeddedFiles(
    file,
    parts.filter((part) => part !== undefined),
    context,
  );
  return withAttachments(excelText(workbook, notes), embedded, context);
};

/** Reads XLS, and an encrypted workbook of any version, since both are compound files. */
export const readXls: Reader = async (stored, context) => {
  const bytes = stored[0] === 0xd0 ? await decrypted(stored) : stored;
  if (isZip(bytes)) return readXlsx(bytes, context);
  // Excel stored text in the system's code page before 1997.
  set_cptable(await import('@e965/xlsx/dist/cpexcel.full.mjs'));
  const text = excelText(readWorkbook(bytes, OPTIONS));
  if (bytes[0] === 0xd0) notifyOfUnreadXls(bytes, context);
  return text;
};

async function decrypted(bytes: Buffer): Promise<Buffer> {
  const { default: office } = await import('officecrypto-tool');
  if (!office.isEncrypted(bytes)) return bytes;
  const plain = await office.decrypt(bytes, { password: BUILT_IN_PASSWORD }).catch(() => undefined);
  if (!plain) throw new Error('it is protected by a password.');
  return Buffer.from(plain);
}

export const readExcelXml: Reader = (bytes, context) =>
  excelText(readMarkup(decodeXml(bytes, context), OPTIONS));

/** The library takes markup without an XML declaration for HTML. */
function readMarkup(source: string, options: ParsingOptions): WorkBook {
  const declared = source.startsWith('<?xml') ? source : `<?xml version="1.0"?>${source}`;
  return readWorkbook(declared, { ...options, type: 'string' });
}

export const readOds: Reader = (bytes, context) =>
  isFlat(bytes) ? openWorkbookText(bytes, undefined, context) : readXlsx(bytes, context);

const element = (name: string) =>
  new RegExp(String.raw`<(draw:${name})(?:\s[^>]*)?(?<!/)>[^]*?</\1>`, 'g');
const [OBJECT, SHAPE] = [element('object'), element(String.raw`(?!g\b|a\b)[\w-]+`)];

function openWorkbookText(bytes: Buffer, file: ZippedDocument | undefined, context: ReaderContext) {
  const source = file ? file.source('content.xml') : decodeXml(bytes, context);
  const notes = openSheetNotes(source, file, context);
  // The library takes a chart's table for a sheet, and loses the text of a cell that holds a
  // picture. It is therefore given the cells alone, as a flat file.
  const cells = source
    .replace(OBJECT, '')
    .replace(SHAPE, '')
    .replaceAll('office:document-content', 'office:document');
  const workbook = readMarkup(cells, { ...OPTIONS, cellText: true });
  // Unlike Excel, OpenDocument also stores each value as it is displayed.
  const shown: Shown = (cell) => cell.w || formatted(cell, dateShiftOf(workbook));
  return workbookText(workbook, shown, (_sheet, index) => notes[index] ?? []);
}

function excelText(workbook: WorkBook, notes: string[][] = []): string {
  const shown: Shown = (cell) => formatted(cell, dateShiftOf(workbook));
  return workbookText(workbook, shown, (sheet, index) => [
    ...cellsOf(sheet).flatMap((row) =>
      row.flatMap((cell) => cell?.c?.map(({ t }) => commentLine(t)) ?? []),
    ),
    ...(notes[index] ?? []),
  ]);
}

function workbookText(
  { SheetNames, Sheets }: WorkBook,
  shown: Shown,
  notesOf: (sheet: WorkSheet, index: number) => string[],
): string {
  return SheetNames.map((name, index) => {
    const sheet = Sheets[name];
    // The library passes over a sheet that it cannot parse.
    if (!sheet) throw new Error(`its sheet "${name}" is damaged.`);
    const rows = sheet['!type'] === 'chart' ? [] : linesOf(sheet, shown);
    const notes = joinDistinct(notesOf(sheet, index), '\n');
    return [heading('Sheet', name), ...rows, notes].filter(Boolean).join('\n');
  }).join('\n\n');
}

const dateShiftOf = ({ Workbook }: WorkBook) =>
  Workbook?.WBProps?.date1904 ? DAYS_FROM_1900_TO_1904 : 0;

const cellsOf = (sheet: WorkSheet) => (sheet['!data'] ?? []) as (CellObject | undefined)[][];

/** The cells decide the width, because the range that a sheet declares may be wrong. */
function linesOf(sheet: WorkSheet, shown: Shown): string[] {
  const rows = cellsOf(sheet)
    .map((cells) => Array.from(cells, (cell) => (cell ? quoted(shown(cell)) : '')))
    .filter((row) => row.some(Boolean));
  const width = rows.reduce((widest, row) => Math.max(widest, row.findLastIndex(Boolean) + 1), 0);
  return rows.map((row) => Array.from({ length: width }, (_, index) => row[index]).join(','));
}

function formatted({ t: type, v: value, z }: CellObject, dateShift: number): string {
  if (typeof value === 'boolean') return value ? 'TRUE' : 'FALSE';
  if (typeof value === 'string') return value.replace(/\r\n?/g, '\n');
  if (type === 'e' || typeof value !== 'number' || Number.isNaN(value)) return '';

  const stored = String(z ?? 'General');
  const pattern = NEUTRAL_FORMATS.get(stored) ?? stored;
  // General would round to the column's width, and cut the digits of a barcode.
  if (/^(general|@|)$/i.test(pattern) || !isValidFormat(pattern)) {
    return String(Number(value.toPrecision(SIGNIFICANT_DIGITS)));
  }
  const isDay =
    ['date', 'datetime'].includes(getFormatInfo(pattern).type) && !/\[[hms]+]/i.test(pattern);
  return format(pattern, isDay ? value + dateShift : value, { nbsp: false }).trim();
}

function quoted(text: string): string {
  return /[,\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
