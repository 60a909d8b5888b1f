// Decrypts a recovery bundle to a tar.gz, and prints its header. Needs only Node.
// Usage: node open-bundle.mjs BUNDLE KEY_FILE OUTPUT
import { createDecipheriv } from 'node:crypto';
import { open, readFile, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';

const [bundlePath, keyPath, outputPath] = process.argv.slice(2);
const bundle = await open(bundlePath);
const { size } = await bundle.stat();
const read = async (position, length) =>
  (await bundle.read(Buffer.alloc(length), 0, length, position)).buffer;

if (String(await read(0, 8)) !== 'RLYRCV1\n') throw new Error('This is not a recovery bundle.');
const header = await read(12, (await read(8, 4)).readUInt32BE());
const iv = Buffer.from(JSON.parse(header).iv, 'base64url');
const decipher = createDecipheriv('aes-256-gcm', await readFile(keyPath), iv);
decipher.setAAD(header).setAuthTag(await read(size - 16, 16));

const output = await open(outputPath, 'wx', 0o600);
try {
  const ciphertext = bundle.createReadStream({ start: 12 + header.length, end: size - 17 });
  await pipeline(ciphertext, decipher, output.createWriteStream());
} catch (error) {
  // The tag is checked at the end, and until then the output cannot be trusted.
  await rm(outputPath);
  throw error;
}
console.log(String(header));
