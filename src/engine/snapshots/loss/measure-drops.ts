import { join } from 'node:path';
import type { Entry } from '../../base/archive/entry.js';
import type { CellLayout } from '../../base/cell-layout.js';
import {
  DOCUMENT_DIRS,
  type DocumentFile,
  documentsByPath,
  possiblePaths,
} from '../../base/document-files.js';
import { hasCode } from '../../base/errors.js';
import { sha256Hex } from '../../base/io/blocks.js';
import { pathExists } from '../../base/io/paths.js';
import { ifReadable, isCorruption } from '../../base/sqlite/database-file.js';
import { type Drop, LEAST_GONE, subjectOf, UNWATCHED_DIRS } from '../../policy/sudden-loss.js';
import { type Part, partsOnlyIn } from '../format/artifacts.js';
import { withDatabaseCopy } from '../format/extract-database.js';
import { readPartIndex } from '../format/file-index.js';
import { isCurrentFormat } from '../format/manifest.js';
import { readContent } from '../format/parts.js';
import { pieceFinder, readPiece } from '../format/pieces.js';
import { withStoredFile } from '../format/stored-file.js';
import {
  asDamage,
  databaseIdentity,
  openSnapshot,
  SNAPSHOT_UNREADABLE,
  type StoredSnapshot,
} from '../format/stored-snapshot.js';
import {
  type Census,
  censusOf,
  censusOfFile,
  censusOfLogins,
  databaseDrop,
  loginDrop,
  rowDrops,
  valueDrops,
} from './row-census.js';

/** Of the files that grew in a directory, so many are read to tell appends from rewrites. */
const MAX_GROWN_READ = 128;

const DOCUMENTS = { kind: 'documents', name: 'documents' } as const;

export interface Baseline {
  folder: string;
  /** Without a list, all subjects are compared. */
  subjects?: string[];
}

/** A snapshot with its parts of files. */
type Side = StoredSnapshot & { parts: Part[] };
type SavedFile = Entry & { part: Part };

/**
 * For each baseline, what it has and the snapshot in `folder` lacks. Undefined where either cannot
 * be read. A worker task, which reads only the indexes of the parts that the two do not share.
 */
export async function measureDrops(
  cell: CellLayout,
  folder: string,
  baselines: Baseline[],
): Promise<(Drop[] | undefined)[]> {
  const side = await openSide(folder).catch(unlessUnreadable);
  const later = side && new LaterState(cell, side);
  const results = [];
  for (const baseline of baselines)
    results.push(await later?.dropsSince(baseline).catch(unlessUnreadable));
  return results;
}

/** The applications' databases among the files of the snapshot in `folder`. */
export async function databasePaths(folder: string): Promise<string[]> {
  const { parts = [] } = (await openSide(folder)) ?? {};
  return databasesIn(folder, parts).map(({ path }) => path);
}

function databasesIn(folder: string, parts: Part[]): SavedFile[] {
  return parts
    .filter(({ database }) => database)
    .flatMap((part) => readPartIndex(folder, part).map((entry) => ({ ...entry, part })));
}

/** Damage is for the checks to report. A snapshot that is deleted meanwhile reads as damaged too. */
function unlessUnreadable(error: unknown): undefined {
  if (!isCorruption(error) && !hasCode(error, 'ENOENT', 'EACCES', 'EISDIR', SNAPSHOT_UNREADABLE))
    asDamage(error);
  return undefined;
}

async function openSide(folder: string): Promise<Side | undefined> {
  const snapshot = await openSnapshot(folder);
  const { manifest } = snapshot;
  if (!isCurrentFormat(manifest)) return undefined;
  return { ...snapshot, parts: manifest.artifacts.parts.filter(({ holds }) => holds === 'file') };
}

class LaterState {
  private readonly indexes = new Map<Part, SavedFile[]>();
  private readonly existing = new Map<string, boolean>();

  constructor(
    private readonly cell: CellLayout,
    private readonly side: Side,
  ) {}

  async dropsSince({ folder, subjects }: Baseline): Promise<Drop[] | undefined> {
    const before = await openSide(folder);
    if (!before) return undefined;
    const isWanted = (drop: Pick<Drop, 'kind' | 'name'>) =>
      subjects?.includes(subjectOf(drop)) ?? true;
    const wantsRows = subjects?.some((subject) => /^(rows|values) /.test(subject)) ?? true;

    const totals = new Map<string, number>();
    for (const { directory, entryCount } of before.parts)
      totals.set(directory, (totals.get(directory) ?? 0) + entryCount);
    const isWatched = (name: string) =>
      (totals.get(name) ?? 0) >= LEAST_GONE.files &&
      !UNWATCHED_DIRS.includes(name) &&
      isWanted({ kind: 'files', name });
    const hasDocuments = (name: string) => DOCUMENT_DIRS.includes(name) && isWanted(DOCUMENTS);
    const { departed, arrived } = this.changesSince(
      before,
      (name) => isWatched(name) || hasDocuments(name),
    );

    const drops: Drop[] = [];
    const vanished = departed.filter(
      ({ path, part }) => hasDocuments(part.directory) && !arrived.has(path),
    );
    if (vanished.length > 0) drops.push(...(await this.documentsLacking(vanished)));
    const lost = withoutMoves(departed, arrived);
    for (const [name, total] of [...totals].filter(([directory]) => isWatched(directory))) {
      const files = lost.filter(({ part }) => part.directory === name);
      drops.push({
        kind: 'files',
        name,
        total,
        gone: files.length - this.appends(before, files, arrived),
      });
    }
    const { cell, side } = this;
    if (wantsRows && databaseIdentity(before) !== databaseIdentity(side)) {
      const [earlier, later] = [await censusOf(cell, before), await censusOf(cell, side)];
      drops.push(...rowDrops(earlier, later), ...valueDrops(earlier, later));
    }
    if (before.auth && before.auth.sha256 !== side.auth?.sha256)
      drops.push(loginDrop(await censusOfLogins(cell, before), await censusOfLogins(cell, side)));
    drops.push(
      ...(await this.databaseDrops(before, (name) => isWanted({ kind: 'database', name }))),
    );
    return drops.filter((drop) => drop.gone > 0 && isWanted(drop));
  }

  /**
   * What the applications' databases have lost. One that is gone may have been moved: its heir is at
   * a path that is new, and has one of its tables.
   */
  private async databaseDrops(before: Side, isWanted: (path: string) => boolean): Promise<Drop[]> {
    const changed = databasesIn(before.folder, partsOnlyIn(before.parts, this.side.parts));
    const isWatched = ({ path, part }: SavedFile) =>
      ![...UNWATCHED_DIRS, ...DOCUMENT_DIRS].includes(part.directory) &&
      isWanted(path) &&
      this.speaksFor(path, part);
    const census = (side: Side, file: SavedFile) =>
      censusOfFile(this.cell, side, file.part.file, file);
    const drops: Drop[] = [];
    for (const file of changed.filter(isWatched)) {
      const arrived = partsOnlyIn(this.side.parts, before.parts)
        .filter(
          ({ database, directory }) => database !== undefined || directory === file.part.directory,
        )
        .flatMap((part) => this.filesIn(part));
      const same = arrived.find(({ path }) => path === file.path);
      const heirs = same
        ? [same]
        : arrived.filter(
            ({ part, path }) => part.database && !changed.some((other) => other.path === path),
          );
      if (heirs.some(({ sha256 }) => sha256 === file.sha256)) continue;
      const [earlier, later]: [Census, Census] = [await census(before, file), []];
      for (const heir of heirs) {
        const tables = await census(this.side, heir);
        const isKin = tables.some(({ name }) => earlier.some((table) => table.name === name));
        if (same ?? isKin) later.push(...tables);
      }
      drops.push(databaseDrop(file.path, earlier, later));
    }
    return drops;
  }

  /** The files whose path no longer has their content, and by path those that are new or changed. */
  private changesSince(before: Side, matters: (directory: string) => boolean) {
    const departed: SavedFile[] = [];
    const arrived = new Map<string, SavedFile>();
    const changed = partsOnlyIn(before.parts, this.side.parts).filter(({ directory }) =>
      matters(directory),
    );
    if (changed.length === 0) return { departed, arrived };

    for (const part of partsOnlyIn(this.side.parts, before.parts))
      for (const file of this.filesIn(part)) arrived.set(file.path, file);
    for (const part of changed) {
      for (const entry of readPartIndex(before.folder, part)) {
        if (arrived.get(entry.path)?.sha256 === entry.sha256) arrived.delete(entry.path);
        else if (this.speaksFor(entry.path, part)) departed.push({ ...entry, part });
      }
    }
    return { departed, arrived };
  }

  private filesIn(part: Part): SavedFile[] {
    const files =
      this.indexes.get(part) ??
      readPartIndex(this.side.folder, part).map((entry) => Object.assign(entry, { part }));
    this.indexes.set(part, files);
    return files;
  }

  /** A file that is now left out on purpose, or could not be read, has not gone. */
  private speaksFor(path: string, { directory }: Part): boolean {
    if (this.side.covers(path)) return true;
    // A snapshot need not name a directory that was not there to be saved.
    if (!this.existing.has(directory))
      this.existing.set(directory, pathExists(join(this.cell.root, directory)));
    return !this.existing.get(directory);
  }

  /** How many of `files` only had something added at their end. Of very many, a sample tells. */
  private appends(before: Side, files: SavedFile[], arrived: Map<string, SavedFile>): number {
    const grown = files.flatMap((file) => {
      const now = arrived.get(file.path);
      return now && now.size > file.size ? [{ file, now }] : [];
    });
    const stride = Math.ceil(grown.length / MAX_GROWN_READ);
    const sample = grown.filter((_, index) => index % stride === 0);
    const appended = sample.filter(({ file, now }) => this.beginsWith(now, file, before));
    return Math.round((grown.length * appended.length) / (sample.length || 1));
  }

  private beginsWith(now: SavedFile, earlier: SavedFile, before: Side): boolean {
    const { folder } = this.side;
    const startsWith = (content: Buffer | undefined, size: number, sha256?: string) =>
      content !== undefined && sha256Hex(content.subarray(0, size)) === sha256;
    if (now.log ?? earlier.log) return false;
    if (!now.pieces) {
      const content = withStoredFile(folder, now.part.file, (fd) => readContent(fd, now));
      return startsWith(content, earlier.size, earlier.sha256);
    }
    // Pieces are named by their content, so only the one in which the earlier file ended is read.
    const pieces = pieceFinder([now.part])(now).pieces;
    const old = earlier.pieces ? pieceFinder([earlier.part])(earlier).pieces : [];
    const last = old.pop();
    const piece = pieces[old.length];
    if (!piece || old.some(({ file }, index) => file !== pieces[index]?.file)) return false;
    const content = readPiece(folder, piece);
    return last
      ? startsWith(content, last.contentBytes, sha256Hex(readPiece(before.folder, last)))
      : startsWith(content, earlier.size, earlier.sha256);
  }

  /** The documents that are still listed, although their file is among those that `vanished`. */
  private async documentsLacking(vanished: SavedFile[]): Promise<Drop[]> {
    const { cell, side } = this;
    // Another program may have deleted a document and its file while the snapshot was taken, so only
    // those count that are still listed now. Mostly none is, which spares unpacking the database.
    const live = ifReadable(cell.database, documentsByPath, { readonly: true });
    if (live && !vanished.some(({ path }) => live.has(path))) return [];
    const saved = await withDatabaseCopy(
      side,
      cell,
      (path) => ifReadable(path, documentsByPath) ?? new Map<string, DocumentFile>(),
    );
    const total = new Set(saved.values()).size;
    const bereft = new Set(vanished.flatMap(({ path }) => saved.get(path) ?? []));
    if (bereft.size === 0) return [];

    const parts = side.parts.filter(({ directory }) => DOCUMENT_DIRS.includes(directory));
    const paths = new Set(parts.flatMap((part) => this.filesIn(part).map(({ path }) => path)));
    const listed = live ?? saved;
    const lacking = [...bereft].filter((document) => {
      const possible = possiblePaths(document);
      return (
        !possible.some((path) => paths.has(path)) && possible.every((path) => listed.has(path))
      );
    });
    return [{ ...DOCUMENTS, gone: lacking.length, total }];
  }
}

/** Content that has turned up under another path was moved. Each arrival accounts for one file. */
function withoutMoves(departed: SavedFile[], arrived: Map<string, SavedFile>): SavedFile[] {
  const arrivals = new Map<string | undefined, number>();
  for (const { sha256 } of arrived.values()) arrivals.set(sha256, (arrivals.get(sha256) ?? 0) + 1);
  return departed.filter(({ sha256 }) => {
    const left = arrivals.get(sha256) ?? 0;
    if (left > 0) arrivals.set(sha256, left - 1);
    return left === 0;
  });
}
