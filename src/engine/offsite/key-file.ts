import { rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { type CellLayout, liesInCell } from '../base/cell-layout.js';
import { type CodedError, hasCode } from '../base/errors.js';
import { makeDirectory, syncPaths } from '../base/io/durable.js';

/**
 * Writes the secret of either format durably. It refuses a path in the Cell, where the key would be
 * lost or stolen with the data, and never replaces a file.
 */
export async function writeKeyFile(
  path: string,
  key: string | Uint8Array,
  cell: CellLayout,
  refusal: (failure: 'KEY_INSIDE_CELL' | 'KEY_EXISTS') => CodedError,
): Promise<void> {
  if (await liesInCell(path, cell)) throw refusal('KEY_INSIDE_CELL');
  await makeDirectory(dirname(path), 0o700);
  // The key is written in place, since a rename would replace a key that is there.
  await writeFile(path, key, { flag: 'wx', mode: 0o600 }).catch(async (error: unknown) => {
    if (hasCode(error, 'EEXIST')) throw refusal('KEY_EXISTS');
    if (hasCode(error, 'ENOSPC', 'EDQUOT')) await rm(path, { force: true });
    throw error;
  });
  await syncPaths([path, dirname(path)]);
}
