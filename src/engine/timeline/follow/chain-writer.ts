import { appendActivity } from '../activity.js';
import { addMoment, type ChainHead, emptyHead, extendHead, writeHead } from '../chain-head.js';
import type { Moment } from '../segment/records.js';
import type { SegmentWriter } from '../segment/segment-writer.js';
import type { ChangedEntries } from './changed-entries.js';
import type { FileWatch } from './file-watch.js';
import type { PageRecorder } from './page-recorder.js';
import type { UnsavedPaths } from './unsaved-paths.js';

/** If the Cell changed while the follower was away for longer, that time cannot be restored. */
const LONGEST_ABSENCE_MS = 10_000;
const HEAD_EVERY_MS = 1000;

/** Ends moments, durably, and keeps the chain's head up to date. */
export class ChainWriter {
  private readonly head: ChainHead = emptyHead();
  private headWrittenAt = -Infinity;

  constructor(
    private readonly folder: string,
    private readonly segment: SegmentWriter,
    private readonly pages: PageRecorder,
    private readonly changes: ChangedEntries,
    private readonly watch: FileWatch,
    private readonly unsaved: UnsavedPaths,
  ) {}

  /** Whether something has been written that no moment covers yet. */
  get hasOpenMoment(): boolean {
    return (
      this.segment.length > this.head.durableBytes ||
      !this.changes.isEmpty ||
      this.unsaved.hasChanged
    );
  }

  async endMoment(time: number): Promise<void> {
    const { head, segment, pages } = this;
    const followedUntil = head.spans.at(-1)?.to ?? time - 1;
    const moment: Moment = {
      at: Math.max(time, followedUntil + 1),
      pageCount: pages.pageCount,
      pageSum: pages.sum.toString(),
      gapFrom: time - followedUntil > LONGEST_ABSENCE_MS ? followedUntil : undefined,
      unsaved: this.unsaved.takeChange(),
    };
    const files = await this.changes.write(segment);
    await segment.appendJson('moment', moment);
    await segment.flush();
    appendActivity(this.folder, { at: moment.at, databaseBytes: pages.changedBytes, ...files });
    pages.changedBytes = 0;
    addMoment(head, moment, segment.length);
    this.publish();
  }

  /** The last moment still stood at `time`. */
  standsAt(time: number): void {
    const { head } = this;
    const hasJustSettled = head.spans.at(-1)?.to === head.lastMomentAt;
    extendHead(head, time);
    if (hasJustSettled || performance.now() - this.headWrittenAt >= HEAD_EVERY_MS) this.publish();
  }

  publish(): void {
    this.head.unwatchedDirectories = this.watch.unwatched.size;
    this.head.unsavedCount = this.unsaved.all.length;
    if (this.head.moments > 0) writeHead(this.folder, this.head);
    this.headWrittenAt = performance.now();
  }
}
