import { readdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { setDirectoryAttributes } from '../../archive/write-entry.js';
import type { CellLayout } from '../../cell-layout.js';
import { publish, syncPath, syncPaths } from '../../io/durable.js';
import { Progress, type ProgressHandle } from '../../progress.js';
import { type BundleSource, stageBundle } from './check-bundle.js';
import type { ExtractedTree } from './extract-files.js';
import { MEMBERS, SECRET_ROOT_FILE } from './payload-format.js';
import type { Findings } from './receipt.js';
import { fillTarget } from '../../restore/fill-target.js';
import { withPlaintextFolder } from './workspace.js';

/** Makes a new Cell from a bundle. The database arrives last, once all else is durable. */
export function restoreBundle(
  target: CellLayout,
  source: BundleSource,
  handle: ProgressHandle,
): Promise<Findings> {
  const progress = new Progress(handle);
  return fillTarget(target, () =>
    withPlaintextFolder(target, async (folder) => {
      const { tree, findings } = await stageBundle(source, folder, progress);
      progress.begin('swapping');
      await moveTree(tree, target.root);
      if (findings.secretRootPresent)
        await publish(join(folder, MEMBERS.secretRoot), join(target.root, SECRET_ROOT_FILE));
      if (findings.authIntegrity === 'ok')
        await publish(join(folder, MEMBERS.auth), target.authDatabase);
      await publish(join(folder, MEMBERS.database), target.database);
      return findings;
    }),
  );
}

async function moveTree({ root, files, directories }: ExtractedTree, target: string) {
  await syncPaths([...files, ...directories.keys()].map((path) => join(root, path)));
  for (const name of await readdir(root)) await rename(join(root, name), join(target, name));
  // Only now, since a read-only directory cannot be moved. Children come before their parents.
  for (const [path, entry] of [...directories].reverse())
    if (entry) setDirectoryAttributes(join(target, path), entry);
  await syncPath(target);
}
