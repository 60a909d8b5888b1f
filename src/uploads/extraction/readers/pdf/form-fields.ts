import type { PDFPageProxy } from 'pdfjs-dist/legacy/build/pdf.mjs';

/** The part of an annotation of PDF.js that holds text. */
interface Annotation {
  subtype: string;
  rect: [left: number, bottom: number, right: number, top: number];
  hidden?: boolean;
  password?: boolean;
  fieldType?: string;
  fieldName?: string;
  fieldValue?: string | string[] | null;
  options?: { exportValue: string; displayValue: string }[];
  contentsObj?: { str: string };
}

/** What was typed into a page's form fields, or onto the page, from top to bottom. */
export async function filledInText(page: PDFPageProxy): Promise<string[]> {
  const annotations = (await page.getAnnotations()) as Annotation[];
  const lines = annotations
    .filter(({ hidden, password }) => !hidden && !password)
    .sort((a, b) => b.rect[3] - a.rect[3] || a.rect[0] - b.rect[0])
    .map((annotation) => textOf(annotation).replace(/\r\n?/g, '\n').trim());
  // Each button of a group gives the group's value.
  return [...new Set(lines)].filter(Boolean);
}

function textOf(annotation: Annotation): string {
  const { subtype, fieldType, fieldName = '', fieldValue, options, contentsObj } = annotation;
  if (subtype === 'FreeText' || subtype === 'Text') return contentsObj?.str ?? '';
  const value = [fieldValue ?? []]
    .flat()
    .map((chosen) => options?.find((o) => o.exportValue === chosen)?.displayValue ?? chosen)
    .join(', ');
  if (fieldType !== 'Btn') return value;
  // A tick's "Yes" says nothing without its name.
  return value && value !== 'Off' ? `${fieldName}: ${value}` : '';
}
