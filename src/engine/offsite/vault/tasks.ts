import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { hasCode, unless } from '../../base/errors.js';
import {
  asBuffer,
  copyToShared,
  hashFile,
  readAt,
  sha256Hex,
  withFile,
  writeAll,
} from '../../base/io/blocks.js';
import { artifactDamaged, artifactMissing } from '../../snapshots/format/stored-file.js';
import { decrypt, encrypt, type Identity } from './age.js';
import { OVERHEAD_BYTES, type Piece } from './description.js';
import type { LocalPiece } from './snapshot-files.js';

// What the vaults run in a worker. Bulk data crosses in shared memory, and is never cloned.
// Every thread comes to load this module, so it imports nothing that reads a manifest.

export { assertRecipients, identityOf, newIdentity } from './age.js';

/**
 * Leaves the encrypted piece at the start of `memory`. The text lies ahead of it, and is never overtaken.
 * Only S3 asks for the MD5, which costs as much as all the rest.
 */
export async function encryptPiece(
  piece: LocalPiece,
  recipients: string[],
  memory: SharedArrayBuffer,
  { withMd5 }: { withMd5: boolean },
) {
  const bytes = Buffer.from(memory);
  const plain = readPiece(piece, bytes.subarray(OVERHEAD_BYTES));
  const [sha256, md5] = [createHash('sha256'), withMd5 ? createHash('md5') : undefined];
  let sizeBytes = 0;
  for await (const chunk of encrypt(recipients, plain)) {
    sizeBytes = copyToShared(chunk, bytes, sizeBytes);
    sha256.update(chunk);
    md5?.update(chunk);
  }
  return { sizeBytes, sha256: sha256.digest('hex'), md5: md5?.digest('base64') };
}

/** Writes a piece to its place in `path`. It writes nothing and returns false if `encrypted` is not that piece. */
export async function decryptPiece(
  encrypted: Uint8Array,
  identity: Identity,
  piece: Piece,
  path: string,
): Promise<boolean> {
  // It decrypts in place, since the text is shorter than what it is decrypted from.
  const [bytes, digest] = [asBuffer(encrypted), createHash('sha256')];
  let length = 0;
  try {
    for await (const chunk of decrypt(identity, encrypted)) {
      length = copyToShared(chunk, bytes, length);
      digest.update(chunk);
    }
  } catch (error) {
    if (hasCode(error, 'VAULT_WRONG_IDENTITY', 'VAULT_OBJECT_DAMAGED')) return false;
    throw error;
  }
  if (length !== piece.sizeBytes || digest.digest('hex') !== piece.sha256) return false;
  withFile(path, constants.O_WRONLY | constants.O_CREAT, (fd) =>
    writeAll(fd, bytes.subarray(0, length), piece.offset),
  );
  return true;
}

export function hashBytes(bytes: Uint8Array): string {
  return sha256Hex(bytes);
}

export function encryptBytes(recipients: string[], plain: Uint8Array): Promise<Uint8Array> {
  return buffer(encrypt(recipients, plain));
}

export function decryptBytes(identity: Identity, encrypted: Uint8Array): Promise<Uint8Array> {
  return buffer(decrypt(identity, encrypted));
}

/** Returns undefined if the file is gone, or the disk cannot read it any more. */
export function hashLocalFile(path: string): string | undefined {
  return unless(['ENOENT', 'EIO'], () => hashFile(path).sha256);
}

/** The piece is checked, since a damaged piece would spoil every later point that shares its object. */
function readPiece({ path, file, offset, sizeBytes, sha256 }: LocalPiece, into: Buffer) {
  const read = (fd: number) => readAt(fd, into.subarray(0, sizeBytes), offset);
  const bytes = unless(['ENOENT'], () => withFile(path, 'r', read));
  if (!bytes) throw artifactMissing(file);
  if (sha256Hex(bytes) !== sha256) throw artifactDamaged(file);
  return bytes;
}
