import { chartRule, SHAPE_RULES } from './office.js';
import { OpenDocument } from './open-document.js';
import type { ReaderContext } from './reader.js';
import {
  attribute,
  children,
  descendants,
  omit,
  parseXml,
  type Rule,
  textOf,
  type ZippedDocument,
} from './zipped-document.js';

// A sheet's notes are its text outside the cells: comments, shapes, charts, headers and footers.
// Its cells are never parsed here, because their tree would take many times the file's size.

const oneLine = (text: string) => text.replace(/\s+/g, ' ').trim();

export const commentLine = (text = '') => oneLine(text).replace(/.+/, 'Comment: $&');

/** What is left of a default header without its fields says nothing. */
const PAGE_NUMBER_ONLY = /^(page( of)?)?[^\p{L}\p{N}]*$/iu;

const joinSections = (sections: string[]) =>
  sections
    .map(oneLine)
    .filter((text) => !PAGE_NUMBER_ONLY.test(text))
    .join(' ');

const marginLine = (name: string, text: string) =>
  text.replace(/.+/, /header/i.test(name) ? 'Header: $&' : 'Footer: $&');

const MARGIN = /<(?:\w+:)?((?:odd|even|first)(?:Header|Footer))\b[^>]*>([^<]+)</g;
/** A code sets a font, a size, a colour or a section, or stands for a field such as the page. */
const MARGIN_CODE = /&(?:"[^"]*"|\d+|K[\dA-F]{2}[\dA-F+-][\dA-F]{3}|P[+-]\d+|[A-Z&])/gi;

/** Gives what one of Excel's headers or footers says, without its codes. */
export function marginText(coded: string): string {
  const sections = coded.replace(MARGIN_CODE, (code) =>
    code === '&&' ? '&' : /^&[LCR]$/.test(code) ? '\0' : '',
  );
  return joinSections(sections.split('\0'));
}

export function excelSheetNotes(file: ZippedDocument, sheet: string): string[] {
  const drawings = file.related(sheet, ['drawing']);
  const shapes = [...drawings, ...drawings.flatMap((part) => file.related(part, ['diagramData']))];
  const txBody: Rule = (_element, text) => `\n${text().trim()}\n`;
  const lines = shapes.flatMap((part) =>
    textOf(file.xml(part), { ...SHAPE_RULES, txBody, chart: chartRule(file, part) }).split('\n'),
  );
  return [...lines, ...(sheet.endsWith('.bin') ? [] : excelMargins(file.bytes(sheet)))];
}

function excelMargins({ buffer, byteOffset, length }: Uint8Array): string[] {
  const sheet = Buffer.from(buffer, byteOffset, length);
  const afterCells = sheet.toString('utf8', Math.max(0, sheet.lastIndexOf('sheetData')));
  return [...afterCells.matchAll(MARGIN)].map(([, name = '', escaped]) => {
    const coded = parseXml(`<text>${escaped}</text>`).textContent ?? '';
    return marginLine(name, marginText(coded.replaceAll('_x000D_', ' ')));
  });
}

const ROW = /<table:table-row(?:\s[^>]*)?(?<!\/)>[^]*?<\/table:table-row>/g;
const FIELDS = Object.fromEntries(
  ['sheet-name', 'page-count', 'date', 'time', 'title', 'file-name'].map((name) => [name, omit]),
);

/** Gives the notes of each sheet of an OpenDocument, whose content is `source`. */
export function openSheetNotes(
  source: string,
  file: ZippedDocument | undefined,
  context: ReaderContext,
): string[][] {
  const content = source.replace(ROW, (row) => (/<(draw:|office:annotation)/.test(row) ? row : ''));
  const document = new OpenDocument(parseXml(content), file, context);
  const sheets = children(document.body, 'spreadsheet').flatMap((book) => children(book, 'table'));
  return sheets.map((sheet) => {
    const comments = descendants(sheet, 'annotation').map((comment) =>
      commentLine(document.text(descendants(comment, 'p'))),
    );
    const shapes = ['shapes', 'table-cell', 'covered-table-cell']
      .flatMap((name) => descendants(sheet, name))
      .flatMap((holder) => [...holder.childNodes].filter(({ prefix }) => prefix === 'draw'))
      .flatMap((shape) => document.text([shape]).split('\n'));
    const master = document.master(attribute(document.styleOf(sheet), 'master-page-name'));
    const margins = document.margins(master).map((margin) => {
      const sections = descendants(margin, 'p').map((line) => document.text([line], FIELDS));
      return marginLine(margin.localName ?? '', joinSections(sections));
    });
    return [...comments, ...shapes, ...margins];
  });
}
