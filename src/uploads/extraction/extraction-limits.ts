import { Injectable } from '@nestjs/common';

/** What one document may cost. Text is cut off at its limit; passing any other is an error. */
@Injectable()
export class ExtractionLimits {
  readonly seconds: number = 120;
  /** The whole resident memory of the process that extracts. */
  readonly memoryMegabytes: number = 1024;
  /** The XML inside an Office file. */
  readonly unpackedMegabytes: number = 500;
  readonly characters: number = 2_000_000;
}
