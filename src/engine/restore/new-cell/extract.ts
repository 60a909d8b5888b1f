import { statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import {
  AUTH_DATABASE_FILE,
  type CellLayout,
  cellLayout,
  DATABASE_FILE,
  SECRET_ROOT_FILE,
} from '../../base/cell-layout.js';
import { allFinished } from '../../base/concurrency.js';
import { CodedError } from '../../base/errors.js';
import { publish, removeTree, scratchPath, syncPath, writeDurably } from '../../base/io/durable.js';
import { Progress, type ProgressHandle } from '../../base/progress.js';
import { type Ancestor, seedCatalogue } from '../../snapshots/catalogue/seed.js';
import {
  assertIntact,
  extractAuthDatabase,
  extractDatabase,
} from '../../snapshots/format/extract-database.js';
import { extractTree } from '../../snapshots/format/extract-tree.js';
import { openIncoming } from '../../snapshots/format/incoming.js';
import { isOwnFormat } from '../../snapshots/format/manifest.js';
import { pathNotFound, savedPaths, tidyPath } from '../../snapshots/format/select-entries.js';
import { openSnapshot } from '../../snapshots/format/stored-snapshot.js';
import {
  checkedRootAs,
  recordedRoots,
  type RepairedPaths,
  repairRootPaths,
} from '../../snapshots/inspect/root-paths.js';
import { fillTarget } from './fill-target.js';

export interface ExtractRequest {
  /** The snapshot's folder. With `paths` it may lack the stored files that hold none of them. */
  folder: string;
  /** The folder is still being downloaded into, and is used up. */
  isIncoming?: boolean;
  /** A missing or empty directory. */
  target: string;
  /** Only these files and folders, among which the databases may be named. Otherwise a whole Cell. */
  paths?: string[];
  /** For a whole Cell: the content of its `.keyfile`, which no snapshot holds. */
  keyfile?: Uint8Array;
  /** For a whole Cell: the path under which Relay will see it. */
  rootAs?: string;
}

export interface Extracted {
  files: number;
  bytes: number;
  wholeCell: boolean;
  /** Only a whole Cell has its paths repaired. */
  rootPaths?: RepairedPaths;
}

const DATABASES = [DATABASE_FILE, AUTH_DATABASE_FILE];

/** Writes a snapshot into a new directory, checked and durably. After a failure that is as it was. */
export async function extractSnapshot(
  { folder, isIncoming, target: root, paths: typed = [], keyfile, rootAs }: ExtractRequest,
  handle: ProgressHandle,
): Promise<Extracted> {
  assertRootAsFits(rootAs, typed);
  const progress = new Progress(handle);
  const snapshot = await (isIncoming ? openIncoming(folder, progress) : openSnapshot(folder));
  const target = cellLayout(root);
  const wholeCell = typed.length === 0;
  const named = typed.map(tidyPath);
  const paths = savedPaths(
    snapshot,
    named.filter((path) => !DATABASES.includes(path)),
  );
  if (named.includes(AUTH_DATABASE_FILE) && !snapshot.auth) throw pathNotFound(AUTH_DATABASE_FILE);
  const wants = (database: string) => wholeCell || named.includes(database);

  const writeFiles = async () => {
    const tree = await extractTree(snapshot, root, progress, wholeCell ? {} : { paths });
    if (snapshot.auth && wants(AUTH_DATABASE_FILE))
      await writeDatabase(
        target,
        AUTH_DATABASE_FILE,
        (path) => extractAuthDatabase(snapshot, path),
        () => undefined,
      );
    const { manifest } = snapshot;
    if (wholeCell)
      await addCellState(target, isOwnFormat(manifest) ? manifest.provenance : undefined, keyfile);
    return tree;
  };

  // The database is written and checked beside the files. It gets its name after them, since it takes
  // the place of the mark that the directory is unfinished.
  const writeMainDatabase = async (files: Promise<unknown>) => {
    if (!wants(DATABASE_FILE)) {
      await files;
      await rm(target.database);
      return undefined;
    }
    const extract = (path: string) => extractDatabase(snapshot, path);
    return writeDatabase(target, DATABASE_FILE, extract, async (path) => {
      await files;
      const change = { root, formerRoots: recordedRoots(snapshot), rootAs };
      return wholeCell ? repairRootPaths(path, change) : undefined;
    });
  };

  const [{ fileCount, sizeBytes }, rootPaths] = await fillTarget(target, async (claim) => {
    await claim([...snapshot.coveredDirs, ...snapshot.coveredFiles]);
    const files = writeFiles();
    return allFinished([files, writeMainDatabase(files)]);
  });
  if (!wholeCell) await removeTree(target.state);
  await syncPath(root);
  const databases = DATABASES.filter((name) => named.includes(name));
  const bytes = databases.reduce((sum, name) => sum + statSync(join(root, name)).size, sizeBytes);
  return { files: fileCount + databases.length, bytes, wholeCell, rootPaths };
}

/** Refuses a `rootAs` that cannot be used, before anything is fetched or written. */
export function assertRootAsFits(rootAs: string | undefined, paths: string[] = []): void {
  if (rootAs === undefined) return;
  checkedRootAs(rootAs);
  if (paths.length > 0)
    throw new CodedError(
      'invalid',
      'VALIDATION_FAILED',
      '--root-as is for a whole Cell, so it does not go with --path.',
    );
}

/** What a new Cell needs beside a snapshot's content. */
export async function addCellState(
  target: CellLayout,
  provenance: Ancestor | undefined,
  keyfile?: Uint8Array,
): Promise<void> {
  if (keyfile) await writeDurably(join(target.root, SECRET_ROOT_FILE), keyfile);
  if (provenance) await seedCatalogue(target, provenance);
}

/** Has `write` make a database under a scratch name, checks it, and publishes it once it is finished. */
export async function writeDatabase<T>(
  { root }: CellLayout,
  name: string,
  write: (path: string) => Promise<void>,
  finish: (path: string) => T | Promise<T>,
): Promise<T> {
  const scratch = scratchPath(root, 'database');
  await write(scratch);
  assertIntact(scratch, name, 'quick');
  const result = await finish(scratch);
  await publish(scratch, join(root, name));
  return result;
}
