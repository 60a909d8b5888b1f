import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { END_MEMBER } from '../archive/part-writer.js';
import { BLOCK_BYTES } from '../io/blocks.js';
import { type Part, totalBytes } from './manifest.js';

export function joinedArchiveBytes(parts: Part[]): number {
  return totalBytes(parts) - (parts.length - 1) * END_MEMBER.length;
}

/** The parts as one tar.gz, with no file recompressed. Their hashes are not checked here. */
export async function* readJoinedArchive(folder: string, parts: Part[]): AsyncGenerator<Buffer> {
  for (const { file, sizeBytes } of parts) {
    const contentBytes = sizeBytes - END_MEMBER.length;
    if (contentBytes > 0) {
      yield* createReadStream(join(folder, file), {
        end: contentBytes - 1,
        highWaterMark: BLOCK_BYTES,
      });
    }
  }
  yield END_MEMBER;
}
