import { ftruncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Database } from 'better-sqlite3';
import { z } from 'zod';
import type { CellLayout } from '../../base/cell-layout.js';
import { readAt, withFile, writeAll } from '../../base/io/blocks.js';
import { writeJsonDurably } from '../../base/io/durable.js';
import { readJsonIfValid } from '../../base/io/json-file.js';
import { withDatabase } from '../../base/sqlite/database-file.js';
import { RECORD_KINDS, type RecordKind, RECORDS } from '../../policy/records.js';
import { withDatabaseCopy } from '../../snapshots/format/extract-database.js';
import { openSnapshot } from '../../snapshots/format/stored-snapshot.js';
import {
  type DeletedRecord,
  countHeldRows,
  idsIn,
  namesIn,
} from '../../snapshots/inspect/deleted-records.js';
import type { FoundFile } from '../../snapshots/inspect/history.js';
import { applyPages } from '../segment/page-changes.js';
import { parseRecord, parseStart, readRecords } from '../segment/reader.js';
import { entriesSchema, type Moment, momentSchema, type SavedEntry } from '../segment/records.js';
import type { ChainFiles } from './replay.js';

// Deleting a record changes a page of its table's primary key. So a chain is replayed moment by
// moment, and ids are read only after a moment that wrote such a page. A second copy follows behind,
// to tell what the record was just before. The findings lie in the chain's folder, and may be deleted.

const FINDINGS_FILE = 'deletions.json';
/** Relay deletes a record's rows and then the record in separate transactions, so a moment can fall between. */
const SAME_DELETION_MS = 2000;
const HELD_PAGES = 4096;
/** These bytes of a database's header say whether it has a write-ahead log. */
const [FORMAT_OFFSET, WITHOUT_LOG] = [18, Buffer.from([1, 1])];

const findingsSchema = z.object({
  /** How much of the segment file was searched, and the pages of the primary keys by then. */
  end: z.int(),
  watched: z.array(z.int()),
  deleted: z.array(
    z.object({
      kind: z.enum(RECORD_KINDS),
      id: z.string(),
      name: z.string().nullable(),
      snapshotId: z.string(),
      lastSeenAt: z.coerce.date(),
      held: z.record(z.string(), z.int()),
    }),
  ),
});
type RemovedFile = Pick<FoundFile, 'path' | 'sizeBytes' | 'modifiedAt' | 'createdAt'>;
type Findings = z.infer<typeof findingsSchema>;

/** The records that were deleted during a chain, each with the last moment that has it whole. */
export async function findDeletions(
  cell: CellLayout,
  chain: Required<ChainFiles>,
): Promise<DeletedRecord[]> {
  const file = join(dirname(chain.segmentFile), FINDINGS_FILE);
  const stored = await readJsonIfValid(file, findingsSchema);
  // Damage cuts a chain short.
  const known = stored && stored.end <= chain.durableBytes ? stored : undefined;
  if (known?.end === chain.durableBytes) return known.deleted;
  const base = await openSnapshot(chain.baseFolder);
  const findings =
    known && !writesAny(chain, known)
      ? { ...known, end: chain.durableBytes }
      : await withDatabaseCopy(base, cell, (lead) =>
          withDatabaseCopy(base, cell, (behind) =>
            search(new Player(chain, lead), new Player(chain, behind), known),
          ),
        );
  // On a full disk the search is needed all the more, so it does without the cache.
  await writeJsonDurably(file, findings).catch(() => undefined);
  return findings.deleted;
}

/** The files that were written and then removed during a chain, each with the last moment that has it. */
export function findRemovedFiles({ segmentFile, durableBytes }: ChainFiles): RemovedFile[] {
  const written = new Map<string, SavedEntry>();
  const removed: RemovedFile[] = [];
  let at = 0;
  for (const record of readRecords(segmentFile, durableBytes)) {
    if (record.kind === 'moment') at = parseRecord(record, momentSchema).at;
    if (record.kind !== 'entries') continue;
    for (const [path, entry] of parseRecord(record, entriesSchema)) {
      const last = written.get(path);
      if (!entry && last)
        removed.push({
          path,
          sizeBytes: last.size,
          modifiedAt: new Date(last.mtimeUs / 1000),
          createdAt: new Date(at),
        });
      if (entry?.type === 'file') written.set(path, entry);
      else written.delete(path);
    }
  }
  return removed;
}

function writesAny({ segmentFile, durableBytes }: ChainFiles, { end, watched }: Findings): boolean {
  const [written, scratch] = [new Set<number>(), Buffer.alloc(1 << 16)];
  const page = (number: number) => (written.add(number), scratch);
  for (const record of readRecords(segmentFile, durableBytes))
    if (record.kind === 'pages' && record.offset >= end)
      applyPages(record.payload(), { resize: () => undefined, page });
  return watched.some((number) => written.has(number));
}

function search(lead: Player, behind: Player, known?: Findings): Findings {
  try {
    const deleted = known?.deleted ?? [];
    do lead.step();
    while (lead.end < (known?.end ?? 0));
    const keys = lead.read((db) => new Map(RECORD_KINDS.map((kind) => [kind, readKey(db, kind)])));
    for (let written = lead.step(); written; written = lead.step()) {
      const lost: [RecordKind, string[]][] = [];
      for (const [kind, { ids, pages }] of keys) {
        if (!pages.some((number) => written.has(number))) continue;
        const now = lead.read((db) => readKey(db, kind));
        keys.set(kind, now);
        const gone = [...ids].filter((id) => !now.ids.has(id));
        if (gone.length > 0) lost.push([kind, gone]);
      }
      for (const record of lastSeen(behind, lead.moments, lost)) deleted.push(record);
    }
    return { end: lead.end, watched: [...keys.values()].flatMap(({ pages }) => pages), deleted };
  } finally {
    lead.close();
    behind.close();
  }
}

function readKey(db: Database, kind: RecordKind): { ids: Set<string>; pages: number[] } {
  const pages = db
    .prepare<[object], number>(
      `SELECT pageno FROM dbstat WHERE name = coalesce((SELECT name FROM pragma_index_list(:table) WHERE origin = 'pk'), :table)`,
    )
    .pluck()
    .all({ table: RECORDS[kind].table });
  return { ids: new Set(idsIn(db, kind)), pages };
}

/** Describes the records that the last of `moments` has lost. */
function lastSeen(
  player: Player,
  moments: Moment[],
  lost: [RecordKind, string[]][],
): DeletedRecord[] {
  const [before, deletion] = moments.slice(-2);
  if (lost.length === 0 || !before || !deletion) return [];
  const lastSeenAt = new Date(deletion.gapFrom ?? deletion.at - 1);
  const describe = (count: number): DeletedRecord[] => {
    while (player.moments.length < count) player.step();
    const snapshotId = new Date(player.moments.at(-1)?.at ?? 0).toISOString();
    return player.read((db) =>
      lost.flatMap(([kind, ids]) => {
        const names = namesIn(db, kind);
        return [...countHeldRows(db, kind, ids)].flatMap(([id, held]) =>
          names.has(id)
            ? { kind, id, name: names.get(id) ?? null, snapshotId, lastSeenAt, held }
            : [],
        );
      }),
    );
  };
  const mayBeSplit = deletion.at - before.at <= SAME_DELETION_MS && moments.length > 2;
  const earlier = new Map(
    (mayBeSplit ? describe(moments.length - 2) : []).map((it) => [it.kind + it.id, it]),
  );
  return describe(moments.length - 1).map((record) => {
    const whole = earlier.get(record.kind + record.id);
    return whole && Object.keys(whole.held).some((table) => !(table in record.held))
      ? whole
      : record;
  });
}

/** A copy of the base's database, which is moved forward one moment at a time. */
class Player {
  readonly moments: Moment[] = [];
  /** Where the last of them ends in the segment file. */
  end = 0;
  private readonly records: ReturnType<typeof readRecords>;
  private readonly held = new Map<number, Buffer>();
  private pageSize = 0;
  private pageCount?: number;

  constructor(
    { segmentFile, durableBytes }: ChainFiles,
    private readonly path: string,
  ) {
    this.records = readRecords(segmentFile, durableBytes);
  }

  /** Returns the pages that the next moment wrote, or undefined after the last. */
  step(): Set<number> | undefined {
    const written = new Set<number>();
    for (let next = this.records.next(); !next.done; next = this.records.next()) {
      const record = next.value;
      if (record.kind === 'start') this.pageSize = parseStart(record).pageSize;
      if (record.kind === 'pages') this.apply(record.payload(), written);
      if (record.kind !== 'moment') continue;
      this.moments.push(parseRecord(record, momentSchema));
      this.end = record.end;
      return written;
    }
    return undefined;
  }

  read<T>(use: (db: Database) => T): T {
    this.flush();
    return withDatabase(this.path, use, { readonly: true });
  }

  close(): void {
    this.records.return(undefined);
  }

  private apply(payload: Buffer, written: Set<number>): void {
    if (this.held.size >= HELD_PAGES) this.flush();
    withFile(this.path, 'r', (fd) =>
      applyPages(payload, {
        resize: (count) => (this.pageCount = count),
        page: (number) => {
          const page = this.held.get(number) ?? Buffer.alloc(this.pageSize);
          if (!this.held.has(number)) readAt(fd, page, (number - 1) * this.pageSize);
          this.held.set(number, page);
          written.add(number);
          return page;
        },
      }),
    );
  }

  private flush(): void {
    withFile(this.path, 'r+', (fd) => {
      for (const [number, page] of this.held) writeAll(fd, page, (number - 1) * this.pageSize);
      if (this.pageCount) ftruncateSync(fd, this.pageCount * this.pageSize);
      writeAll(fd, WITHOUT_LOG, FORMAT_OFFSET);
    });
    this.held.clear();
  }
}
