import { unzipSync } from 'fflate';
import type { ExtractionLimits } from '../extraction-limits.js';

/** Goes by the sizes that the zip declares. One that lies about them meets the memory limit. */
export function assertModestPackage(bytes: Buffer, { unpackedMegabytes }: ExtractionLimits): void {
  if (bytes.length === 0) throw new Error('it is empty.');
  if (bytes.toString('latin1', 0, 2) !== 'PK') {
    throw new Error('it is protected by a password, or is in another format.');
  }
  let unpacked = 0;
  unzipSync(bytes, {
    filter({ name, originalSize }) {
      if (/\.(xml|rels)$/i.test(name)) unpacked += originalSize;
      return false;
    },
  });
  if (unpacked > unpackedMegabytes * 2 ** 20) {
    throw new Error(`it unpacks to more than ${unpackedMegabytes} MB.`);
  }
}
