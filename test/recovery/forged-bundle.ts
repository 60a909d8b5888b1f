import { createCipheriv, randomBytes, randomUUID } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import Database from 'better-sqlite3';
import { Header } from 'tar';
import { sha256 } from './support.js';

// Builds bundles from the documented format alone, so that any layer can be made wrong.

type Members = Record<string, Buffer | string | { type; linkpath? } | undefined>;

export function tarGz(members: Members): Buffer {
  const blocks = Object.entries(members).flatMap(([path, member]) => {
    if (member === undefined) return [];
    const isFile = typeof member === 'string' || Buffer.isBuffer(member);
    const content = Buffer.from(isFile ? member : '');
    const header = Buffer.alloc(512);
    new Header({
      path,
      mode: 0o644,
      size: content.length,
      type: 'File',
      ...(!isFile && member),
    }).encode(header);
    return [header, content, Buffer.alloc(-content.length & 511)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

function smallDatabase(): Buffer {
  const db = new Database();
  const image = db.exec('CREATE TABLE notes (text)').serialize();
  db.close();
  return image;
}

export interface Forgery {
  header?: object;
  description?: object;
  manifest?: object;
  database?: Buffer;
  auth?: Buffer;
  files?: Buffer;
  /** Laid over the members after the manifest has been made. */
  members?: Members;
  plaintext?: Buffer;
}

export function forgeBundle(key: Buffer, forgery: Forgery = {}): Buffer {
  const { database = smallDatabase(), files = tarGz({ 'uploads/a.txt': 'a' }), auth } = forgery;
  const identity = { cellId: 'local', snapshotId: randomUUID() };
  const versions = { relayVersion: '0.46.3', schemaContractVersion: 1 };
  const createdAt = new Date().toISOString();
  const artifact = (file, content) => ({
    file,
    sizeBytes: content.length,
    sha256: sha256(content),
    required: true,
  });
  const plaintext = tarGz({
    'payload.json': JSON.stringify({
      format: 'relay-recovery-payload-v1',
      snapshotManifestVersion: 2,
      ...identity,
      secretRoot: { present: false, sha256: null },
      ...forgery.description,
    }),
    'snapshot/files.tar.gz': files,
    'snapshot/manifest.json': JSON.stringify({
      version: 2,
      timestamp: createdAt,
      label: 'forged',
      type: 'manual',
      cellId: identity.cellId,
      ...versions,
      includedDirs: [],
      excludedDirs: [],
      dirStats: {},
      artifacts: {
        database: artifact('snapshot.db', database),
        files: artifact('files.tar.gz', files),
        auth: auth ? artifact('auth.db', auth) : null,
      },
      dbSizeBytes: 0,
      filesSizeBytes: 0,
      totalSizeBytes: 0,
      ...forgery.manifest,
    }),
    'snapshot/snapshot.db': database,
    'snapshot/auth.db': auth,
    ...forgery.members,
  });

  const iv = randomBytes(12);
  const header = Buffer.from(
    JSON.stringify({
      format: 'relay-recovery-v1',
      algorithm: 'aes-256-gcm',
      ...identity,
      ...versions,
      createdAt,
      iv: iv.toString('base64url'),
      ...forgery.header,
    }),
  );
  const length = Buffer.alloc(4);
  length.writeUInt32BE(header.length);
  const cipher = createCipheriv('aes-256-gcm', key, iv).setAAD(header);
  const ciphertext = [cipher.update(forgery.plaintext ?? plaintext), cipher.final()];
  return Buffer.concat([
    Buffer.from('RLYRCV1\n'),
    length,
    header,
    ...ciphertext,
    cipher.getAuthTag(),
  ]);
}
