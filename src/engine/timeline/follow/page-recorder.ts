import { hashPage, PAGE_HASH_BYTES } from '../../snapshots/format/page-hashes.js';
import { readAt } from '../../base/io/blocks.js';
import { PageEncoder, PageSum } from '../segment/page-changes.js';

const CACHE_BYTES = 32 * 1024 * 1024;

/** Knows, by their hashes, the pages that a replay of the chain gives, and writes what differs. */
export class PageRecorder {
  readonly sum = new PageSum();
  pageCount: number;
  /** Counts up the size of the pages that changed. */
  changedBytes = 0;
  private readonly written = new Set<number>();
  /** Some pages as they were recorded, the longest unused first. */
  private readonly recent = new Map<number, Buffer>();
  private readonly encoder: PageEncoder;
  private readonly scratchHash = Buffer.alloc(PAGE_HASH_BYTES);
  private hasUnwritten = false;

  /**
   * @param append Stores the payload of a `pages` record.
   * @param hashes Of the pages that the chain holds already, in order.
   */
  constructor(
    private readonly pageSize: number,
    private readonly append: (payload: Buffer) => Promise<void>,
    private hashes: Buffer,
    private readonly cacheBytes = CACHE_BYTES,
  ) {
    this.pageCount = hashes.length / PAGE_HASH_BYTES;
    this.encoder = new PageEncoder(pageSize);
  }

  get pageHashes(): Buffer {
    return this.hashes.subarray(0, this.pageCount * PAGE_HASH_BYTES);
  }

  async resize(pageCount: number): Promise<void> {
    if (pageCount === this.pageCount) return;
    await this.flush();
    for (let number = pageCount + 1; number <= this.pageCount; number++) this.forget(number);
    const needed = pageCount * PAGE_HASH_BYTES;
    if (needed > this.hashes.length) this.hashes = Buffer.concat([this.hashes], 2 * needed);
    if (pageCount > this.pageCount) {
      // A replay leaves zeros in a page that nothing writes, such as SQLite's lock-byte page at 1 GiB.
      hashPage(Buffer.alloc(this.pageSize), this.scratchHash, 0);
      this.hashes.fill(this.scratchHash, this.pageCount * PAGE_HASH_BYTES, needed);
    }
    this.pageCount = pageCount;
    this.hasUnwritten = true;
  }

  /**
   * Prepares for a page that is about to be recorded. Until the next checkpoint the database file has its
   * version before, against which only the difference needs storing.
   */
  expect(number: number, databaseFd: number): void {
    if (number > this.pageCount || this.recent.has(number)) return;
    const { pageSize } = this;
    const page = readAt(databaseFd, Buffer.allocUnsafeSlow(pageSize), (number - 1) * pageSize);
    if (this.isRecorded(number, page)) this.remember(number, page);
  }

  /** Returns true if it is time to `flush`. `page` is kept only if the caller gives it away. */
  record(number: number, page: Buffer, { keep }: { keep: boolean }): boolean {
    if (this.isRecorded(number, page)) return false;
    this.encoder.add(number, page, this.recent.get(number));
    this.forget(number);
    hashPage(page, this.hashOf(number), 0);
    this.written.add(number);
    this.sum.add(number, this.hashOf(number));
    if (keep) this.remember(number, page);
    this.changedBytes += page.length;
    this.hasUnwritten = true;
    return this.encoder.isFull;
  }

  async flush(): Promise<void> {
    if (!this.hasUnwritten) return;
    this.hasUnwritten = false;
    await this.append(this.encoder.take(this.pageCount));
  }

  private hashOf(number: number): Buffer {
    return this.hashes.subarray((number - 1) * PAGE_HASH_BYTES, number * PAGE_HASH_BYTES);
  }

  private isRecorded(number: number, page: Buffer): boolean {
    hashPage(page, this.scratchHash, 0);
    return this.scratchHash.equals(this.hashOf(number));
  }

  private remember(number: number, page: Buffer): void {
    this.recent.set(number, page);
    if (this.recent.size * page.length <= this.cacheBytes) return;
    // Many go at once, since a Map is slow to find its first key after many removals.
    const oldest = [...this.recent.keys()].slice(0, this.recent.size / 4);
    for (const key of oldest) this.recent.delete(key);
  }

  private forget(number: number): void {
    this.recent.delete(number);
    if (this.written.delete(number)) this.sum.add(number, this.hashOf(number), -1n);
  }
}
