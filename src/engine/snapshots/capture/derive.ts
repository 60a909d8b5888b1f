import { open } from 'node:fs/promises';
import {
  contentBytesOf,
  type Entry,
  parentOf,
  topDirectoryOf,
  within,
} from '../../base/archive/entry.js';
import { DATABASE_FILE } from '../../base/cell-layout.js';
import { CodedError } from '../../base/errors.js';
import { Progress, type ProgressHandle } from '../../base/progress.js';
import { withFileImage } from '../../base/sqlite/open-image.js';
import { readPages } from '../../base/sqlite/page-image.js';
import {
  filesOfDatabase,
  filesOfPart,
  holdsPieces,
  type Part,
  type StoredDatabase,
} from '../format/artifacts.js';
import { readPartIndex } from '../format/file-index.js';
import { isCurrentFormat, manifestInvalid } from '../format/manifest.js';
import { hashPage, PAGE_HASH_BYTES } from '../format/page-hashes.js';
import { artifactDamaged, openSnapshot } from '../format/stored-snapshot.js';
import { areIntact, type Base, openBases } from './bases.js';
import { Draft, PartSet } from './draft.js';
import { EarlierFiles } from './earlier-files.js';
import { type CreatedSnapshot, finishSnapshot, type SnapshotIdentity } from './finish.js';
import { packEntries } from './pack-entries.js';
import {
  appendToLog,
  saveAuthDatabase,
  saveDatabase,
  type SavedDatabase,
} from './save-database.js';
import { Room } from './space-check.js';

export interface DeriveRequest extends SnapshotIdentity {
  /** The folder of a snapshot of the present format. */
  base: string;
  /** An empty or new folder to fill. */
  folder: string;
  /** The database, which nobody has open. */
  database: string;
  /** If given, only these pages of it are read, and all others are the base's. */
  changedPages?: number[];
  /** The logins, if they are not the base's. */
  auth?: string | null;
  /** Entries that are new or differ. The content of each file lies under `contentRoot`. */
  changed: Entry[];
  contentRoot: string;
  /** A directory stands for all under it. These go before `changed` is added. */
  removed: string[];
  /** What could not be read, if not what the base names. Earlier content there is left out. */
  unsaved?: string[];
}

/** Makes an ordinary snapshot of an earlier one and what has changed since. It needs no Cell. */
export async function deriveSnapshot(
  request: DeriveRequest,
  progress: ProgressHandle,
): Promise<CreatedSnapshot> {
  const { manifest } = await openSnapshot(request.base);
  const [base] = await openBases([request.base]);
  if (!base || !isCurrentFormat(manifest)) throw manifestInvalid('is not of the present format');
  const draft = await Draft.begin(request.folder, request.time, new Progress(progress));
  const room = await Room.at(draft.folder);
  const saved = request.changedPages
    ? await appendPages(
        draft,
        base,
        manifest.artifacts.database,
        request.database,
        request.changedPages,
      )
    : await withFileImage(request.database, (image) => saveDatabase(draft, { image, base, room }));

  const set = new PartSet(draft);
  const { unsaved = manifest.unsaved } = request;
  const isUnsaved = within(unsaved);
  const earlier = await shareUnchanged(
    base,
    { ...request, removed: [...request.removed, ...unsaved] },
    set,
  );
  const changed = request.changed
    .filter(({ path }) => !isUnsaved(path))
    .map(({ path, type, size, mode, mtimeUs, target, sameAs }) => ({
      path,
      type,
      size,
      mode,
      mtimeUs,
      target,
      sameAs,
    }));
  earlier.findMoved(request.contentRoot, changed, draft.progress);
  room.takeForFiles(request.contentRoot, changed, () => 0);
  const source = { root: request.contentRoot, isCopy: true };
  // Packing empties the list, so the types are noted first.
  const types = new Map(changed.map(({ path, type }) => [path, type]));
  draft.progress.begin('packing', contentBytesOf(changed));
  await packEntries(source, changed, draft, set, earlier);
  const missing = set.warnings.find((warning) => warning.unsaved ?? warning.vanished);
  if (missing)
    throw new CodedError('failed', 'INTERNAL_ERROR', `${missing.path} ${missing.problem}.`);

  let { auth } = manifest.artifacts;
  if (request.auth !== undefined)
    auth = request.auth === null ? null : await saveAuthDatabase(request.auth, draft.folder);
  else if (auth) await draft.share(base.folder, [auth]);

  const { rules, excluded } = manifest;
  for (const path of unsaved)
    set.warnings.push({ path, problem: 'could not be read and was skipped', unsaved: true });
  const arrived = [...types.keys(), ...request.removed].map(topDirectoryOf);
  const names = [...new Set([...manifest.coveredDirs, ...manifest.coveredFiles, ...arrived])];
  const isDirectory = (name: string) =>
    types.has(name) ? types.get(name) === 'directory' : manifest.coveredDirs.includes(name);
  const coveredDirs = names.filter(isDirectory);
  const coveredFiles = names.filter((name) => !isDirectory(name));
  const coverage = { coveredDirs, coveredFiles, rules, excluded };
  return finishSnapshot(draft, request, { saved, auth, files: { set, coverage } });
}

/** The log grows by them however long it is, which suits only a snapshot that is not kept. */
async function appendPages(
  draft: Draft,
  base: Base,
  { signature, ...stored }: StoredDatabase,
  path: string,
  pages: number[],
): Promise<SavedDatabase> {
  if (!(await areIntact(base, filesOfDatabase(stored), draft.time)))
    throw artifactDamaged(DATABASE_FILE);
  await draft.share(base.folder, filesOfDatabase(stored));
  const { pageSize, log = { pieces: [], hashes: [], deadSince: draft.time.toISOString() } } =
    stored;
  const file = await open(path);
  try {
    const { size } = await file.stat();
    const image = { fd: file.fd, pageSize, pageCount: size / pageSize };
    const [hashes, page] = [
      Buffer.alloc(image.pageCount * PAGE_HASH_BYTES),
      Buffer.alloc(pageSize),
    ];
    for (const number of pages)
      hashPage(readPages(image, number, page), hashes, (number - 1) * PAGE_HASH_BYTES);
    return {
      database: { ...stored, log: await appendToLog(draft, image, hashes, pages, log) },
      sizeBytes: size,
    };
  } finally {
    await file.close();
  }
}

/** Returns the base's large files. */
async function shareUnchanged(base: Base, { changed, removed, time }: DeriveRequest, set: PartSet) {
  const replaced = new Set(changed.map(({ path }) => path));
  const isRemoved = within(removed);
  const isNoDirectory = within(
    changed.filter(({ type }) => type !== 'directory').map(({ path }) => path),
  );
  const stays = (path: string) =>
    !replaced.has(path) && !isRemoved(path) && !isNoDirectory(parentOf(path));
  const earlier = new EarlierFiles();

  const share = async (part: Part) => {
    if (!(await areIntact(base, filesOfPart(part), time))) throw artifactDamaged(part.file);
    const saved = readPartIndex(base.folder, part);
    if (holdsPieces(part)) earlier.note(base, part, saved);
    const kept = saved.filter(({ path }) => stays(path));
    const unlinked = kept.filter(({ sameAs }) => sameAs !== undefined && !stays(sameAs));
    for (const entry of unlinked) delete entry.sameAs;
    if (kept.length === saved.length && unlinked.length === 0)
      await set.share(base.folder, part, kept);
    else if (kept.length > 0) await set.shareAmended(base.folder, part, kept);
  };
  for (const part of base.parts) await share(part);
  return earlier;
}
