import { fstatSync, ftruncateSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { assertContained, topDirectoryOf } from '../../base/archive/entry.js';
import { AUTH_DATABASE_FILE, DATABASE_FILE } from '../../base/cell-layout.js';
import { CodedError } from '../../base/errors.js';
import { readAt, withFile, writeAll } from '../../base/io/blocks.js';
import { makeDirectory, removeTree, scratchPath } from '../../base/io/durable.js';
import type { Progress } from '../../base/progress.js';
import { extractDatabase } from '../../snapshots/format/extract-database.js';
import { type WantedEntry, writeEntries } from '../../snapshots/format/extract-tree.js';
import { readIndex } from '../../snapshots/format/file-index.js';
import { isOwnFormat } from '../../snapshots/format/manifest.js';
import { hashPage, PAGE_HASH_BYTES } from '../../snapshots/format/page-hashes.js';
import { extractPages } from '../../snapshots/format/partial-extraction.js';
import { canBeIncluded } from '../../snapshots/format/rules.js';
import { openSnapshot, type StoredSnapshot } from '../../snapshots/format/stored-snapshot.js';
import { applyPages, type PageStore, PageSum } from '../segment/page-changes.js';
import { parseRecord, parseStart, readRecords } from '../segment/reader.js';
import {
  decodeFileBytes,
  decodeFilePages,
  entriesSchema,
  FILE_BLOCK_BYTES,
  type FileBytes,
  fileDigest,
  type FilePages,
  hashBlock,
  type Moment,
  momentSchema,
  type SavedEntry,
  type Start,
  timelineDamaged,
  pagesDigest,
} from '../segment/records.js';

export interface ChainFiles {
  baseFolder: string;
  segmentFile: string;
  /** How much of the segment file is known to be whole, if that is known. */
  durableBytes?: number;
}

/** All that a replay will do, worked out before it writes a byte. */
export interface ReplayPlan extends ChainFiles {
  start: Start;
  moment: Moment;
  /** Where the moment ends in the segment file. */
  end: number;
  /** What differs from the base. Null stands for a path that is gone. */
  entries: Map<string, SavedEntry | null>;
  /** What could not be read at that moment, if not what the base names. */
  unsaved?: string[];
  /** If given, only these pages of the database are made. They are all that differ from the base. */
  changedPages?: number[];
}

/** Plans the replay of the last moment at or before `at`. */
export function planReplay(chain: ChainFiles, at = Infinity): ReplayPlan {
  let start: Start | undefined;
  let found: Pick<ReplayPlan, 'moment' | 'end' | 'unsaved'> | undefined;
  const entries: ReplayPlan['entries'] = new Map();
  let pending: [string, SavedEntry | null][][] = [];
  for (const record of readRecords(chain.segmentFile, chain.durableBytes)) {
    if (record.kind === 'start') start = parseStart(record);
    if (record.kind === 'entries') pending.push(parseRecord(record, entriesSchema));
    if (record.kind !== 'moment') continue;
    const moment = parseRecord(record, momentSchema);
    if (moment.at > at) break;
    for (const [path, entry] of pending.flat()) entries.set(path, entry);
    [pending, found] = [[], { moment, end: record.end, unsaved: moment.unsaved ?? found?.unsaved }];
    if (moment.at === at) break;
  }
  if (!found)
    throw new CodedError('conflict', 'TIMELINE_NO_MOMENT', 'No moment was recorded by that time.');
  if (!start) throw timelineDamaged('its segment file lacks its first record');
  return { ...chain, ...found, start, entries };
}

/** The pages in which the moment's database may differ from its base. The first is always among them. */
export function findChangedPages(
  { segmentFile, end, start, moment }: ReplayPlan,
  baseBytes: number,
): number[] {
  const [pages, scratch] = [new Set([1]), Buffer.alloc(start.pageSize)];
  let fewest = baseBytes / start.pageSize;
  const store: PageStore = {
    resize: (count) => (fewest = Math.min(fewest, count)),
    page: (number) => (pages.add(number), scratch),
  };
  for (const record of readRecords(segmentFile, end))
    if (record.kind === 'pages') applyPages(record.payload(), store);
  // A database can grow by pages that nothing writes.
  for (let number = fewest + 1; number <= moment.pageCount; number++) pages.add(number);
  return [...pages].filter((number) => number <= moment.pageCount).sort((a, b) => a - b);
}

/** Writes the moment's database, and its files that differ from the base, into the empty `root`. All is checked. */
export async function replay(plan: ReplayPlan, root: string, progress: Progress): Promise<void> {
  const base = await openSnapshot(plan.baseFolder);
  if (!isOwnFormat(base.manifest) || base.manifest.id !== plan.start.baseId)
    throw timelineDamaged('its moments belong to another base');
  progress.begin('replaying', plan.end);
  const files = new ReplayedFiles(root, base, plan);
  await files.begin(progress);
  const path = join(root, DATABASE_FILE);
  const positions = plan.changedPages?.map((number) => (number - 1) * plan.start.pageSize);
  await (positions ? extractPages(base, path, positions) : extractDatabase(base, path));
  withFile(path, 'r+', (fd) => {
    const database = new ReplayedDatabase(fd, plan.start.pageSize);
    for (const record of readRecords(plan.segmentFile, plan.end)) {
      const payload = record.payload();
      if (record.kind === 'pages') applyPages(payload, database);
      if (record.kind === 'bytes') files.apply(decodeFileBytes(payload), record.offset);
      if (record.kind === 'filePages') files.applyPages(decodeFilePages(payload), record.offset);
      progress.advance(record.end - record.offset);
    }
    database.finish(plan.moment);
  });
  files.finish(progress);
}

/** Gives `use` a throwaway replay, made in `directory`. */
export async function withReplay<T>(
  plan: ReplayPlan,
  directory: string,
  progress: Progress,
  use: (root: string) => T | Promise<T>,
): Promise<T> {
  const root = scratchPath(directory, 'replay');
  try {
    await makeDirectory(root, 0o700);
    await replay(plan, root, progress);
    return await use(root);
  } finally {
    await removeTree(root);
  }
}

const HELD_BYTES = 48 * 1024 * 1024;

/** A copy of one of the base's databases, as a replay changes it. A page that changes often is written once. */
class ReplayedDatabase implements PageStore {
  private readonly held = new Map<number, Buffer>();
  /** The hash of each page that has been written. */
  private readonly hashes = new Map<number, Buffer>();
  private pageCount: number;

  constructor(
    private readonly fd: number,
    private readonly pageSize: number,
  ) {
    this.pageCount = fstatSync(fd).size / pageSize;
  }

  resize(pageCount: number): void {
    if (pageCount < this.pageCount) {
      for (const pages of [this.held, this.hashes])
        for (const number of pages.keys()) if (number > pageCount) pages.delete(number);
      ftruncateSync(this.fd, pageCount * this.pageSize);
    }
    this.pageCount = pageCount;
  }

  page(number: number): Buffer {
    let page = this.held.get(number);
    if (page) return page;
    if (this.held.size * this.pageSize >= HELD_BYTES) this.writeHeld();
    page = Buffer.allocUnsafe(this.pageSize);
    page.fill(0, readAt(this.fd, page, (number - 1) * this.pageSize).length);
    this.held.set(number, page);
    return page;
  }

  /** Throws unless the result is the database that the follower saw. */
  finish({ pageCount, pageSum }: Moment): void {
    this.writeHeld();
    const sum = new PageSum();
    for (const [number, hash] of this.hashes) sum.add(number, hash);
    if (pageCount !== this.pageCount || pageSum !== sum.toString())
      throw timelineDamaged('its pages do not add up to the database that was recorded');
    ftruncateSync(this.fd, pageCount * this.pageSize);
  }

  writeHeld(): void {
    for (const [number, page] of this.held) {
      writeAll(this.fd, page, (number - 1) * this.pageSize);
      const hash = Buffer.allocUnsafe(PAGE_HASH_BYTES);
      hashPage(page, hash, 0);
      this.hashes.set(number, hash);
    }
    this.held.clear();
  }
}

interface ReplayedFile {
  size: number;
  digest: string;
  pageSize?: number;
  /** The file of the base that it begins as. */
  inBase?: string;
}

/** The content of the files that differ from the base, as a replay builds it under `root`. */
class ReplayedFiles {
  private readonly files = new Map<string, ReplayedFile>();
  /** By the path in a record: the files that are built of such records, and of which. */
  private readonly readers = new Map<string, { path: string; from: number; until: number }[]>();

  constructor(
    private readonly root: string,
    private readonly base: StoredSnapshot,
    { entries }: ReplayPlan,
  ) {
    for (const [path, entry] of entries) {
      // A moment may hold top-level names that came after its base.
      const tops = [topDirectoryOf(path)].filter(canBeIncluded);
      assertContained({ path, type: entry?.type ?? 'file' }, tops, [...tops, AUTH_DATABASE_FILE]);
      if (!entry?.content) continue;
      const { from, sources = [], digest, pageSize } = entry.content;
      const own = { path, from, until: Infinity };
      const first = sources[0] ?? own;
      this.files.set(path, {
        size: entry.size,
        digest,
        pageSize,
        inBase: first.from === 0 ? first.path : undefined,
      });
      for (const source of [...sources, own]) {
        const reader = { ...source, path };
        if (!this.readers.get(source.path)?.push(reader)) this.readers.set(source.path, [reader]);
      }
    }
  }

  /** Makes each file: empty, or as the base has it. */
  async begin(progress: Progress): Promise<void> {
    const fromBase = new Map<string, string[]>();
    for (const [path, { inBase }] of this.files) {
      mkdirSync(dirname(join(this.root, path)), { recursive: true });
      if (inBase === undefined)
        writeFileSync(join(this.root, path), '', { flag: 'wx', mode: 0o600 });
      else if (!fromBase.get(inBase)?.push(path)) fromBase.set(inBase, [path]);
    }
    if (fromBase.size === 0) return;
    const wanted: WantedEntry[] = [];
    for await (const { file: part, entries } of readIndex(this.base)) {
      for (const entry of entries) {
        const paths = fromBase.get(entry.path);
        if (entry.type !== 'file' || !paths) continue;
        fromBase.delete(entry.path);
        // Each is written to next, on its own.
        const writable = { ...entry, mode: 0o600, sameAs: undefined };
        for (const path of paths)
          wanted.push({ part, entry: writable, destination: join(this.root, path) });
      }
    }
    if (fromBase.size > 0) throw timelineDamaged('its base lacks a file that it builds on');
    await writeEntries(this.base, wanted, progress);
  }

  /** @param offset Of the record in the segment file. */
  apply({ path: recorded, position, data }: FileBytes, offset: number): void {
    for (const path of this.builtOf(recorded, offset)) {
      if (position < (this.files.get(path)?.size ?? 0))
        withFile(join(this.root, path), 'r+', (fd) => writeAll(fd, data, position));
    }
  }

  applyPages({ path: recorded, pageSize, pages }: FilePages, offset: number): void {
    for (const path of this.builtOf(recorded, offset)) {
      withFile(join(this.root, path), 'r+', (fd) => {
        const database = new ReplayedDatabase(fd, pageSize);
        applyPages(pages, database);
        database.writeHeld();
      });
    }
  }

  /** Throws unless each file is the one that the follower saw. */
  finish(progress: Progress): void {
    for (const [path, { size, digest, pageSize }] of this.files) {
      const found = withFile(join(this.root, path), 'r+', (fd) => {
        ftruncateSync(fd, size);
        return pageSize ? digestOfPages(fd, size, pageSize) : digestOfBlocks(fd, size);
      });
      if (found !== digest) throw timelineDamaged(`${path} is not as it was recorded`);
      progress.advance(0);
    }
  }

  private builtOf(recorded: string, offset: number): string[] {
    return (this.readers.get(recorded) ?? [])
      .filter(({ from, until }) => offset >= from && offset < until)
      .map(({ path }) => path);
  }
}

const block = Buffer.allocUnsafe(FILE_BLOCK_BYTES);

function digestOfBlocks(fd: number, size: number): string {
  const hashes: string[] = [];
  for (let at = 0; at < size; at += block.length) hashes.push(hashBlock(readAt(fd, block, at)));
  return fileDigest(hashes);
}

function digestOfPages(fd: number, size: number, pageSize: number): string {
  const hashes = Buffer.alloc(Math.ceil(size / pageSize) * PAGE_HASH_BYTES);
  for (let number = 0; number * pageSize < size; number++) {
    const page = readAt(fd, block.subarray(0, pageSize), number * pageSize);
    hashPage(page, hashes, number * PAGE_HASH_BYTES);
  }
  return pagesDigest(hashes);
}
