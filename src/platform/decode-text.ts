import { isAscii, isUtf8 } from 'node:buffer';
import { legacyHookDecode } from '@exodus/bytes/encoding.js';

/** Decodes a file and gives it LF line ends. A byte order mark overrules the charset. */
export function decodeText(bytes: Uint8Array, declaredCharset?: string | null): string {
  const charset = declaredCharset ?? (isUtf8(bytes) || isCutUtf8(bytes) ? 'utf-8' : 'windows-1252');
  return legacyHookDecode(bytes, charset).replace(/\r\n?/g, '\n');
}

/**
 * Whether it is UTF-8 that ends inside a character. "café" in Windows-1252 ends the same way, so
 * only a whole character beyond ASCII before the end tells them apart.
 */
function isCutUtf8(bytes: Uint8Array): boolean {
  const lastStart = bytes.findLastIndex((byte) => byte >> 6 !== 0b10);
  const whole = bytes.subarray(0, lastStart);
  const endsInLead = bytes.length - lastStart < 4 && (bytes[lastStart] ?? 0) >= 0xc2;
  return endsInLead && !isAscii(whole) && isUtf8(whole);
}
