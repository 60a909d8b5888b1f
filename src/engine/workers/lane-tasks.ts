import { hasCode } from '../errors.js';
import { type Digest, hashFile } from '../io/blocks.js';
import { Progress, type ProgressHandle } from '../progress.js';
import { hashLiveFile } from '../capture/live-file.js';

// The pieces of work that an operation spreads over the cores.

export { packPart } from '../capture/pack-part.js';
export { saveDatabase } from '../capture/save-database.js';
export { unpackPart } from '../format/unpack-part.js';

/** Does nothing, in a thread that has by then been started and has loaded this module. */
export function warmUp(): void {
  return;
}

export function hashLiveFiles(root: string, paths: string[]): (string | undefined)[] {
  return paths.map((path) => hashLiveFile(`${root}/${path}`));
}

/** Undefined if the file is gone, or the disk cannot read it any more. */
export function hashArtifact(path: string, progressHandle?: ProgressHandle): Digest | undefined {
  const progress = new Progress(progressHandle);
  try {
    return hashFile(path, (count) => progress.advance(count));
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'EISDIR', 'EIO')) return undefined;
    throw error;
  }
}
