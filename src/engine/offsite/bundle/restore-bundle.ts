import { readdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { setDirectoryAttributes } from '../../archive/write-entry.js';
import { seedCatalogue } from '../../catalogue/seed-catalogue.js';
import type { CellLayout } from '../../cell-layout.js';
import { publish, syncPath, syncPaths } from '../../io/durable.js';
import { Progress, type ProgressHandle } from '../../progress.js';
import { stageBundle } from './check-bundle.js';
import type { ExtractedTree } from './extract-files.js';
import type { LocalBundle } from './open-bundle.js';
import { MEMBERS, SECRET_ROOT_FILE } from './payload-format.js';

type Staged = Awaited<ReturnType<typeof stageBundle>>;

export function stageCell(bundle: LocalBundle, handle: ProgressHandle): Promise<Staged> {
  return stageBundle(bundle, new Progress(handle));
}

/** Moves what was staged in `folder` into `target`. The database arrives last, once all else is durable. */
export async function placeCell(
  target: CellLayout,
  folder: string,
  { tree, description, learnt }: Staged,
  handle: ProgressHandle,
): Promise<void> {
  new Progress(handle).begin('swapping');
  await moveTree(tree, target.root);
  if (learnt.secretRootPresent)
    await publish(join(folder, MEMBERS.secretRoot), join(target.root, SECRET_ROOT_FILE));
  if (learnt.authIntegrity === 'ok') await publish(join(folder, MEMBERS.auth), target.authDatabase);
  if (description.provenance) await seedCatalogue(target, description.provenance);
  await publish(join(folder, MEMBERS.database), target.database);
}

async function moveTree({ root, files, directories }: ExtractedTree, target: string) {
  await syncPaths([...files, ...directories.keys()].map((path) => join(root, path)));
  for (const name of await readdir(root)) await rename(join(root, name), join(target, name));
  // Only now, since a read-only directory cannot be moved. Children come before their parents.
  for (const [path, entry] of [...directories].reverse())
    if (entry) setDirectoryAttributes(join(target, path), entry);
  await syncPath(target);
}
