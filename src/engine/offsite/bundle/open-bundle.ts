import { closeSync, createReadStream, mkdirSync, openSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gunzip } from '../../archive/gzip.js';
import { readTar } from '../../archive/tar-reader.js';
import { writeFileEntry } from '../../archive/write-entry.js';
import { BLOCK_BYTES, type Digest, writeAll } from '../../io/blocks.js';
import { sha256Of } from '../../io/hashing.js';
import type { Progress } from '../../progress.js';
import { checkPayload } from './check-payload.js';
import { DatabaseChecks } from './database-checks.js';
import type { Download } from '../destinations/destination.js';
import { type Credentials, unseal } from './envelope.js';
import { MEMBERS, SNAPSHOT_DIRECTORY } from './payload-format.js';
import type { Findings } from './receipt.js';
import { recoveryError, renaming } from './recovery-errors.js';

export interface Opening extends Credentials {
  /** An empty, private folder, which receives the bundle's members. */
  folder: string;
  /** Without this, the archive of files is only checked against its hash. */
  keepFiles?: boolean;
  progress: Progress;
}

/**
 * Authenticates a bundle, then unpacks and checks it. The plaintext rests on the disk in between,
 * so that what is parsed is exactly what was authenticated. For worker threads only.
 */
export async function openBundle(bundle: Download, opening: Opening): Promise<Findings> {
  const { folder, progress } = opening;
  const payload = join(folder, 'payload.tar.gz');
  const { header, sha256 } = await decrypt(bundle, payload, opening).catch(
    renaming({ ARCHIVE_INVALID: 'BUNDLE_TRUNCATED' }),
  );

  progress.begin('verifying', statSync(payload).size);
  const databases = new DatabaseChecks();
  const { hasAuth, hasSecretRoot } = await databases.alongside(
    unpack(payload, opening, databases)
      .catch(
        renaming({
          ARCHIVE_INVALID: 'PAYLOAD_INVALID',
          ARCHIVE_ENTRY_REFUSED: 'ARCHIVE_ENTRY_REFUSED',
        }),
      )
      .then((members) => checkPayload(folder, header, members)),
  );
  rmSync(payload);
  return {
    cellId: header.cellId,
    snapshotId: header.snapshotId,
    bundleSha256: sha256,
    dbIntegrity: 'ok',
    authIntegrity: hasAuth ? 'ok' : 'absent',
    secretRootPresent: hasSecretRoot,
  };
}

async function decrypt(bundle: Download, path: string, opening: Opening) {
  const { progress } = opening;
  progress.begin('decrypting', bundle.sizeBytes);
  const fd = openSync(path, 'wx', 0o600);
  try {
    return await unseal(bundle, opening, (plaintext) => {
      writeAll(fd, plaintext);
      progress.advance(plaintext.length);
    });
  } finally {
    closeSync(fd);
  }
}

async function unpack(
  payload: string,
  { folder, keepFiles, progress }: Opening,
  databases: DatabaseChecks,
) {
  const expected = new Set<string>(Object.values(MEMBERS));
  const members = new Map<string, Digest>();
  mkdirSync(join(folder, SNAPSHOT_DIRECTORY));

  const source = progress.count(createReadStream(payload, { highWaterMark: BLOCK_BYTES }));
  for await (const { entry, content } of readTar(gunzip(source))) {
    const { path, type, sameAs, size } = entry;
    if (path === SNAPSHOT_DIRECTORY && type === 'directory') continue;
    if (type !== 'file' || sameAs !== undefined || !expected.delete(path))
      throw recoveryError('ARCHIVE_ENTRY_REFUSED', JSON.stringify(path.slice(0, 200)));
    const keep = (pieces: AsyncIterable<Buffer>) =>
      writeFileEntry(join(folder, path), { mode: 0o600, mtimeUs: Date.now() * 1000 }, pieces);
    const sha256 = await sha256Of(content, path !== MEMBERS.files || keepFiles ? keep : undefined);
    members.set(path, { sizeBytes: size, sha256 });
    databases.start(path, join(folder, path));
  }
  return members;
}
