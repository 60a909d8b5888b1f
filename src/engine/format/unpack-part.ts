import type { Entry } from '../archive/entry.js';
import { gunzipFile } from '../archive/gzip.js';
import { readTar } from '../archive/tar-reader.js';
import { writeFileEntry } from '../archive/write-entry.js';
import { CodedError } from '../errors.js';
import { sha256Of } from '../io/hashing.js';
import { Progress, type ProgressHandle } from '../progress.js';

export interface WantedFile {
  entry: Entry;
  destination: string;
}

/**
 * Writes the `wanted` files of a part whose hash has been verified, not yet flushed. It reads to
 * the end, so that gzip's checksums cover this second reading too.
 */
export async function unpackPart(
  part: string,
  wanted: WantedFile[],
  progressHandle: ProgressHandle,
): Promise<void> {
  const progress = new Progress(progressHandle);
  const pending = new Map(wanted.map((file) => [file.entry.path, file]));
  for await (const { entry: found, content } of readTar(gunzipFile(part))) {
    const file = pending.get(found.path);
    if (file?.entry.size !== found.size) continue;
    await writeFileEntry(file.destination, file.entry, content);
    progress.advance(found.size);
    pending.delete(found.path);
  }
  const [missing] = pending.keys();
  if (missing !== undefined) throw copyDamaged(missing);
}

/** Writes one file and checks it against its own hash, so damage later in the part does not matter. */
export async function unpackFile(part: string, { entry, destination }: WantedFile): Promise<void> {
  for await (const { entry: found, content } of readTar(gunzipFile(part))) {
    if (found.path !== entry.path || found.size !== entry.size) continue;
    const sha256 = await sha256Of(content, (pieces) => writeFileEntry(destination, entry, pieces));
    if (sha256 === entry.sha256) return;
    break;
  }
  throw copyDamaged(entry.path);
}

function copyDamaged(path: string): CodedError {
  return new CodedError(
    'invalid',
    'SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH',
    `The saved copy of ${path} is damaged.`,
  );
}
