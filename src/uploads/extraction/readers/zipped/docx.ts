import { hex as dingbat } from 'dingbat-to-unicode';
import type { Reader } from '../../extract-text.js';
import { OFFICE_RULES } from './office-rules.js';
import { always, attribute, omit, type Rules, textOf } from './xml-text.js';
import { ZippedDocument } from './zipped-document.js';

const PARTS_AFTER_BODY = ['diagramData', 'footnotes', 'endnotes', 'header', 'footer', 'comments'];

const RULES: Rules = {
  ...OFFICE_RULES,
  p: (_element, text) => `${text()}\n\n`,
  br: always('\n'),
  cr: always('\n'),
  tab: always('\t'),
  ptab: always('\t'),
  noBreakHyphen: always('\u2011'),
  txbxContent: (_element, text) => `\n${text()}`,
  sym(element) {
    const code = attribute(element, 'char')?.replace(/^F0(?=..$)/i, '') ?? '';
    return dingbat(attribute(element, 'font') ?? '', code)?.string ?? '';
  },
  // Its tab stops are no tabs.
  pPr: omit,
  del: omit,
  moveFrom: omit,
  // A reading aid above a word would split it.
  rt: omit,
};

export const read: Reader = (bytes, { limits }) => {
  const file = new ZippedDocument(bytes, limits);
  const [main = 'word/document.xml'] = file.related('', ['officeDocument']);
  const body = file.xml(main);
  if (body.localName !== 'document') throw new Error('it is another kind of Office file.');

  const parts = [body, ...file.related(main, PARTS_AFTER_BODY).map((part) => file.xml(part))];
  // Each section of a document may repeat the same header.
  const texts = new Set(parts.map((part) => textOf(part, RULES).replace(/^\n+/, '').trimEnd()));
  return [...texts].filter(Boolean).join('\n\n').trim();
};
