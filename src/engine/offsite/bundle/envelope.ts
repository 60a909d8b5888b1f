import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';
import { z } from 'zod';
import { ByteReader } from '../../archive/byte-reader.js';
import { isValidCellId } from '../../cell-layout.js';
import { BLOCK_BYTES } from '../../io/blocks.js';
import { parseJson } from '../../io/json-file.js';
import { RELAY_VERSION, SCHEMA_CONTRACT_VERSION } from '../../package-info.js';
import { type BundleIdentity, isSameCell } from './bundle-name.js';
import type { Download } from '../destinations/destination.js';
import { recoveryError } from './recovery-errors.js';

// The outside of a bundle: magic, header length, header, ciphertext, tag. See docs/recovery.md.

const MAGIC = Buffer.from('RLYRCV1\n');
const [FORMAT, ALGORITHM] = ['relay-recovery-v1', 'aes-256-gcm'] as const;
const [LENGTH_BYTES, MAX_HEADER_BYTES, IV_BYTES, TAG_BYTES] = [4, 16_384, 12, 16];

/** GCM counts blocks in 32 bits, and spends two of them on itself. */
export const MAX_PLAINTEXT_BYTES = (2 ** 32 - 2) * 16;

const headerSchema = z.object({
  format: z.literal(FORMAT),
  algorithm: z.literal(ALGORITHM),
  cellId: z.string().refine(isValidCellId),
  relayVersion: z.string().regex(/^\d+\.\d+\.\d+[\w.+-]*$/),
  schemaContractVersion: z.int().positive(),
  snapshotId: z.guid(),
  createdAt: z.iso.datetime(),
  iv: z.base64url().length((IV_BYTES * 4) / 3),
});
type Header = z.infer<typeof headerSchema>;

export async function* seal(
  { cellId, snapshotId, createdAt }: BundleIdentity,
  key: Uint8Array,
  plaintext: AsyncIterable<Buffer>,
): AsyncGenerator<Buffer> {
  const iv = randomBytes(IV_BYTES);
  const header = Buffer.from(
    JSON.stringify({
      format: FORMAT,
      algorithm: ALGORITHM,
      cellId,
      relayVersion: RELAY_VERSION,
      schemaContractVersion: SCHEMA_CONTRACT_VERSION,
      snapshotId,
      createdAt,
      iv: iv.toString('base64url'),
    } satisfies Header),
  );
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32BE(header.length);
  yield Buffer.concat([MAGIC, length, header]);

  const cipher = createCipheriv(ALGORITHM, key, iv).setAAD(header);
  for await (const piece of plaintext) yield cipher.update(piece);
  yield Buffer.concat([cipher.final(), cipher.getAuthTag()]);
}

export interface Credentials {
  key: Uint8Array;
  /** The Cell that the bundle must belong to; any, if left out. */
  cellId?: string;
}

/** Decrypts a bundle into `keep`. What that was given must not be looked at unless this resolves. */
export async function unseal(
  { sizeBytes, content }: Download,
  { key, cellId }: Credentials,
  keep: (plaintext: Buffer) => void,
): Promise<{ header: Header; sha256: string }> {
  const hash = createHash('sha256');
  const bytes = new ByteReader(content);
  let unread = sizeBytes;
  const take = async (count: number, read = (limit: number) => bytes.exactly(limit)) => {
    if (count > unread) throw recoveryError('BUNDLE_TRUNCATED');
    const piece = await read(count);
    unread -= piece.length;
    hash.update(piece);
    return piece;
  };
  try {
    if (!MAGIC.equals(await take(MAGIC.length))) throw recoveryError('FORMAT_UNSUPPORTED');
    const headerLength = (await take(LENGTH_BYTES)).readUInt32BE();
    if (headerLength > MAX_HEADER_BYTES) throw recoveryError('HEADER_INVALID');
    const headerBytes = await take(headerLength);
    const header = parseHeader(headerBytes, cellId);
    if (unread > MAX_PLAINTEXT_BYTES + TAG_BYTES) throw recoveryError('BUNDLE_TOO_LARGE');

    const iv = Buffer.from(header.iv, 'base64url');
    const decipher = createDecipheriv(ALGORITHM, key, iv).setAAD(headerBytes);
    while (unread > TAG_BYTES) {
      const wanted = Math.min(unread - TAG_BYTES, BLOCK_BYTES);
      keep(decipher.update(await take(wanted, (limit) => bytes.some(limit))));
    }
    decipher.setAuthTag(await take(TAG_BYTES));
    try {
      decipher.final();
    } catch {
      throw recoveryError('AUTHENTICATION_FAILED');
    }
    return { header, sha256: hash.digest('hex') };
  } finally {
    await bytes.close();
  }
}

function parseHeader(bytes: Buffer, expectedCellId?: string): Header {
  const header = headerSchema.safeParse(parseJson(bytes.toString())).data;
  if (!header) throw recoveryError('HEADER_INVALID');
  const { cellId, relayVersion, schemaContractVersion } = header;
  if (expectedCellId !== undefined && !isSameCell(cellId, expectedCellId))
    throw recoveryError('CELL_MISMATCH', `it is of "${cellId}", not of "${expectedCellId}".`);
  if (
    parseInt(relayVersion, 10) > parseInt(RELAY_VERSION, 10) ||
    schemaContractVersion > SCHEMA_CONTRACT_VERSION
  ) {
    throw recoveryError(
      'RELAY_VERSION_UNSUPPORTED',
      `it is of Relay ${relayVersion} with schema contract ${schemaContractVersion}, and this release reads ${RELAY_VERSION} with contract ${SCHEMA_CONTRACT_VERSION}.`,
    );
  }
  return header;
}
