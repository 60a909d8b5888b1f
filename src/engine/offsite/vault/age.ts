import { Decrypter, Encrypter, generateX25519Identity, identityToRecipient } from 'age-encryption';
import { messageOf } from '../../errors.js';
import { vaultError } from './vault-errors.js';

// All use of the age library. It computes on the calling thread, so this is for workers only.

/** The secret keys of an identity file, and their public halves. */
export interface Identity {
  secrets: string[];
  recipients: string[];
}

const CHUNK_BYTES = 64 * 1024;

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

export async function encrypt(recipients: string[], plain: Uint8Array) {
  return chunksOf(await encrypterFor(recipients).encrypt(streamOf(plain)));
}

/** Throws `VAULT_WRONG_IDENTITY`, or `VAULT_OBJECT_DAMAGED` at the first chunk that is not authentic. */
export async function* decrypt({ secrets }: Identity, encrypted: Uint8Array) {
  const decrypter = new Decrypter();
  for (const secret of secrets) decrypter.addIdentity(secret);
  try {
    yield* chunksOf(await decrypter.decrypt(streamOf(encrypted)));
  } catch (error) {
    const isForOthers = messageOf(error).startsWith('no identity matched');
    throw isForOthers ? vaultError('WRONG_IDENTITY') : vaultError('OBJECT_DAMAGED');
  }
}

function encrypterFor(recipients: string[]): Encrypter {
  const encrypter = new Encrypter();
  for (const recipient of recipients) {
    try {
      encrypter.addRecipient(recipient);
    } catch {
      // Not quoted: it may be a secret key that was pasted by mistake.
      const fault = /^age-secret/i.test(recipient)
        ? 'is a secret key'
        : 'is not one, or is mistyped';
      throw vaultError('RECIPIENT_INVALID', `one of those given ${fault}.`);
    }
  }
  return encrypter;
}

/** Chunk by chunk, or the library would queue all of its output at once. */
function streamOf(bytes: Uint8Array): ReadableStream<Uint8Array> {
  let offset = 0;
  return new ReadableStream({
    pull(controller) {
      if (offset >= bytes.length) controller.close();
      else controller.enqueue(bytes.subarray(offset, (offset += CHUNK_BYTES)));
    },
  });
}

const chunksOf = (stream: ReadableStream<Uint8Array>): AsyncIterable<Uint8Array> => stream;
