import { gunzipFile } from '../archive/gzip.js';
import type { Entry } from '../archive/entry.js';
import { readTar } from '../archive/tar-reader.js';
import { writeFileEntry } from '../archive/write-entry.js';
import { Progress, type ProgressHandle } from '../progress.js';
import { CodedError } from '../errors.js';

export interface WantedFile {
  entry: Entry;
  destination: string;
}

/** Writes the `wanted` files of a part, not yet flushed, and checks each against its hash. */
export async function unpackPart(
  part: string,
  wanted: WantedFile[],
  progressHandle?: ProgressHandle,
): Promise<void> {
  const progress = new Progress(progressHandle);
  const pending = new Map(wanted.map((file) => [file.entry.path, file]));
  for await (const { entry: found, content } of readTar(gunzipFile(part))) {
    const file = pending.get(found.path);
    if (!file) continue;
    const { entry, destination } = file;
    if (
      found.size !== entry.size ||
      (await writeFileEntry(destination, entry, content)) !== entry.sha256
    )
      break;
    progress.advance(entry.size);
    pending.delete(found.path);
    if (pending.size === 0) return;
  }
  throw new CodedError(
    'invalid',
    'SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH',
    `The saved copy of ${[...pending.keys()][0] ?? ''} is damaged.`,
  );
}
