import { hash } from 'node:crypto';

/** Files are compared in blocks, so that an edit or an append stores little more than itself. */
export const FILE_BLOCK_BYTES = 64 * 1024;

export function hashBlock(block: Buffer): string {
  return hash('sha256', block);
}

/** What a replay checks a file against. */
export function fileDigest(blockHashes: string[]): string {
  return hash('sha256', blockHashes.join('')).slice(0, 16);
}
