import { createCipheriv, createDecipheriv } from 'node:crypto';

// Bundled in place of `@noble/ciphers/chacha.js`, of which the age library uses this one function.
// OpenSSL's ChaCha20-Poly1305 gives the same bytes about eight times as fast as JavaScript's.

const TAG = { authTagLength: 16 };

export function chacha20poly1305(key: Uint8Array, nonce: Uint8Array) {
  return {
    encrypt(plain: Uint8Array): Uint8Array {
      const cipher = createCipheriv('chacha20-poly1305', key, nonce, TAG);
      return Buffer.concat([cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
    },
    /** Throws unless `encrypted` is authentic. */
    decrypt(encrypted: Uint8Array): Uint8Array {
      const decipher = createDecipheriv('chacha20-poly1305', key, nonce, TAG);
      decipher.setAuthTag(encrypted.subarray(-TAG.authTagLength));
      const plain = decipher.update(encrypted.subarray(0, -TAG.authTagLength));
      decipher.final();
      return plain;
    },
  };
}
