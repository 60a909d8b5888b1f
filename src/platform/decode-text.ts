import { isUtf8 } from 'node:buffer';
import { legacyHookDecode } from '@exodus/bytes/encoding.js';

/**
 * A saved file's text, with LF line ends. A byte order mark overrules the encoding chosen here.
 * UTF-8 that is cut inside a character gets no allowance: "café" in Windows-1252 ends the same way.
 */
export function decodeText(bytes: Uint8Array, declaredCharset?: string | null): string {
  const charset = declaredCharset ?? (isUtf8(bytes) ? 'utf-8' : 'windows-1252');
  return legacyHookDecode(bytes, charset).replace(/\r\n?/g, '\n');
}
