import { isUtf8 } from 'node:buffer';
import { legacyHookDecode } from '@exodus/bytes/encoding.js';
import type { Reader } from '../extract-text.js';

/** As far as git looks before it calls a file binary. */
const BINARY_PROBE_LENGTH = 8000;

export const read: Reader = (bytes) => {
  const text = legacyHookDecode(bytes, isUtf8(bytes) ? 'utf-8' : 'windows-1252');
  if (text.slice(0, BINARY_PROBE_LENGTH).includes('\0')) {
    throw new Error('it is binary, or UTF-16 without a byte order mark. Save it as UTF-8.');
  }
  return text.replace(/\r\n?/g, '\n');
};
