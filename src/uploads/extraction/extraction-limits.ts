import { Injectable } from '@nestjs/common';

/** What one document may cost. Text is cut off at its limit; passing any other is an error. */
@Injectable()
export class ExtractionLimits {
  readonly seconds: number = 120;
  /** The whole resident memory of the process that extracts, with the OCR program's. */
  readonly memoryMegabytes: number = 1024;
  /** The markup inside a zipped document. */
  readonly unpackedMegabytes: number = 500;
  readonly characters: number = 2_000_000;
}
