import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { getDocumentProxy } from 'unpdf';
import type { Reader } from '../extract-text.js';

/** Many CJK fonts only name their character map. unpdf ships none, and misses those of PDF.js. */
const cMapUrl = `${dirname(createRequire(import.meta.url).resolve('pdfjs-dist/package.json'))}/cmaps/`;

export const read: Reader = async (bytes, { characters }) => {
  // PDF.js would repair some of these, and pass off a part of the text as the whole.
  if (bytes.lastIndexOf(' obj') > bytes.lastIndexOf('%%EOF')) throw new Error('it is cut off.');

  const pdf = await getDocumentProxy(new Uint8Array(bytes), { cMapUrl, cMapPacked: true });
  try {
    let text = '';
    for (let number = 1; number <= pdf.numPages && text.length <= characters; number++) {
      const page = await pdf.getPage(number);
      if (number > 1) text += '\n\n';
      for (const item of (await page.getTextContent()).items) {
        if ('str' in item) text += item.hasEOL ? `${item.str}\n` : item.str;
      }
      page.cleanup();
    }
    return text.trim();
  } finally {
    await pdf.destroy();
  }
};
