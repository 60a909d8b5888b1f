import { createReadStream, existsSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type { CellLayout } from '../../base/cell-layout.js';
import { codeOf, hasCode } from '../../base/errors.js';
import { WorkerPool } from '../../base/workers/worker-pool.js';
import { writeKeyFile } from '../key-file.js';
import type { Identity } from './age.js';
import { vaultError } from './errors.js';
import { vaultTasks, type VaultTasks } from './session.js';

const MAX_FILE_BYTES = 64 * 1024;

/** Writes a new identity as `age-keygen` does, and returns its recipient. */
export async function createVaultKey(
  { cell, workers }: { cell: CellLayout; workers: WorkerPool },
  file: string,
) {
  const { secret, recipient } = await vaultTasks(workers)('newIdentity');
  const text = `# created: ${new Date().toISOString()}\n# public key: ${recipient}\n${secret}\n`;
  await writeKeyFile(file, text, cell, vaultError);
  return { file, recipient };
}

const held = new Map<string, string>();

/** Lets a process that may not read the file at `path` use what root has read from it. */
export function holdIdentityText(path: string, text: string): void {
  held.set(path, text);
}

export const hasIdentityFile = (path: string) => held.has(path) || existsSync(path);

/** `path` may be a pipe, so that the key never has to lie on this machine's disk. */
export async function readIdentityText(path: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: MAX_FILE_BYTES })).catch(
    (error: unknown) => {
      const cause = hasCode(error, 'ENOENT')
        ? 'it does not exist'
        : `reading it gave ${codeOf(error) ?? 'an error'}`;
      throw vaultError('IDENTITY_INVALID', `${cause}.`);
    },
  );
  // A key is ASCII, so without the NULs this also reads what PowerShell saved as UTF-16.
  return bytes.toString('latin1').replaceAll('\0', '');
}

export async function readIdentityFile(run: VaultTasks, path: string): Promise<Identity> {
  const whole = held.get(path) ?? (await readIdentityText(path));
  const text = whole.replace(/#.*/g, '').toUpperCase();
  const secrets = text.match(/AGE-SECRET-KEY-[\w-]+/g);
  if (secrets) return run('identityOf', secrets);
  throw vaultError('IDENTITY_INVALID', whatItHolds(text));
}

function whatItHolds(text: string): string {
  if (/AGE-ENCRYPTION\.ORG|BEGIN AGE ENCRYPTED/.test(text))
    return 'it is itself encrypted. Pass it as --identity <(age --decrypt FILE).';
  if (/AGE-PLUGIN-|PRIVATE KEY-----/.test(text))
    return 'it holds a hardware or SSH key, which relay-ops cannot use. Give the identity of another recipient, which begins with AGE-SECRET-KEY.';
  if (/\bAGE1/.test(text)) return 'it holds a recipient, which is the public half of a key.';
  return 'it has no line that begins with AGE-SECRET-KEY.';
}
