import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { Entry } from '../archive/entry.js';
import { forEachLimited } from '../concurrency.js';
import { hashFile } from '../io/blocks.js';
import { unless } from '../errors.js';
import { fileIdentity, linkOrCopy } from '../io/share-file.js';
import type { Base } from './bases.js';
import { type IndexedPart, readIndex } from '../format/file-index.js';
import { inLane, LANE_CAPACITY } from '../workers/lanes.js';
import { isUntouched } from './live-file.js';
import type { Part } from '../format/manifest.js';
import { partsToFold } from './part-plan.js';
import type { PartSet } from './part-set.js';

export interface ReuseContext {
  root: string;
  /** The scanned entries that no part holds yet. Reused ones are taken out. */
  pending: Map<string, Entry>;
  parts: PartSet;
  /** If given, every part is hashed before it is shared, except those with these identities. */
  onlyTrusted?: ReadonlySet<string>;
}

/** Links each part of `base` that is sound and whose entries are all unchanged. */
export async function reuseParts(base: Base, context: ReuseContext): Promise<void> {
  const { index, parts } = base.manifest.artifacts;
  if (
    unless(['ENOENT', 'EIO'], () => hashFile(join(base.folder, index.file)))?.sha256 !==
    index.sha256
  )
    return;

  const folded = partsToFold(parts);
  const candidates = new Map(
    parts.filter(({ file }) => !folded.has(file)).map((part) => [part.file, part]),
  );
  await forEachLimited(readIndex(base), LANE_CAPACITY, async (indexed) => {
    const part = candidates.get(indexed.file);
    const entries = part && (await unchangedEntries(indexed.entries, context));
    if (!entries || !(await isSound(base, part, indexed, context))) return;

    await context.parts.add(part, async (path) => ({
      ...part,
      entries,
      shared: await linkOrCopy(join(base.folder, part.file), path),
    }));
    for (const { path } of entries) context.pending.delete(path);
  });
}

/**
 * The saved entries with today's signatures, or undefined if one has changed. A file that differs
 * only in its signature, as after a restore or a move, is read: hashing is far cheaper than packing.
 */
async function unchangedEntries(
  saved: Entry[],
  { root, pending }: ReuseContext,
): Promise<Entry[] | undefined> {
  const current: Entry[] = [];
  const doubtful: Entry[] = [];
  for (const entry of saved) {
    const live = pending.get(entry.path);
    if (!live || !sameAttributes(entry, live)) return undefined;
    if (entry.type === 'file' && !isUntouched(entry, live)) doubtful.push(entry);
    current.push({ ...live, sha256: entry.sha256 });
  }
  if (current.length === 0) return undefined;
  if (doubtful.length === 0) return current;
  const hashes = await inLane(
    'hashLiveFiles',
    root,
    doubtful.map(({ path }) => path),
  );
  return doubtful.every(({ sha256 }, position) => sha256 === hashes[position])
    ? current
    : undefined;
}

function sameAttributes(a: Entry, b: Entry): boolean {
  return (
    a.type === b.type &&
    a.size === b.size &&
    a.mode === b.mode &&
    a.mtimeUs === b.mtimeUs &&
    a.target === b.target
  );
}

async function isSound(
  base: Base,
  part: Part,
  { mtimeMs }: IndexedPart,
  { onlyTrusted }: ReuseContext,
): Promise<boolean> {
  const path = join(base.folder, part.file);
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.size !== part.sizeBytes) return false;
  const trusted = onlyTrusted
    ? onlyTrusted.has(fileIdentity(stats))
    : !base.suspect && stats.mtimeMs === mtimeMs;
  return trusted || (await inLane('hashArtifact', path))?.sha256 === part.sha256;
}
