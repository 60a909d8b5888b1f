import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import {
  getDocument,
  type PDFDocumentProxy,
  type PDFPageProxy,
} from 'pdfjs-dist/legacy/build/pdf.mjs';
import type { Reader, ReaderContext } from '../../extract-text.js';
import { filledInText } from './form-fields.js';
import { drawPage, isScan } from './scans.js';

const PDFJS = dirname(createRequire(import.meta.url).resolve('pdfjs-dist/package.json'));
const OPTIONS = {
  // Many CJK fonts only name their character map.
  cMapUrl: `${PDFJS}/cmaps/`,
  standardFontDataUrl: `${PDFJS}/standard_fonts/`,
  // The decoders of the picture formats that scanners write.
  wasmUrl: `${PDFJS}/wasm/`,
  isEvalSupported: false,
};

interface Page {
  number: number;
  text: string;
  /** Of its text layer alone. */
  layerLength: number;
}

export const read: Reader = async (bytes, context) => {
  // PDF.js would repair some of these, and pass off a part of the text as the whole.
  if (bytes.lastIndexOf(' obj') > bytes.lastIndexOf('%%EOF')) throw new Error('it is cut off.');

  const pdf = await getDocument({ ...OPTIONS, data: new Uint8Array(bytes) }).promise;
  try {
    // All text layers first: OCR may use up the time.
    const pages = await readPages(pdf, context.limits.characters);
    const unread = await readScans(pdf, pages, context);
    const text = pages
      .map((page) => page.text)
      .join('\n\n')
      .trim();
    if (unread) context.notify(unread);
    else if (!text)
      context.notify('The PDF has no text layer, and no text was found on its pages.');
    return text;
  } finally {
    await pdf.destroy();
  }
};

async function readPages(pdf: PDFDocumentProxy, maxCharacters: number): Promise<Page[]> {
  const pages: Page[] = [];
  for (let number = 1, length = 0; number <= pdf.numPages && length <= maxCharacters; number++) {
    const page = await pdf.getPage(number);
    const layer = await textLayerOf(page);
    const text = [layer, ...(await filledInText(page))].filter(Boolean).join('\n');
    pages.push({ number, text, layerLength: layer.trim().length });
    length += text.length;
    page.cleanup();
  }
  return pages;
}

async function textLayerOf(page: PDFPageProxy): Promise<string> {
  const { items } = await page.getTextContent();
  return items.map((item) => ('str' in item ? item.str + (item.hasEOL ? '\n' : '') : '')).join('');
}

/** Adds to the text of the pages that are scans, and gives a notice of those that were not read. */
async function readScans(
  pdf: PDFDocumentProxy,
  pages: Page[],
  { ocr }: ReaderContext,
): Promise<string | undefined> {
  const unread: { number: number; obstacle: string }[] = [];
  for (const page of pages) {
    const source = await pdf.getPage(page.number);
    // Even to look at a page's pictures takes time.
    const needsOcr = ocr.isOutOfTime()
      ? page.layerLength === 0
      : await isScan(source, page.layerLength);
    const result = needsOcr ? await ocr.read(() => drawPage(source)) : undefined;
    source.cleanup();
    if (!result) continue;
    if ('obstacle' in result) unread.push({ ...page, ...result });
    else {
      const overlooked = page.text.split('\n').filter((line) => !result.text.includes(line));
      page.text = [result.text, ...overlooked].join('\n');
    }
  }
  const [first] = unread;
  if (!first) return undefined;
  if (unread.length === pdf.numPages) return `The PDF has no text layer. ${first.obstacle}`;
  const others = unread.length > 1 ? ` and ${unread.length - 1} more have` : ' has';
  return `Page ${first.number}${others} no text layer. ${first.obstacle}`;
}
