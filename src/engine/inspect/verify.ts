import { statSync } from 'node:fs';
import { join } from 'node:path';
import { archiveInvalid } from '../archive/byte-reader.js';
import type { Entry } from '../archive/entry.js';
import { TreeCheck } from '../archive/tree-check.js';
import type { CellLayout } from '../cell-layout.js';
import { forEachLimited } from '../concurrency.js';
import type { CodedError } from '../errors.js';
import { fileIdentity } from '../io/share-file.js';
import { Progress, type ProgressHandle } from '../progress.js';
import { assertDatabasesSound } from '../format/extract-database.js';
import { listArchive, readIndex } from '../format/file-index.js';
import { inLane, LANE_CAPACITY } from '../workers/lanes.js';
import { totalBytes } from '../format/manifest.js';
import {
  artifactDamaged,
  artifactMissing,
  asDamage,
  openSnapshot,
  storedFiles,
  type StoredSnapshot,
} from '../format/stored-snapshot.js';

/** Plain data, so that it can leave the worker. */
export interface Problem {
  code: string;
  message: string;
  /** Of the damaged file, which other snapshots may share. */
  identity?: string;
}

export interface Verdict {
  problems: Problem[];
  /** The identities of the files that were read and found sound. */
  verifiedFiles: string[];
}

export interface VerifyOptions {
  /** Identities of files that were verified lately, and need not be read again. */
  skip?: string[];
  /** Also compare every part's content with the index. For snapshots that were made elsewhere. */
  deep?: boolean;
}

const toProblem = ({ code, message }: CodedError, identity?: string): Problem => ({
  code,
  message,
  identity,
});

/** Checks the manifest, every hash, and the databases' integrity. */
export async function verifySnapshot(
  cell: CellLayout,
  folder: string,
  options: VerifyOptions,
  progress: ProgressHandle,
): Promise<Verdict> {
  let verdict: Verdict = { problems: [], verifiedFiles: [] };
  try {
    const snapshot = await openSnapshot(folder);
    verdict = await verifyHashes(snapshot, new Progress(progress), new Set(options.skip));
    if (verdict.problems.length > 0) return verdict;
    await assertDatabasesSound(snapshot, cell.state);
    await verifyEntries(snapshot, options.deep ? new Progress(progress) : undefined);
  } catch (error) {
    verdict.problems.push(toProblem(asDamage(error)));
  }
  return verdict;
}

export async function verifyHashes(
  snapshot: StoredSnapshot,
  progress: Progress,
  skip = new Set<string>(),
): Promise<Verdict> {
  const verdict: Verdict = { problems: [], verifiedFiles: [] };
  const files = storedFiles(snapshot);
  progress.begin('verifying', totalBytes(files));
  await forEachLimited(files, LANE_CAPACITY, async ({ file, sha256, sizeBytes }) => {
    const path = join(snapshot.folder, file);
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) {
      verdict.problems.push(toProblem(artifactMissing(file)));
      return;
    }
    const identity = fileIdentity(stats);
    if (!sha256 || skip.has(identity)) return;
    const sound =
      stats.size === sizeBytes &&
      (await inLane('hashArtifact', path, progress.handle))?.sha256 === sha256;
    if (sound) verdict.verifiedFiles.push(identity);
    else verdict.problems.push(toProblem(artifactDamaged(file), identity));
  });
  return verdict;
}

/**
 * Checks that the entries form a tree that is safe to restore.
 * @param deep If given, each part is also read and compared with the index.
 */
export async function verifyEntries(snapshot: StoredSnapshot, deep?: Progress): Promise<void> {
  const tree = new TreeCheck(snapshot.coveredDirs);
  deep?.begin('verifying', snapshot.manifest.filesSizeBytes);
  for await (const { file, entries } of readIndex(snapshot)) {
    for (const entry of entries) tree.add(entry);
    if (deep && snapshot.index) await assertPartHolds(join(snapshot.folder, file), entries, deep);
  }
}

async function assertPartHolds(part: string, indexed: Entry[], progress: Progress): Promise<void> {
  const mismatch = () => archiveInvalid('a part does not hold what the index lists');
  let allowance = indexed.reduce((sum, { size }) => sum + size, 0);
  const found = await listArchive(part, (count) => {
    progress.advance(count);
    if ((allowance -= count) < 0) throw mismatch();
  });
  const summarize = (entries: Entry[]) =>
    JSON.stringify(
      entries.map(({ path, type, size, mode, sha256, target }) => [
        path,
        type,
        size,
        mode,
        sha256,
        target,
      ]),
    );
  if (summarize(found) !== summarize(indexed)) throw mismatch();
}
