import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import {
  plainFileHeader,
  TAR_END,
  tarHeader,
  tarPadding,
} from '../../src/engine/archive/tar-format.js';
import { formatManifest } from '../../src/engine/format/manifest.js';
import { manifestOf } from './helpers.js';

const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

/** An export whose every hash is right, but whose only part holds the given empty entries. */
export function forgeArchive(snapshot, items): Buffer {
  const entries = items.map((item) => ({
    size: 0,
    mode: 0o777,
    mtimeUs: 0,
    sha256: item.type === 'file' ? sha256('') : undefined,
    ...item,
  }));
  const part = 'files/000001-outputs.tar.gz';
  const files = {
    'database.sqlite': readFileSync(join(snapshot.filePath, 'database.sqlite')),
    'index.json.gz': gzipSync(`[\n${JSON.stringify({ file: part, mtimeMs: 0, entries })}\n]\n`),
    [part]: gzipSync(Buffer.concat([...entries.map(tarHeader), TAR_END])),
  };
  const artifact = (file) => ({ file, sizeBytes: files[file].length, sha256: sha256(files[file]) });
  const manifest = manifestOf(snapshot);
  delete manifest.checksum;
  manifest.artifacts.index = artifact('index.json.gz');
  manifest.artifacts.parts = [
    {
      ...artifact(part),
      directory: 'outputs',
      holds: 'file',
      entryCount: entries.length,
      contentBytes: 0,
    },
  ];

  const members = Object.entries({
    'manifest.json': Buffer.from(formatManifest(manifest)),
    ...files,
  });
  return Buffer.concat([
    ...members.flatMap(([name, bytes]) => [
      plainFileHeader(name, bytes.length, new Date()),
      bytes,
      tarPadding(bytes.length),
    ]),
    TAR_END,
  ]);
}
