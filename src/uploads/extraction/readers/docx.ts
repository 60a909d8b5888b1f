import mammoth from 'mammoth';
import type { Reader } from '../extract-text.js';
import { assertModestPackage } from './office-package.js';

/** The part of mammoth's document model that holds text. */
interface Element {
  type: string;
  value?: string;
  children?: Element[];
}

interface WordDocument extends Element {
  notes: { resolve(reference: Element): { body: Element[] } | null };
}

const TEXT_AFTER: Record<string, string> = { paragraph: '\n\n', break: '\n', tab: '\t' };

/** Mammoth's own `extractRawText` joins the words around a soft break, and drops footnotes. */
export const read: Reader = async (buffer, limits) => {
  assertModestPackage(buffer, limits);
  let text = '';
  const transformDocument = (document: WordDocument) => {
    text = textWithNotes(document);
    // Leaves nothing to turn into HTML.
    return { ...document, children: [] };
  };
  await mammoth.convertToHtml({ buffer }, { transformDocument });
  return text.trim();
};

function textWithNotes(document: WordDocument): string {
  const notes: Element[] = [];
  const textOf = (element: Element): string => {
    const { type, value = '', children = [] } = element;
    if (type === 'noteReference') notes.push(...(document.notes.resolve(element)?.body ?? []));
    return value + children.map(textOf).join('') + (TEXT_AFTER[type] ?? '');
  };
  return textOf(document) + notes.map(textOf).join('');
}
