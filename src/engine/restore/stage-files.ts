import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { contentBytesOf, parentOf } from '../archive/entry.js';
import { syncPaths } from '../io/durable.js';
import { linkOrCopy } from '../io/share-file.js';
import type { Progress } from '../progress.js';
import { hashLiveFile } from '../capture/live-file.js';
import { writeEntries } from '../format/write-entries.js';
import type { StoredSnapshot } from '../format/stored-snapshot.js';
import type { RestorePlan } from './plan.js';
import { stagedPath } from './staging.js';

/** Writes everything that the plan brings in into the work directories, durably. */
export async function stageFiles(
  root: string,
  snapshot: StoredSnapshot,
  plan: RestorePlan,
  progress: Progress,
): Promise<void> {
  const staged = (path: string) => join(root, stagedPath(path));
  const entries = plan.changes.map(({ entry }) => entry);
  const directories = withParents([
    ...plan.incoming.map(parentOf),
    ...[...plan.directories.keys()].filter(
      (path) => parentOf(path) !== '' && !plan.liveDirectories.has(path),
    ),
  ]);
  // Not `recursive`, under which Node reports a fault of the disk as a missing file.
  for (const directory of directories) mkdirSync(staged(directory));

  const files = entries.filter(({ type }) => type === 'file');
  progress.begin('unpacking', contentBytesOf(files));
  const wanted = plan.changes.map((change) => ({
    ...change,
    destination: staged(change.entry.path),
  }));
  await writeEntries(snapshot, wanted, progress);

  const written = new Set(entries.map(({ path }) => path));
  for (const { path, sameAs, sha256 } of files) {
    if (!sameAs || written.has(sameAs) || hashLiveFile(join(root, sameAs)) !== sha256) continue;
    rmSync(staged(path));
    await linkOrCopy(join(root, sameAs), staged(path));
  }

  await syncPaths([...files.map(({ path }) => path), ...directories].map(staged));
}

/** Each directory once, after those that it lies in. */
function withParents(directories: string[]): Set<string> {
  const all = new Set<string>();
  const add = (path: string) => {
    if (path === '' || all.has(path)) return;
    add(parentOf(path));
    all.add(path);
  };
  directories.forEach(add);
  return all;
}
