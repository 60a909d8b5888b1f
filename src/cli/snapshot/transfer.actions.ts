import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import prettyBytes from 'pretty-bytes';
import { CodedError, ignoring } from '../../engine/errors.js';
import { writeDurably } from '../../engine/io/durable.js';
import { pathExists } from '../../engine/io/path-exists.js';
import { resolveUserPath } from '../../platform/config/load-config.js';
import type { SnapshotDto } from '../../snapshots/snapshot.dto.js';
import type { Wire } from '../api-client.js';
import { print, withProgressBar } from '../output.js';
import { pathOf, type SnapshotSession } from './snapshot-session.js';
import { describeNew } from './snapshot-text.js';

export async function exportSnapshot(
  session: SnapshotSession,
  name: string,
  flags: { out: string; json?: boolean },
): Promise<void> {
  const snapshot = await session.find(name);
  const download = () => session.api.send('GET', pathOf(snapshot, '/archive'));
  if (flags.out === '-') return pipeline(await download(), process.stdout);

  const out = resolveUserPath(flags.out);
  const isDirectory = (await stat(out).catch(ignoring('ENOENT')))?.isDirectory();
  const file = isDirectory ? join(out, `${basename(snapshot.filePath)}.tar`) : out;
  if (pathExists(file))
    throw new CodedError(
      'conflict',
      'FILE_EXISTS',
      `${file} exists already, and is not overwritten.`,
    );

  const archive = await download();
  const sizeBytes = Number(archive.headers['content-length']);
  const { socket } = archive;
  await withProgressBar(
    () => ({
      phase: 'exporting',
      bytesDone: Math.min(socket.bytesRead, sizeBytes),
      bytesTotal: sizeBytes,
    }),
    () => writeDurably(file, archive).finally(() => archive.destroy()),
  );
  print(
    flags,
    { id: snapshot.id, file, sizeBytes },
    () => `Wrote ${file} (${prettyBytes(sizeBytes)}).`,
  );
}

export async function importSnapshot(
  session: SnapshotSession,
  path: string,
  flags: { json?: boolean },
): Promise<void> {
  const file = resolveUserPath(path);
  if (path !== '-' && !(await stat(file).catch(ignoring('ENOENT')))?.isFile()) {
    throw new CodedError('not_found', 'FILE_NOT_FOUND', `There is no file at ${file}.`);
  }
  const boundary = randomUUID();
  async function* form() {
    yield `--${boundary}\r\nContent-Disposition: form-data; name="file"; filename="snapshot.tar"\r\n\r\n`;
    yield* (path === '-' ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>;
    yield `\r\n--${boundary}--\r\n`;
  }
  const body = { type: `multipart/form-data; boundary=${boundary}`, content: form() };
  const answer = await session.showingProgress('snapshot-import', () =>
    session.api.send('POST', '/api/snapshots/import', body),
  );
  print(flags, (await json(answer)) as Wire<SnapshotDto>, (snapshot) =>
    describeNew('Imported', snapshot),
  );
}
