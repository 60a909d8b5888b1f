import { readFile } from 'node:fs/promises';
import { messageOf } from '../../engine/errors.js';
import type { ExtractionLimits } from './extraction-limits.js';
import type { Format } from './formats.js';

export interface ExtractionJob {
  path: string;
  /** The first that can read the file counts. */
  formats: Format[];
  limits: ExtractionLimits;
}

/** The columns of a document that extraction fills. */
export interface Extraction {
  status: 'ready' | 'error';
  extractedText: string | null;
  processingError: string | null;
}

/** It may stop reading once it has more text than the limit. */
export type Reader = (bytes: Buffer, limits: ExtractionLimits) => string | Promise<string>;

const READERS: Record<Format, () => Promise<{ read: Reader }>> = {
  text: () => import('./readers/text.js'),
  PDF: () => import('./readers/pdf.js'),
  DOCX: () => import('./readers/docx.js'),
  XLSX: () => import('./readers/xlsx.js'),
  PPTX: () => import('./readers/pptx.js'),
  image: () => import('./readers/image.js'),
};

export function failed(processingError: string): Extraction {
  return { status: 'error', extractedText: null, processingError };
}

/** A worker task. */
export async function extractText({ path, formats, limits }: ExtractionJob): Promise<Extraction> {
  let failure = '';
  for (const format of formats) {
    try {
      const { read } = await READERS[format]();
      return withinLimit(await read(await readFile(path), limits), limits.characters);
    } catch (error) {
      failure = `Could not read the file as ${format}: ${messageOf(error).slice(0, 300)}`;
    }
  }
  return failed(failure);
}

function withinLimit(text: string, characters: number): Extraction {
  const wasCut = text.length > characters;
  return {
    status: 'ready',
    // Half of a surrogate pair is no character, and SQLite's text functions stop at a NUL.
    extractedText: text.slice(0, characters).replace(/[\p{Surrogate}\0]/gu, ''),
    processingError: wasCut ? `Only the first ${characters} characters were kept` : null,
  };
}
