import { decodeText } from '../../../platform/decode-text.js';
import type { Reader } from '../extract-text.js';

/** Random bytes have twice this share of control characters. An export may have a stray one. */
const MAX_CONTROL_SHARE = 0.05;
const SAMPLE_LENGTH = 8000;

export const read: Reader = (bytes, { charset }) => readableText(bytes, charset);

export function readableText(bytes: Uint8Array, charset: string | null): string {
  const text = decodeText(bytes, charset);
  if (isBinary(text.slice(0, SAMPLE_LENGTH))) {
    throw new Error('it is binary, or UTF-16 without a byte order mark. Save it as UTF-8.');
  }
  return text;
}

function isBinary(sample: string): boolean {
  // ESC starts the colour codes of a terminal's log.
  const controls = sample.match(/\p{Cc}/gu)?.filter((char) => !'\t\n\r\x1b'.includes(char)) ?? [];
  return controls.length > Math.max(1, sample.length * MAX_CONTROL_SHARE);
}
