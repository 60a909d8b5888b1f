import { readdir, readFile, rmdir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import {
  AUTH_DATABASE_FILE,
  type CellLayout,
  DATABASE_FILE,
  INCLUDED_DIRS,
  SCRATCH_PREFIX,
  STATE_DIR,
} from '../../cell-layout.js';
import { serverLock } from '../../cell-locks.js';
import { hasCode, ignoring } from '../../errors.js';
import { makeDirectory, removeTree, sweepScratch, writeDurably } from '../../io/durable.js';
import { pathExists } from '../../io/path-exists.js';
import { SECRET_ROOT_FILE } from './payload-format.js';
import { recoveryBusy, recoveryError } from './recovery-errors.js';
import { RECOVERY_DIRECTORY, recoveryFolder, recoveryLock } from './workspace.js';

/**
 * Stands in for the database until the restore's last step. No program starts on a file that is no
 * database, and it shows a second attempt that what lies beside it came from the first.
 */
const PLACEHOLDER =
  'A restore into this directory did not finish. Run relay-ops recovery restore again.\n';

const RESTORED_NAMES = [...INCLUDED_DIRS, AUTH_DATABASE_FILE, SECRET_ROOT_FILE];

/** What a fresh volume holds, and what verifying a bundle leaves on a machine that has no Cell. */
const HARMLESS: Partial<Record<string, string[]>> = {
  [RECOVERY_DIRECTORY]: ['receipts'],
  [STATE_DIR]: ['locks'],
};
const VOLUME_FOLDER = 'lost+found';

/**
 * Lets `fill` make a Cell of a missing or empty directory, by replacing the placeholder last.
 * After a failure the directory is as it was. It is never renamed, since it may be a mount point.
 */
export async function fillTarget<T>(target: CellLayout, fill: () => Promise<T>): Promise<T> {
  await assertVacant(target);
  const made = missingAncestry(target.root);
  const added = [target.state, recoveryFolder(target)].filter((path) => !pathExists(path));
  await makeDirectory(target.state, 0o700);

  return alone(target, async () => {
    await assertVacant(target);
    try {
      await clearRestored(target);
      await writeDurably(target.database, PLACEHOLDER);
      return await fill();
    } catch (error) {
      await clearRestored(target);
      for (const path of [target.database, ...added]) await removeTree(path);
      for (const directory of made) await rmdir(directory).catch(ignoring('ENOTEMPTY'));
      throw error;
    }
  });
}

function alone<T>(target: CellLayout, work: () => Promise<T>): Promise<T> {
  return serverLock(target).hold('exclusive', recoveryBusy, () =>
    recoveryLock(target).hold('exclusive', recoveryBusy, work),
  );
}

async function assertVacant(target: CellLayout): Promise<void> {
  const names = await readdir(target.root).catch((error: unknown) => {
    if (hasCode(error, 'ENOENT')) return [];
    throw hasCode(error, 'ENOTDIR') ? recoveryError('TARGET_NOT_EMPTY') : error;
  });
  const ours = (await holdsPlaceholder(target)) ? [...RESTORED_NAMES, DATABASE_FILE] : [];
  for (const name of names) {
    if (name === VOLUME_FOLDER || isScratch(name) || ours.includes(name)) continue;
    const allowed = HARMLESS[name];
    const inside = allowed && (await readdir(join(target.root, name)).catch(ignoring('ENOTDIR')));
    if (!inside?.every((child) => allowed?.includes(child) === true || isScratch(child)))
      throw recoveryError('TARGET_NOT_EMPTY', `it holds ${JSON.stringify(name)}.`);
  }
}

async function holdsPlaceholder({ database }: CellLayout): Promise<boolean> {
  const stats = await stat(database).catch(ignoring('ENOENT'));
  return stats?.size === PLACEHOLDER.length && (await readFile(database, 'utf8')) === PLACEHOLDER;
}

async function clearRestored(target: CellLayout): Promise<void> {
  for (const directory of [target.root, recoveryFolder(target)]) await sweepScratch(directory);
  for (const name of RESTORED_NAMES) await removeTree(join(target.root, name));
}

const isScratch = (name: string) => name.startsWith(SCRATCH_PREFIX);

/** Those of `path` and its parents that do not exist, deepest first. */
function missingAncestry(path: string): string[] {
  return pathExists(path) ? [] : [path, ...missingAncestry(dirname(path))];
}
