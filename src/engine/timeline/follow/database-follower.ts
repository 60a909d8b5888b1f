import { fstatSync } from 'node:fs';
import { BLOCK_BYTES, readAt } from '../../base/io/blocks.js';
import type { LogHead } from '../../base/sqlite/wal-index.js';
import { databaseReplaced, type LiveLog, pageNumberOfFrame, readFramePage } from './live-log.js';
import { LogReader, LogTail, type PageSet } from './log-reader.js';
import type { Pace } from './pace.js';
import type { PageRecorder } from './page-recorder.js';

/** Brings the chain's database to a committed state of the live one: `fix` chooses it, `write` stores it. */
export class DatabaseFollower {
  private readonly reader: LogReader;
  private fixed?: PageSet;
  /** The last `fix` has stored some of its pages already, so `fixed` lacks them. */
  private hasWrittenAhead = false;

  constructor(
    private readonly log: LiveLog,
    private readonly recorder: PageRecorder,
    private readonly pace: Pace,
  ) {
    this.reader = new LogReader(
      log,
      new LogTail(log, (number) => recorder.expect(number, log.databaseFd)),
    );
    this.reader.keepReading();
  }

  stop(): void {
    this.reader.stop();
  }

  get hasHeard(): boolean {
    return this.reader.tail.hasNews || this.fixed !== undefined;
  }

  hasNews(): boolean {
    this.log.assertNotReplaced();
    this.reader.assertNotOverwritten();
    this.reader.read();
    return this.hasHeard;
  }

  /** Chooses the last commit, as of the instant at which this resolves. */
  async fix(maxComparisons = Infinity): Promise<void> {
    const { tail } = this.reader;
    this.hasWrittenAhead = false;
    for (let comparisons = 0; ; this.hasWrittenAhead = true) {
      this.reader.read();
      if (tail.state === 'lost') {
        if (++comparisons > maxComparisons) throw databaseReplaced('has a log that keeps escaping');
        await this.compareAllPages();
        continue;
      }
      const { pages, pageCount } = tail.take();
      const earlier = this.fixed?.pages;
      if (earlier) for (const [number, page] of pages) earlier.set(number, page);
      this.fixed = { pages: earlier ?? pages, pageCount };
      if (tail.state === 'current') return;
      await this.write({ midway: true });
    }
  }

  /** Whether `text` stands in a page that `fix` has chosen, as the path in a new row does. */
  async mayHold(text: string): Promise<boolean> {
    await this.pace.step();
    const bytes = Buffer.from(text);
    for (const page of this.fixed?.pages.values() ?? []) if (page.includes(bytes)) return true;
    return this.hasWrittenAhead;
  }

  /** @param midway The pages stop inside a transaction, whose last frame will give the size. */
  async write({ midway = false } = {}): Promise<void> {
    const { fixed, recorder } = this;
    if (!fixed) return;
    this.fixed = undefined;
    const pages = [...fixed.pages].sort(([a], [b]) => a - b);
    const highest = Math.max(pages.at(-1)?.[0] ?? 0, recorder.pageCount);
    await recorder.resize(midway ? highest : fixed.pageCount);
    for (const [index, [number, page]] of pages.entries()) {
      if (number > recorder.pageCount) break;
      if (recorder.record(number, page, { keep: true })) await recorder.flush();
      if (index % 64 === 0) await this.pace.step();
    }
    await recorder.flush();
  }

  /** Catches up after a missed commit. The tail meanwhile gathers what changes under it. */
  private async compareAllPages(): Promise<void> {
    const { log, reader, recorder } = this;
    const head = log.head();
    const pageCount = pageCountAt(log, head);
    if (pageCount === 0) throw databaseReplaced('was emptied');
    this.fixed = undefined;
    reader.tail.startAt(head, pageCount);
    await reader.comparing(async () => {
      await recorder.resize(pageCount);
      const expect = (number: number) => recorder.expect(number, log.databaseFd);
      for await (const { first, pages } of readImage(log, head, pageCount, this.pace, expect)) {
        if (reader.tail.state === 'lost') break;
        for (const [index, page] of pages.entries())
          if (recorder.record(first + index, page, { keep: false })) await recorder.flush();
      }
    });
  }
}

const SQLITE_MAGIC = 'SQLite format 3\0';

function pageCountAt(log: LiveLog, head: LogHead): number {
  return head.frames > 0
    ? head.pageCount
    : Math.floor(fstatSync(log.databaseFd).size / log.pageSize);
}

/**
 * Every page of the database, in blocks that are valid until the next. It takes no lock, so a page
 * is as it was at `head` only if no later commit has changed it: those must be laid over the result.
 * @param onLogged Hears first of each page that is in the log.
 */
export async function* readImage(
  log: LiveLog,
  head: LogHead,
  pageCount: number,
  pace: Pace,
  onLogged: (number: number) => void,
): AsyncGenerator<{ first: number; pages: Buffer[] }> {
  const { pageSize } = log;
  const frames = new Map<number, number>();
  for (let frame = 1; frame <= head.frames; frame++) {
    const number = pageNumberOfFrame(log, frame);
    if (number > 0 && !frames.has(number)) onLogged(number);
    frames.set(number, frame);
    if (frame % 256 === 0) await pace.step();
  }
  const block = Buffer.allocUnsafeSlow(BLOCK_BYTES);
  const all = Array.from({ length: BLOCK_BYTES / pageSize }, (_, index) =>
    block.subarray(index * pageSize, (index + 1) * pageSize),
  );
  for (let first = 1; first <= pageCount; first += all.length) {
    const pages = all.slice(0, pageCount - first + 1);
    const readDatabaseFile = () =>
      block.fill(0, readAt(log.databaseFd, block, (first - 1) * pageSize).length);
    readDatabaseFile();
    for (const [index, page] of pages.entries()) {
      const frame = frames.get(first + index);
      if (frame !== undefined) readFramePage(log, frame, page);
    }
    // A log starts again only once all of it is in the database file.
    if (frames.size > 0 && log.head().salt !== head.salt) {
      frames.clear();
      readDatabaseFile();
    }
    if (first === 1) assertSameKind(block, pageSize);
    yield { first, pages };
    await pace.step();
  }
}

function assertSameKind(firstPage: Buffer, pageSize: number): void {
  // A size of 65,536 is stored as 1.
  const size = firstPage.readUInt16BE(16) === 1 ? 65_536 : firstPage.readUInt16BE(16);
  if (firstPage.toString('latin1', 0, SQLITE_MAGIC.length) !== SQLITE_MAGIC || size !== pageSize)
    throw databaseReplaced('was overwritten');
}
