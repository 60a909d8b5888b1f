import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { Decrypter, Encrypter, generateX25519Identity, identityToRecipient } from 'age-encryption';
import { messageOf } from '../../base/errors.js';
import { vaultError } from './errors.js';

// An age file (https://c2sp.org/age) is a header, which wraps a file key for each recipient, then a
// nonce, then the payload in chunks of ChaCha20-Poly1305. The age library handles the keys and the
// header. The payload goes through node:crypto, which is about eight times as fast as the library's
// JavaScript cipher. Both compute on the calling thread, so only workers use this file.

/** The secret keys of an identity file, and their public halves. */
export interface Identity {
  secrets: string[];
  recipients: string[];
}

const CIPHER = 'chacha20-poly1305';
const CHUNK_BYTES = 64 * 1024;
const NONCE_BYTES = 16;
const TAG_BYTES = 16;
/** The last line of a header starts with this, and no other line can. */
const MAC_LINE = '\n--- ';

export async function newIdentity(): Promise<{ secret: string; recipient: string }> {
  const secret = await generateX25519Identity();
  return { secret, recipient: await identityToRecipient(secret) };
}

export async function identityOf(secrets: string[]): Promise<Identity> {
  try {
    return { secrets, recipients: await Promise.all(secrets.map(identityToRecipient)) };
  } catch {
    throw vaultError('IDENTITY_INVALID', 'its key is mistyped or cut short.');
  }
}

export function assertRecipients(recipients: string[]): void {
  encrypterFor(recipients);
}

export async function* encrypt(recipients: string[], plain: Uint8Array) {
  const { header, fileKey } = await newHeader(recipients);
  const nonce = randomBytes(NONCE_BYTES);
  const key = payloadKey(fileKey, nonce);
  yield Buffer.concat([header, nonce]);
  for (const { chunk, iv } of chunksOf(plain, CHUNK_BYTES)) {
    const cipher = createCipheriv(CIPHER, key, iv, { authTagLength: TAG_BYTES });
    yield cipher.update(chunk);
    yield Buffer.concat([cipher.final(), cipher.getAuthTag()]);
  }
}

/** Throws `VAULT_WRONG_IDENTITY`, or `VAULT_OBJECT_DAMAGED` at the first chunk that is not authentic. */
export async function* decrypt({ secrets }: Identity, encrypted: Uint8Array) {
  const decrypter = new Decrypter();
  for (const secret of secrets) decrypter.addIdentity(secret);
  try {
    const header = headerOf(encrypted);
    const payloadAt = header.length + NONCE_BYTES;
    const fileKey = await decrypter.decryptHeader(header);
    const key = payloadKey(fileKey, encrypted.subarray(header.length, payloadAt));
    const payload = encrypted.subarray(payloadAt);
    for (const { chunk, iv } of chunksOf(payload, CHUNK_BYTES + TAG_BYTES)) {
      if (chunk.length <= TAG_BYTES && payload.length !== TAG_BYTES)
        throw new Error('Only an empty file has an empty chunk.');
      const decipher = createDecipheriv(CIPHER, key, iv, { authTagLength: TAG_BYTES });
      decipher.setAuthTag(chunk.subarray(-TAG_BYTES));
      const plain = decipher.update(chunk.subarray(0, -TAG_BYTES));
      // This checks the tag, so it comes before anyone sees the text.
      decipher.final();
      yield plain;
    }
  } catch (error) {
    const isForOthers = messageOf(error).startsWith('no identity matched');
    throw isForOthers ? vaultError('WRONG_IDENTITY') : vaultError('OBJECT_DAMAGED');
  }
}

/** The library encrypts an empty file, and shows its file key to a recipient that adds no stanza. */
async function newHeader(recipients: string[]) {
  const encrypter = encrypterFor(recipients);
  let fileKey: Uint8Array | undefined;
  encrypter.addRecipient({
    wrapFileKey(key) {
      fileKey = key.slice();
      return [];
    },
  });
  const header = headerOf(await encrypter.encrypt(''));
  if (!fileKey) throw new Error('The age library made no file key.');
  return { header, fileKey };
}

function headerOf(file: Uint8Array): Uint8Array {
  const bytes = Buffer.from(file.buffer, file.byteOffset, file.length);
  const macAt = bytes.indexOf(MAC_LINE);
  const end = macAt < 0 ? -1 : bytes.indexOf('\n', macAt + 1);
  if (end < 0) throw new Error('The header has no end.');
  return new Uint8Array(bytes.subarray(0, end + 1));
}

function payloadKey(fileKey: Uint8Array, nonce: Uint8Array): Buffer {
  return Buffer.from(hkdfSync('sha256', fileKey, nonce, 'payload', 32));
}

/**
 * Yields at least one chunk. Its IV is its number in 11 bytes, and a byte that marks the last chunk,
 * so a payload that is reordered or cut short does not decrypt.
 */
function* chunksOf(bytes: Uint8Array, size: number) {
  const count = Math.max(1, Math.ceil(bytes.length / size));
  for (let index = 0; index < count; index++) {
    const iv = Buffer.alloc(12);
    iv.writeUIntBE(index, 5, 6);
    iv[11] = Number(index === count - 1);
    yield { chunk: bytes.subarray(index * size, (index + 1) * size), iv };
  }
}

function encrypterFor(recipients: string[]): Encrypter {
  const encrypter = new Encrypter();
  for (const recipient of recipients) {
    try {
      encrypter.addRecipient(recipient);
    } catch {
      // The text is not quoted, since it may be a secret key that was pasted by mistake.
      const fault = /^age-secret/i.test(recipient)
        ? 'is a secret key'
        : 'is not one, or is mistyped';
      throw vaultError('RECIPIENT_INVALID', `one of those given ${fault}.`);
    }
  }
  return encrypter;
}
