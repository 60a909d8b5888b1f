import { createHash } from 'node:crypto';
import type { Entry } from '../../base/archive/entry.js';
import { BLOCK_BYTES, sha256Hex } from '../../base/io/blocks.js';
import type { StoredDatabase } from '../../snapshots/format/artifacts.js';
import { readPartIndex } from '../../snapshots/format/file-index.js';
import { isCurrentFormat } from '../../snapshots/format/manifest.js';
import { readPageHashes } from '../../snapshots/format/page-hashes.js';
import type { ByteRange } from '../../snapshots/format/parts.js';
import type { StoredSnapshot } from '../../snapshots/format/stored-snapshot.js';
import {
  encodeFileBytes,
  FILE_BLOCK_BYTES,
  hashBlock,
  type Source,
  pagesDigest,
} from '../segment/records.js';
import { SegmentWriter } from '../segment/writer.js';
import { Pace } from './pace.js';

/** A version of a file, as the chain holds it. */
export interface Content {
  size: number;
  blockHashes: string[];
  /** The offset of its first record under its own path; 0 if it builds on the base's file there. */
  from: number;
  /** Of a file that was moved or copied: what it builds on, oldest first. */
  sources?: Source[];
  /** A database has these and no blocks. `key` is the hash of `hashes`, and `inode` tells whose they are. */
  pages?: { pageSize: number; hashes: Buffer; key: string; inode?: bigint };
}

export interface Recorded {
  content: Content;
  changed: boolean;
}

/** What is known of the version before: its blocks, or only the base's hash of the whole. */
export interface Earlier {
  size: number;
  content?: Content;
  sha256?: string;
}

/** Gives `length` bytes from `position`, or fewer at the end; they are valid until the next call. */
export type ReadBytes = (position: number, length: number) => Buffer;

/** A smaller file costs little more than the word of where it came from. */
const MIN_SOURCE_BYTES = 256;
/** These two bound the follower's memory, and an entry's length. Past them a file is stored again. */
const [MAX_RECORDED, MAX_SOURCES] = [100_000, 16];

type Hashed = Pick<Content, 'blockHashes' | 'pages'>;

const contentKey = ({ blockHashes, pages }: Hashed) =>
  pages?.key ?? sha256Hex(blockHashes.join(''));

/** What another file names to build on a version. @param until Where its last record ends. */
export function sourcesOf(path: string, { from, sources = [] }: Content, until: number) {
  return sources.length < MAX_SOURCES ? [...sources, { path, from, until }] : undefined;
}

/** What the chain holds already, by content. Nothing leaves a chain, so a deleted file still serves. */
export class StoredContents {
  private readonly basePaths = new Map<string, string>();
  private readonly baseDatabases = new Map<string, StoredDatabase>();
  private readonly recorded = new Map<string, { size: number; sources: Source[] }>();
  /** How many contents have each size. */
  private readonly sizes = new Map<number, number>();

  constructor(private readonly base: StoredSnapshot) {
    const { folder, manifest } = base;
    for (const part of isCurrentFormat(manifest) ? manifest.artifacts.parts : []) {
      const sha256 = part.database && readPartIndex(folder, part)[0]?.sha256;
      if (sha256 && part.database) this.baseDatabases.set(sha256, part.database);
    }
  }

  addFromBase({ path, size, sha256 }: Entry): void {
    if (sha256 === undefined || size < MIN_SOURCE_BYTES) return;
    this.basePaths.set(sha256, path);
    this.count(size, 1);
  }

  /** @param until Where its last record ends. */
  add(path: string, content: Content, until: number): void {
    const [{ size }, key, sources] = [
      content,
      contentKey(content),
      sourcesOf(path, content, until),
    ];
    if (size < MIN_SOURCE_BYTES || !sources || this.recorded.has(key)) return;
    this.recorded.set(key, { size, sources });
    this.count(size, 1);
    const [oldest] = this.recorded.keys();
    if (oldest && this.recorded.size > MAX_RECORDED) this.remove(oldest);
  }

  hasSize(size: number): boolean {
    return this.sizes.has(size);
  }

  find(sha256: string, content: Hashed): Source[] | undefined {
    const path = this.basePaths.get(sha256);
    if (path !== undefined) return [{ path, from: 0, until: 0 }];
    return this.recorded.get(contentKey(content))?.sources;
  }

  /** A database as the base has it, known by the hashes of its pages. */
  databaseInBase({ size, sha256 = '' }: Earlier): Content | undefined {
    const database = this.baseDatabases.get(sha256);
    if (!database) return undefined;
    const { hashes } = readPageHashes(this.base.folder, database, size);
    const pages = { pageSize: database.pageSize, hashes, key: pagesDigest(hashes) };
    return { size, blockHashes: [], from: 0, pages };
  }

  forget(content: Content): void {
    this.remove(contentKey(content));
  }

  private remove(key: string): void {
    const size = this.recorded.get(key)?.size;
    if (size === undefined) return;
    this.recorded.delete(key);
    this.count(size, -1);
  }

  private count(size: number, change: number): void {
    const count = (this.sizes.get(size) ?? 0) + change;
    if (count > 0) this.sizes.set(size, count);
    else this.sizes.delete(size);
  }
}

/** Writes the parts of files that differ from their version before, or from a file that they are a copy of. */
export class ContentRecorder {
  constructor(
    private readonly segment: SegmentWriter,
    private readonly stored: StoredContents,
    private readonly pace: Pace,
  ) {}

  async record(path: string, read: ReadBytes, size: number, earlier?: Earlier): Promise<Recorded> {
    const original = await this.findOriginal(read, size, earlier);
    const before = original ?? (earlier && (await this.versionBefore(read, size, earlier)));
    const content: Content = { size: 0, blockHashes: [], from: this.segment.length };
    let writtenBytes = 0;
    for await (const chunk of chunksOf(read, size, this.pace)) {
      const position = content.size;
      const runs: ByteRange[] = [];
      for (let at = 0; at < chunk.length; at += FILE_BLOCK_BYTES) {
        const block = chunk.subarray(at, at + FILE_BLOCK_BYTES);
        const [hash, index] = [hashBlock(block), content.blockHashes.length];
        content.blockHashes.push(hash);
        const start = at + (before ? unchangedLength(block, hash, index, before) : 0);
        const [end, last] = [at + block.length, runs.at(-1)];
        if (last?.[1] === start) last[1] = end;
        else if (start < end) runs.push([start, end]);
      }
      for (const [start, end] of runs) {
        const bytes = { path, position: position + start, data: chunk.subarray(start, end) };
        await this.segment.append('bytes', encodeFileBytes(bytes));
        writtenBytes += end - start;
      }
      content.size += chunk.length;
    }

    if (before && writtenBytes < content.size) {
      [content.from, content.sources] = [before.from, before.sources];
      // A log that grows would otherwise leave a version behind at every moment.
      if (writtenBytes > 0) this.stored.forget(before);
    }
    if (writtenBytes > 0) this.stored.add(path, content, this.segment.length);
    const changed = original !== undefined || writtenBytes > 0 || earlier?.size !== content.size;
    return { content, changed };
  }

  /** Whether the file still begins with `content`. */
  async beginsWith(read: ReadBytes, { size, blockHashes }: Content): Promise<boolean> {
    let count = 0;
    for await (const chunk of chunksOf(read, size, this.pace)) {
      for (let at = 0; at < chunk.length; at += FILE_BLOCK_BYTES)
        if (hashBlock(chunk.subarray(at, at + FILE_BLOCK_BYTES)) !== blockHashes[count++])
          return false;
    }
    return count === blockHashes.length;
  }

  /** The stored content that the file has, unless that is simply its version before. */
  private async findOriginal(read: ReadBytes, size: number, earlier?: Earlier) {
    if (!this.stored.hasSize(size)) return undefined;
    const { sha256, ...found } = await this.hash(read, size);
    const isSame = earlier?.content
      ? contentKey(earlier.content) === contentKey(found)
      : earlier?.sha256 === sha256;
    const sources = isSame ? undefined : this.stored.find(sha256, found);
    return sources && ({ ...found, from: this.segment.length, sources } satisfies Content);
  }

  /** The base's version counts only if the file still begins with it. */
  private async versionBefore(
    read: ReadBytes,
    liveSize: number,
    earlier: Earlier,
  ): Promise<Content | undefined> {
    if (earlier.content || !earlier.sha256 || liveSize < earlier.size) return earlier.content;
    const { sha256, ...found } = await this.hash(read, earlier.size);
    return sha256 === earlier.sha256 ? { ...found, from: 0 } : undefined;
  }

  private async hash(read: ReadBytes, maxSize: number) {
    const whole = createHash('sha256');
    const blockHashes: string[] = [];
    let size = 0;
    for await (const chunk of chunksOf(read, maxSize, this.pace)) {
      whole.update(chunk);
      size += chunk.length;
      for (let at = 0; at < chunk.length; at += FILE_BLOCK_BYTES)
        blockHashes.push(hashBlock(chunk.subarray(at, at + FILE_BLOCK_BYTES)));
    }
    return { size, blockHashes, sha256: whole.digest('hex') };
  }
}

/** Ends early if the file has shrunk meanwhile. */
export async function* chunksOf(read: ReadBytes, size: number, pace: Pace): AsyncGenerator<Buffer> {
  for (let position = 0; position < size; position += BLOCK_BYTES) {
    const chunk = read(position, Math.min(BLOCK_BYTES, size - position));
    yield chunk;
    if (chunk.length < BLOCK_BYTES) return;
    await pace.step();
  }
}

/** All of the block, none, or the part that was the end of a file which has since grown. */
function unchangedLength(block: Buffer, hash: string, index: number, before: Content): number {
  if (hash === before.blockHashes[index]) return block.length;
  const oldLength = before.size - index * FILE_BLOCK_BYTES;
  const grew = oldLength > 0 && oldLength < block.length;
  return grew && hashBlock(block.subarray(0, oldLength)) === before.blockHashes[index]
    ? oldLength
    : 0;
}
