import { type Entry, topDirectoryOf } from '../../base/archive/entry.js';
import { looksCompressible } from '../../base/archive/gzip.js';
import { LARGE_FILE_BYTES, PART_BYTES, PartWriter } from '../../base/archive/part-writer.js';
import { asBuffer, readAt, sha256Hex } from '../../base/io/blocks.js';
import { MAX_READS } from '../../base/io/steady-read.js';
import { Progress, type ProgressHandle } from '../../base/progress.js';
import type { ArchiveParts, Part, PartKind, Piece } from '../format/artifacts.js';
import { describePart } from '../format/parts.js';
import { isGzipped, storePiece } from '../format/pieces.js';
import { storeFile } from '../format/stored-file.js';
import { neverStill, OpenFile, type Source, type Warning } from './live-file.js';

const PART_ENTRIES = 1000;
/** How much content one step may be given to hash. */
export const LARGE_PART_BYTES = 8 * PART_BYTES;

/** How many small archives of one kind are linked before they are packed together. */
const SMALL_ARCHIVES_KEPT = 12;
/** The same for the small parts that borrow from one archive. */
const SMALL_BORROWERS_KEPT = 3;

export interface PlannedPart extends PartKind {
  entries: Entry[];
  contentBytes: number;
}

/** Directories change with every new file, so they stay apart from content. */
const keyOf = ({ directory, holds }: PartKind) => `${directory}/${holds}`;

export const isLarge = ({ size }: Entry): boolean => size >= LARGE_FILE_BYTES;

/** Groups entries into parts, in the order given. A file larger than a part gets one to itself. */
export function planParts(entries: Entry[], partBytes = PART_BYTES): PlannedPart[] {
  const parts: PlannedPart[] = [];
  const open = new Map<string, PlannedPart>();
  for (const entry of entries) {
    const kind = { directory: topDirectoryOf(entry.path), holds: entry.type };
    let part = open.get(keyOf(kind));
    if (
      !part ||
      part.entries.length >= PART_ENTRIES ||
      part.contentBytes + entry.size > partBytes
    ) {
      part = { ...kind, entries: [], contentBytes: 0 };
      parts.push(part);
      if (entry.size < partBytes) open.set(keyOf(kind), part);
    }
    part.entries.push(entry);
    part.contentBytes += entry.size;
  }
  return parts;
}

const isSmall = ({ contentBytes, entryCount }: Part) =>
  contentBytes < PART_BYTES / 8 && entryCount < PART_ENTRIES / 4;

/** The small archives that have piled up and should be packed anew, so that their number stays level. */
export function archivesToFold(archives: ArchiveParts[]): Set<ArchiveParts> {
  // A database would only get a part to itself again.
  const small = archives.filter((parts) => !parts[0].database && parts.every(isSmall));
  return piledUp(small, ([part]) => keyOf(part), SMALL_ARCHIVES_KEPT);
}

/** The same among the parts of one archive. Their entries borrow anew, in one part. */
export function borrowersToFold(parts: ArchiveParts): Set<Part> {
  const small = parts.filter((part) => part.borrowed && isSmall(part));
  return piledUp(small, keyOf, SMALL_BORROWERS_KEPT);
}

function piledUp<T>(items: T[], kindOf: (item: T) => string, limit: number): Set<T> {
  const piles = new Map<string, T[]>();
  for (const item of items)
    if (!piles.get(kindOf(item))?.push(item)) piles.set(kindOf(item), [item]);
  return new Set([...piles.values()].filter(({ length }) => length > limit).flat());
}

export interface PackedPart {
  /** There is no part if no entry could be read. */
  part?: Part;
  /** The entries that are further names of a file. */
  hardLinks: Entry[];
  /** These entries no longer fit, because files have grown since the scan. */
  leftOver: Entry[];
  /** The SQLite files, which are not packed as they are. */
  databases: Entry[];
  warnings: Warning[];
}

/** Writes the planned entries into a new part in `folder`, not yet flushed. */
export function packPart(
  source: Source,
  planned: PlannedPart,
  folder: string,
  handle: ProgressHandle,
): PackedPart {
  const progress = new Progress(handle);
  const writer = new PartWriter();
  const entries: Entry[] = [];
  const result: PackedPart = { hardLinks: [], leftOver: [], databases: [], warnings: [] };

  const read = (scanned: Entry, readsLeft = MAX_READS): Entry | undefined => {
    if (readsLeft === 0) return void result.warnings.push(neverStill(scanned.path));
    const file = OpenFile.open(source, scanned);
    if (!(file instanceof OpenFile)) return void result.warnings.push(file);
    const { entry, fd } = file;
    try {
      if (file.isDatabase) return void result.databases.push(entry);
      if (isLarge(entry)) return void result.leftOver.push(entry);
      // The header is made afterwards, so a file that shrinks meanwhile needs no filling up.
      const content = readAt(fd, writer.content.subarray(0, entry.size), 0);
      entry.size = content.length;
      entry.sha256 = sha256Hex(content);
      if (!file.heldStill({ sizeBytes: entry.size, sha256: entry.sha256 }))
        return read(scanned, readsLeft - 1);
      result.warnings.push(...file.changeWarnings());
      return entry;
    } finally {
      file.close();
    }
  };

  for (const scanned of planned.entries) {
    if (writer.isFull) {
      result.leftOver.push(scanned);
      continue;
    }
    const entry = scanned.type === 'file' ? read(scanned) : scanned;
    if (!entry) continue;
    writer.add(entry);
    entries.push(entry);
    if (entry.sameAs !== undefined) result.hardLinks.push(entry);
    progress.advance(entry.size);
  }
  if (entries.length > 0) {
    const archive = storeFile(folder, writer.end(), 'tar.gz', planned.directory);
    result.part = describePart(folder, planned, archive, entries);
  }
  return result;
}

/** A file that grows adds a piece each time. Past this many, its last stretch is stored as one. */
const MAX_PIECES = 24;

/**
 * Stores one stretch of a large file. It keeps those of the stretch's `earlier` pieces that it still
 * begins with, and makes one new piece of the rest.
 */
export function cutStretch(
  folder: string,
  stretch: Uint8Array,
  earlier: Piece[],
): { kept: Piece[]; added?: Piece } {
  let rest = asBuffer(stretch);
  const kept: Piece[] = [];
  for (const piece of earlier) {
    const start = rest.subarray(0, piece.contentBytes);
    if (sha256Hex(start) !== (piece.contentSha256 ?? piece.sha256)) break;
    kept.push(piece);
    rest = rest.subarray(start.length);
  }
  if (rest.length === 0) return { kept };
  if (kept.length >= MAX_PIECES) return cutStretch(folder, stretch, []);
  const added = storePiece(folder, rest, looksCompressible(rest));
  if (isGzipped(added)) added.contentSha256 = sha256Hex(rest);
  return { kept, added };
}
