import { hashFile } from '../../io/blocks.js';
import { removeTree } from '../../io/durable.js';
import { Progress, type ProgressHandle } from '../../progress.js';
import { extractFiles } from './extract-files.js';
import { type LocalBundle, openBundle } from './open-bundle.js';

export function hashBundle(file: string, handle: ProgressHandle): string {
  const progress = new Progress(handle);
  return hashFile(file, (bytes) => progress.advance(bytes)).sha256;
}

export async function verifyBundle(bundle: LocalBundle, handle: ProgressHandle) {
  return (await openBundle(bundle, false, new Progress(handle))).learnt;
}

/** Goes through all of a restore but its last step. */
export async function drillBundle(bundle: LocalBundle, handle: ProgressHandle) {
  const { learnt } = await stageBundle(bundle, new Progress(handle));
  // Here, since so many removals would hold up the server's own thread.
  await removeTree(bundle.folder);
  return learnt;
}

/** Checks a bundle, and writes all that it holds into its folder. */
export async function stageBundle(bundle: LocalBundle, progress: Progress) {
  const { description, learnt } = await openBundle(bundle, true, progress);
  const tree = await extractFiles(bundle.folder, description, progress);
  return { tree, description, learnt: { ...learnt, restoredFileCount: tree.files.size } };
}
