import { createReadStream, createWriteStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { BLOCK_BYTES } from '../../base/io/blocks.js';
import type { Progress } from '../../base/progress.js';
import type { Download } from '../destinations/backend.js';
import type { Destination } from '../destinations/destination.js';
import { recoveryError } from './errors.js';

// These transfers between a destination and a local file run on the main thread, so waiting holds no worker.

export function found(bundle: Download | undefined): Download {
  if (!bundle) throw recoveryError('BUNDLE_NOT_FOUND');
  return bundle;
}

export async function download(bundle: Download, file: string, progress: Progress): Promise<void> {
  progress.begin('downloading', bundle.sizeBytes);
  const options = { flags: 'wx', mode: 0o600, highWaterMark: 2 * BLOCK_BYTES };
  await pipeline(progress.count(bundle.content), createWriteStream(file, options));
}

/**
 * Stores `file` and reads it back.
 * @param checked A check of the file that runs meanwhile, and must pass too.
 */
export function upload(
  destination: Destination,
  { name, file, sizeBytes }: { name: string; file: string; sizeBytes: number },
  checked: Promise<unknown>,
  progress: Progress,
): Promise<void> {
  progress.begin('uploading', sizeBytes);
  const check = async (stored?: Download) => {
    progress.begin('verifying', sizeBytes);
    if ((await equalBytes(progress.count(found(stored).content), file)) !== sizeBytes)
      throw recoveryError('AUTHENTICATION_FAILED', 'the stored copy differs from what was sent.');
    await checked;
  };
  const content = createReadStream(file, { highWaterMark: BLOCK_BYTES });
  return destination.store(name, content, check, (bytes) => progress.advance(bytes));
}

/** The length of `content`; undefined if `file` does not begin with it. */
async function equalBytes(content: AsyncIterable<Buffer>, file: string) {
  const local = await open(file);
  try {
    let [position, block] = [0, Buffer.alloc(0)];
    for await (const piece of content) {
      if (block.length < piece.length) block = Buffer.allocUnsafe(piece.length);
      const { bytesRead } = await local.read(block, 0, piece.length, position);
      if (!piece.equals(block.subarray(0, bytesRead))) return undefined;
      position += piece.length;
    }
    return position;
  } finally {
    await local.close();
  }
}
