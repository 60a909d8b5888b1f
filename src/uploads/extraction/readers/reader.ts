import type { Ocr } from '../ocr.js';

/**
 * These limits hold for each document, together with the files inside it. Text is truncated at its
 * limit, and a nested file that passes a limit of size or number gets a notice. Passing any other
 * limit is an error.
 */
export class ExtractionLimits {
  readonly seconds: number = 120;
  /** This covers the resident memory of the extracting process and of the OCR program together. */
  readonly memoryMegabytes: number = 1024;
  /** This covers nested files and the markup inside a zipped document, and not its pictures. */
  readonly unpackedMegabytes: number = 500;
  readonly characters: number = 2_000_000;
  readonly nestedFiles: number = 1000;
  readonly nestingDepth: number = 10;
  /** Extraction pauses this long after a failure that is not the document's fault. */
  readonly retrySeconds: number = 5;
}

/** A file inside another, such as a mail's attachment. */
export interface NestedFile {
  name: string;
  type?: string;
  charset?: string | null;
  /** This is called only if the file is read. */
  content: () => Uint8Array;
}

export interface ReaderContext {
  charset: string | null;
  limits: ExtractionLimits;
  ocr: Ocr;
  /** Gives the share of the time limit that has passed. */
  timeUsed: () => number;
  /** Counts unpacked bytes, and throws once they pass the limit. */
  countUnpacked: (bytes: number) => void;
  /** Tells the user of text that was not read. */
  notify: (notice: string) => void;
  /** A file that cannot be read gives a notice and no text, so that its holder keeps its own. */
  readNested: (file: NestedFile) => Promise<string>;
}

/** A reader may stop once it has more text than the limit. */
export type Reader = (bytes: Buffer, context: ReaderContext) => string | Promise<string>;

export const UNREAD_OBJECT =
  'An embedded object was not read. Save the file as PDF to have its text read.';

/** A smaller picture is mostly a logo or an icon, and a notice for each would hide those that matter. */
const LEAST_PICTURE_BYTES = 10_000;

export function notifyOfPicture(bytes: number, { notify }: Pick<ReaderContext, 'notify'>): void {
  if (bytes >= LEAST_PICTURE_BYTES)
    notify('Its pictures were not read. To have their text read, upload each by itself.');
}

export const heading = (kind: 'Sheet' | 'Attachment', name: string) => `--- ${kind}: ${name} ---`;

export const isBlank = (text: string) => !/^(?!--- (Sheet|Attachment): .* ---$).*\S/m.test(text);

/** Joins the texts that are not empty. A repeated one, such as each section's header, counts once. */
export function joinDistinct(texts: string[], separator: string): string {
  const trimmed = texts.map((text) => text.replace(/^\n+/, '').trimEnd());
  return [...new Set(trimmed)].filter(Boolean).join(separator);
}

/** Appends the text of each file, under its name. */
export async function withAttachments(
  text: string,
  files: NestedFile[],
  { readNested }: ReaderContext,
): Promise<string> {
  const texts = [text];
  for (const file of files) {
    const attached = (await readNested(file)).trim();
    if (attached) texts.push(`${heading('Attachment', file.name)}\n${attached}`);
  }
  return texts.filter(Boolean).join('\n\n');
}
