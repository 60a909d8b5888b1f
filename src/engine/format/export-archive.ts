import { createReadStream } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { plainFileHeader, TAR_END, tarPadding } from '../archive/tar-format.js';
import { BLOCK_BYTES } from '../io/blocks.js';
import { formatManifest, MANIFEST_FILE, MANIFEST_VERSION } from './manifest.js';
import { readState } from './snapshot-state.js';
import { openSnapshot, storedFiles } from './stored-snapshot.js';

export interface ExportArchive {
  name: string;
  sizeBytes: number;
  content: AsyncIterable<Buffer>;
}

/** The snapshot's folder as one plain tar; its parts are compressed already. */
export async function exportArchive(folder: string): Promise<ExportArchive> {
  const snapshot = await openSnapshot(folder);
  const { manifest } = snapshot;
  const { label = manifest.label } = await readState(folder);
  const manifestBytes =
    manifest.version === MANIFEST_VERSION && label !== manifest.label
      ? Buffer.from(formatManifest({ ...manifest, label }))
      : await readFile(join(folder, MANIFEST_FILE));

  const member = (
    file: string,
    size: number,
    read: () => Iterable<Buffer> | AsyncIterable<Buffer>,
  ) => ({
    header: plainFileHeader(`${basename(folder)}/${file}`, size, new Date(manifest.timestamp)),
    size,
    read,
  });
  const members = [member(MANIFEST_FILE, manifestBytes.length, () => [manifestBytes])];
  for (const { file } of storedFiles(snapshot)) {
    const path = join(folder, file);
    members.push(
      member(file, (await stat(path)).size, () =>
        createReadStream(path, { highWaterMark: BLOCK_BYTES }),
      ),
    );
  }

  async function* content(): AsyncGenerator<Buffer> {
    for (const { header, size, read } of members) {
      yield header;
      yield* read();
      yield tarPadding(size);
    }
    yield TAR_END;
  }
  return {
    name: `${basename(folder)}.tar`,
    sizeBytes: members.reduce(
      (sum, { header, size }) => sum + header.length + size + tarPadding(size).length,
      TAR_END.length,
    ),
    content: content(),
  };
}
