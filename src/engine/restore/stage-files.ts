import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { type Entry, parentOf } from '../archive/entry.js';
import { writeSymlinkEntry } from '../archive/write-entry.js';
import { forEachLimited } from '../concurrency.js';
import { syncPaths } from '../io/durable.js';
import { linkOrCopy } from '../io/share-file.js';
import type { Progress } from '../progress.js';
import { hashLiveFile } from '../capture/live-file.js';
import { inLane, LANE_CAPACITY } from '../workers/lanes.js';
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

  // Relay's archives hold a hard-linked file once; ours hold it under each of its names.
  const files = plan.changes.filter(
    ({ entry }) => entry.type === 'file' && (snapshot.index ?? !entry.sameAs),
  );
  const byPart = new Map<string, Entry[]>(files.map(({ part }) => [part, []]));
  for (const { part, entry } of files) byPart.get(part)?.push(entry);

  progress.begin(
    'unpacking',
    files.reduce((sum, { entry }) => sum + entry.size, 0),
  );
  await forEachLimited(byPart, LANE_CAPACITY, ([part, wanted]) =>
    inLane(
      'unpackPart',
      join(snapshot.folder, part),
      wanted.map((entry) => ({ entry, destination: staged(entry.path) })),
      progress.handle,
    ),
  );

  const written = new Set(entries.map(({ path }) => path));
  for (const { path, sameAs, sha256 } of entries) {
    if (!sameAs) continue;
    const original = written.has(sameAs) ? staged(sameAs) : join(root, sameAs);
    // The names can differ in content if the file changed while the snapshot was taken.
    if (hashLiveFile(original) !== sha256) continue;
    rmSync(staged(path), { force: true });
    await linkOrCopy(original, staged(path));
  }
  for (const entry of entries)
    if (entry.type === 'symlink') writeSymlinkEntry(staged(entry.path), entry);

  await syncPaths([...files.map(({ entry }) => entry.path), ...directories].map(staged));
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
