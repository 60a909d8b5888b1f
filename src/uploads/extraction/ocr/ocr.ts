import { messageOf } from '../../../engine/errors.js';
import type { ExtractionLimits } from '../extraction-limits.js';
import { installedLanguages, missingFor, recognise } from './tesseract.js';

/** OCR stops early, so that a long scan keeps the pages that were read. */
const SHARE_OF_TIME = 0.85;

/** The text in a picture, or a sentence that says why it was not read. */
export type OcrResult = { text: string } | { obstacle: string };

/** Reads the pictures of one document, within what is left of its time and memory. */
export class Ocr {
  /** Undefined until a picture is read, and empty where something is not installed. */
  languagesUsed?: string;
  private readonly deadline: number;
  private installed?: Promise<string[] | null>;

  constructor(
    private readonly languages: string,
    private readonly limits: ExtractionLimits,
  ) {
    this.deadline = performance.now() + limits.seconds * 1000 * SHARE_OF_TIME;
  }

  /** @param draw Is called only if the picture can be read. */
  async read(draw: () => Buffer | Promise<Buffer>): Promise<OcrResult> {
    const outOfTime = { obstacle: `OCR did not get there in ${this.limits.seconds} seconds.` };
    this.languagesUsed ??= '';
    try {
      const missing = missingFor(this.languages, await (this.installed ??= installedLanguages()));
      if (missing) return { obstacle: `To read it by OCR, install ${missing}.` };
      this.languagesUsed = this.languages;
      if (this.isOutOfTime()) return outOfTime;

      const picture = await draw();
      const milliseconds = Math.max(1, this.millisecondsLeft());
      const megabytes = this.limits.memoryMegabytes - process.memoryUsage.rss() / 2 ** 20;
      return { text: await recognise(picture, this.languages, { milliseconds, megabytes }) };
    } catch (error) {
      if (this.isOutOfTime()) return outOfTime;
      return { obstacle: `OCR failed: ${messageOf(error).slice(0, 200).replace(/\.$/, '')}.` };
    }
  }

  isOutOfTime(): boolean {
    return this.millisecondsLeft() <= 0;
  }

  private millisecondsLeft(): number {
    return this.deadline - performance.now();
  }
}
