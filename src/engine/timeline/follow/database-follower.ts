import { pageCountAt, readImage } from './database-image.js';
import { databaseReplaced, type LiveLog } from './live-log.js';
import { LogReader } from './log-reader.js';
import { LogTail, type PageSet } from './log-tail.js';
import type { Pace } from './pace.js';
import type { PageRecorder } from './page-recorder.js';

/** Brings the chain's database to a committed state of the live one: `fix` chooses it, `write` stores it. */
export class DatabaseFollower {
  private readonly reader: LogReader;
  private fixed?: PageSet;

  constructor(
    private readonly log: LiveLog,
    private readonly recorder: PageRecorder,
    private readonly pace: Pace,
  ) {
    this.reader = new LogReader(log, new LogTail(log, (number) => recorder.expect(number)));
    this.reader.keepReading();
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
  async fix(): Promise<void> {
    const { tail } = this.reader;
    for (;;) {
      this.reader.read();
      if (tail.state === 'lost') {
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

  /** The way back after a missed commit. The tail meanwhile gathers what changes under it. */
  private async compareAllPages(): Promise<void> {
    const { log, reader, recorder } = this;
    const head = log.head();
    const pageCount = pageCountAt(log, head);
    if (pageCount === 0) throw databaseReplaced('was emptied');
    this.fixed = undefined;
    reader.tail.startAt(head, pageCount);
    await reader.comparing(async () => {
      await recorder.resize(pageCount);
      for await (const { first, pages } of readImage(log, head, pageCount, this.pace)) {
        if (reader.tail.state === 'lost') break;
        for (const [index, page] of pages.entries())
          if (recorder.record(first + index, page, { keep: false })) await recorder.flush();
      }
    });
  }
}
