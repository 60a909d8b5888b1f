import { createHash } from 'node:crypto';
import type { Progress } from '../progress.js';

/** Passes `content` on, counting its bytes as work done. */
export async function* counted(content: AsyncIterable<Buffer>, progress: Progress) {
  for await (const piece of content) {
    progress.advance(piece.length);
    yield piece;
  }
}

export async function sha256Of(content: AsyncIterable<Buffer>): Promise<string> {
  const hash = createHash('sha256');
  for await (const piece of content) hash.update(piece);
  return hash.digest('hex');
}
