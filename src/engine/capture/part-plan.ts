import { type Entry, type EntryType, topDirectoryOf } from '../archive/entry.js';
import type { Part } from '../format/manifest.js';

const PART_BYTES = 8 * 1024 * 1024;
const PART_ENTRIES = 1000;

/** How many small parts of one kind are linked before they are packed together. */
const SMALL_PARTS_KEPT = 4;

/** What a part may hold. Directories change with every new file, so they stay apart from content. */
export interface PartKind {
  directory: string;
  holds: EntryType;
}

export interface PlannedPart extends PartKind {
  entries: Entry[];
  contentBytes: number;
}

const keyOf = ({ directory, holds }: PartKind) => `${directory}/${holds}`;

/** Groups entries into parts, in the order given. A file larger than a part gets one to itself. */
export function planParts(entries: Iterable<Entry>): PlannedPart[] {
  const parts: PlannedPart[] = [];
  const open = new Map<string, PlannedPart>();
  for (const entry of entries) {
    const kind = { directory: topDirectoryOf(entry.path), holds: entry.type };
    let part = open.get(keyOf(kind));
    if (
      !part ||
      part.entries.length >= PART_ENTRIES ||
      part.contentBytes + entry.size > PART_BYTES
    ) {
      part = { ...kind, entries: [], contentBytes: 0 };
      parts.push(part);
      if (entry.size < PART_BYTES) open.set(keyOf(kind), part);
    }
    part.entries.push(entry);
    part.contentBytes += entry.size;
  }
  return parts;
}

/** The small parts that have piled up and should be packed anew, so that their number stays level. */
export function partsToFold(parts: Part[]): Set<string> {
  const small = parts.filter(
    (part) => part.contentBytes < PART_BYTES / 4 && part.entryCount < PART_ENTRIES / 4,
  );
  const crowded = (part: Part) =>
    small.filter((other) => keyOf(other) === keyOf(part)).length > SMALL_PARTS_KEPT;
  return new Set(small.filter(crowded).map(({ file }) => file));
}

/** Directories sort last, so that extracting in name order leaves their modes and times right. */
export function partName(sequence: number, { directory, holds }: PartKind): string {
  return `files/${holds === 'directory' ? 'dirs-' : ''}${String(sequence).padStart(6, '0')}-${directory}.tar.gz`;
}
