import { createHash } from 'node:crypto';
import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Entry } from '../../base/archive/entry.js';
import { END_MEMBER } from '../../base/archive/part-writer.js';
import type { CellLayout } from '../../base/cell-layout.js';
import { makeDirectory } from '../../base/io/durable.js';
import { Progress } from '../../base/progress.js';
import { withScratchDatabase } from '../../base/sqlite/scratch-database.js';
import { Draft } from '../capture/draft.js';
import { saveDatabaseFile } from '../capture/save-database.js';
import { Room } from '../capture/space-check.js';
import {
  type Artifact,
  byArchive,
  filesOf,
  type Part,
  type StoredDatabase,
} from '../format/artifacts.js';
import { readPartIndex } from '../format/file-index.js';
import { readState } from '../format/folders.js';
import {
  type CurrentManifest,
  formatManifest,
  isCurrentFormat,
  MANIFEST_FILE,
  type Provenance,
  totalBytes,
} from '../format/manifest.js';
import {
  type ByteRange,
  deadBytes,
  describeAgain,
  describeDatabase,
  liveRanges,
  rangesBytes,
} from '../format/parts.js';
import { contentOfDatabase, pieceBuffer, writePieced } from '../format/pieces.js';
import { isScripted, scriptFiles } from '../format/restore-script.js';
import { dataFileName, readStored, type StoredFile } from '../format/stored-file.js';
import { openSnapshot, storedFiles, type StoredSnapshot } from '../format/stored-snapshot.js';

/** A file of an export, and where its bytes come from. */
export interface ExportMember {
  name: string;
  sizeBytes: number;
  folder: string;
  source: StoredFile;
  /** For a part with dead entries: what to take of it. The end member follows. */
  ranges?: ByteRange[];
}

export interface ExportPlan {
  timestamp: string;
  members: ExportMember[];
}

/** Lists what an export holds. What the snapshot's folder lacks of that is written into `scratch`. */
export async function planExport(
  cell: CellLayout,
  folder: string,
  scratch: string,
): Promise<ExportPlan> {
  const snapshot = await openSnapshot(folder);
  const { manifest } = snapshot;
  const { label = manifest.label } = await readState(folder);
  await makeDirectory(scratch, 0o700);
  if (isCurrentFormat(manifest)) {
    const exported = { ...manifest, label, provenance: withoutVaults(manifest.provenance) };
    const members = await withoutDeadData(cell, snapshot, exported, scratch);
    return { timestamp: manifest.timestamp, members };
  }
  const manifestMember =
    manifest.version === 3 && label !== manifest.label
      ? written(scratch, MANIFEST_FILE, formatManifest({ ...manifest, label }))
      : asItIs(folder, { file: MANIFEST_FILE });
  const members = storedFiles(snapshot).map((file) => asItIs(folder, file));
  return { timestamp: manifest.timestamp, members: [manifestMember, ...members] };
}

/**
 * An export is handed on in the clear, and whoever knows a vault's recipients can forge its points.
 * A vault's other settings go too, or they would apply to the next vault that gets its name.
 */
function withoutVaults(provenance?: Provenance): Provenance | undefined {
  if (!provenance) return undefined;
  const settings = Object.entries(provenance.settings).filter(([key]) => !key.startsWith('vault.'));
  return { ...provenance, settings: Object.fromEntries(settings) };
}

function asItIs(folder: string, source: StoredFile): ExportMember {
  const sizeBytes = source.sizeBytes ?? statSync(join(folder, source.file)).size;
  return { name: source.file, sizeBytes, folder, source };
}

function written(scratch: string, file: string, text: string): ExportMember {
  writeFileSync(join(scratch, file), text, { mode: 0o600 });
  return asItIs(scratch, { file });
}

async function withoutDeadData(
  cell: CellLayout,
  snapshot: StoredSnapshot,
  manifest: CurrentManifest,
  scratch: string,
): Promise<ExportMember[]> {
  const { folder } = snapshot;
  const draft = await Draft.begin(scratch, new Date(), new Progress());
  // Under a log lie the pages that it replaced, with the rows that were deleted from them.
  const withoutLog = (database: StoredDatabase, size: number) =>
    withScratchDatabase(cell, async (path) => {
      (await Room.at(scratch)).take(size);
      await writePieced(snapshot, contentOfDatabase(database, size), path);
      return saveDatabaseFile(draft, path, database.pageSize);
    });
  let { database } = manifest.artifacts;
  if (database.log) database = await withoutLog(database, manifest.dbSizeBytes);

  const compacted = new Map<string, ExportMember>();
  const scripted: Entry[] = [];
  const parts: Part[] = [];
  for (const group of byArchive(manifest.artifacts.parts)) {
    const [archive] = group;
    const indexed = group.map((part) => ({ part, entries: readPartIndex(folder, part) }));
    const all = indexed.flatMap(({ entries }) => entries);
    if (archive.database?.log && all[0]) {
      const rebased = await withoutLog(archive.database, all[0].size);
      const { part, entry } = describeDatabase(scratch, all[0], rebased);
      parts.push(part);
      scripted.push(entry);
      continue;
    }
    for (const entry of all) if (isScripted(entry)) scripted.push(entry);
    if (deadBytes(archive, all) === 0) {
      parts.push(...group);
      continue;
    }
    const ranges = liveRanges(all);
    const live = compact(folder, archive, ranges);
    compacted.set(live.file, {
      ...asItIs(folder, archive),
      name: live.file,
      sizeBytes: live.sizeBytes,
      ranges,
    });
    for (const { part, entries } of indexed) {
      const moved = entries.map((entry) => ({ ...entry, offset: offsetAmong(ranges, entry) }));
      parts.push(describeAgain(scratch, part, live, moved));
    }
  }

  const artifacts = { ...manifest.artifacts, database, parts };
  const files = filesOf(artifacts);
  const totalSizeBytes = totalBytes(files);
  const text = formatManifest({ ...manifest, totalSizeBytes, artifacts });
  const stored = new Set(storedFiles(snapshot).map(({ file }) => file));
  return [
    written(scratch, MANIFEST_FILE, text),
    ...scriptFiles(artifacts, scripted).map(([name, content]) => written(scratch, name, content)),
    ...files.map(
      (file) => compacted.get(file.file) ?? asItIs(stored.has(file.file) ? folder : scratch, file),
    ),
  ];
}

/** Describes the archive that `ranges` alone would make, without writing it. */
function compact(folder: string, part: Part, ranges: ByteRange[]): Artifact {
  const archive = readStored(folder, part, pieceBuffer);
  const digest = createHash('sha256');
  for (const range of ranges) digest.update(archive.subarray(...range));
  const sha256 = digest.update(END_MEMBER).digest('hex');
  const sizeBytes = rangesBytes(ranges) + END_MEMBER.length;
  return { file: dataFileName(sha256, 'tar.gz', part.directory), sizeBytes, sha256 };
}

/** Where an entry's member lies in that archive. */
function offsetAmong(ranges: ByteRange[], { offset = 0 }: Entry): number {
  return ranges.reduce((sum, [start, end]) => sum + Math.max(Math.min(end, offset) - start, 0), 0);
}
