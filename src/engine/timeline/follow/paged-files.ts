import { createHash } from 'node:crypto';
import { codeOf, hasCode } from '../../base/errors.js';
import { hashInto, PAGE_HASH_BYTES } from '../../snapshots/format/page-hashes.js';
import { encodeFilePages, pagesDigest } from '../segment/records.js';
import type { SegmentWriter } from '../segment/writer.js';
import {
  chunksOf,
  type Content,
  type Earlier,
  type ReadBytes,
  type Recorded,
  sourcesOf,
  type StoredContents,
} from './content-recorder.js';
import { DatabaseFollower } from './database-follower.js';
import { DATABASE_REPLACED, LiveLog } from './live-log.js';
import type { Pace } from './pace.js';
import { PageRecorder } from './page-recorder.js';

/** These bound the follower's memory and descriptors. A further busy database is copied. */
const [MAX_FOLLOWED, CACHE_BYTES] = [16, 4 * 1024 * 1024];
/** A log without a commit is let go after this long, since it may have been deleted. */
const FOLLOW_FOR_MS = 60_000;
/** An application's log is never pinned, so one that keeps escaping is given up for a copy. */
const MAX_COMPARISONS = 2;

/** One committed state of a database, which does not change while it is read. */
export interface DatabaseImage {
  read: ReadBytes;
  size: number;
  pageSize: number;
  inode?: bigint;
}

export interface Logged extends Recorded {
  /**
   * A `busy` database must be looked at again, since a commit shows in the log's index only after
   * its last event. A `torn` one has lost its log midway, and needs an image recorded on top.
   */
  state: 'settled' | 'busy' | 'torn';
}

/** What the chain holds of a database, and the recorder that adds to it. */
interface PagedFile {
  path: string;
  pageSize: number;
  inode?: bigint;
  origin: Pick<Content, 'from' | 'sources'>;
  pages: PageRecorder;
}

interface Followed {
  file: PagedFile;
  log: LiveLog;
  follower: DatabaseFollower;
  timeout: NodeJS.Timeout;
  /** It is being recorded, so its files must stay open. */
  isBusy?: boolean;
  /** What was recorded last, and where its last record ends. */
  last?: { content: Content; until: number };
}

/**
 * Records the SQLite files among the Cell's files as `relay.db` is recorded: as what has changed in
 * their pages. A database whose application keeps a write-ahead log is followed through that log, so
 * a moment costs only its commits. Any other is compared page by page with an image of it.
 */
export class PagedFiles {
  private readonly followed = new Map<string, Followed>();

  constructor(
    private readonly segment: SegmentWriter,
    private readonly stored: StoredContents,
    private readonly pace: Pace,
  ) {}

  async recordImage(path: string, image: DatabaseImage, earlier?: Earlier): Promise<Recorded> {
    const { read, size, pageSize, inode } = image;
    this.letGo(path);
    const before = await this.likeliestVersion(image, earlier);
    const file = this.open(path, pageSize, inode, before);
    await file.pages.resize(size / pageSize);
    let number = 0;
    for await (const chunk of chunksOf(read, size, this.pace)) {
      for (let at = 0; at < chunk.length; at += pageSize)
        if (file.pages.record(++number, chunk.subarray(at, at + pageSize), { keep: false }))
          await file.pages.flush();
    }
    const { content, changed } = await this.finish(file, before);
    const isOwnVersion = before?.from === 0 || before === earlier?.content;
    return { content, changed: changed || !isOwnVersion };
  }

  /** Records the last commit in the database's log. It gives undefined if it has none to follow. */
  async recordLog(
    path: string,
    location: string,
    inode: bigint,
    earlier?: Earlier,
  ): Promise<Logged | undefined> {
    const { last } = this.followed.get(path) ?? {};
    if (last?.content !== earlier?.content) this.letGo(path);
    const before =
      earlier?.content?.pages?.inode === inode ? earlier.content : this.takeMoved(inode);
    const followed = this.followed.get(path) ?? (before && this.follow(path, location, before));
    if (!followed) return undefined;

    const { file, log, follower, timeout } = followed;
    let state: Logged['state'] = 'torn';
    try {
      followed.isBusy = true;
      timeout.refresh();
      follower.hasNews();
      const isSettled = await log.checkIndex(this.pace);
      await follower.fix(MAX_COMPARISONS);
      log.assertNotReplaced();
      await follower.write();
      state = isSettled ? 'settled' : 'busy';
    } catch (error) {
      if (!hasCode(error, DATABASE_REPLACED)) throw error;
      this.letGo(path);
    }
    const { content, changed } = await this.finish(file, before);
    followed.last = { content, until: this.segment.length };
    followed.isBusy = false;
    return { content, changed: changed || before !== earlier?.content, state };
  }

  private follow(path: string, location: string, before: Content): Followed | undefined {
    if (this.followed.size >= MAX_FOLLOWED) return undefined;
    let log;
    try {
      log = new LiveLog(location);
    } catch (error) {
      // It has no log, or none that can be read. Whatever else is wrong, the copy will meet it.
      if (codeOf(error) === undefined) throw error;
      return undefined;
    }
    if (log.pageSize !== before.pages?.pageSize) {
      log.close();
      return undefined;
    }
    const file = this.open(path, log.pageSize, before.pages.inode, before);
    const followed: Followed = {
      file,
      log,
      follower: new DatabaseFollower(log, file.pages, this.pace),
      timeout: setTimeout(() => {
        if (followed.isBusy) followed.timeout.refresh();
        else this.letGo(path);
      }, FOLLOW_FOR_MS),
    };
    this.followed.set(path, followed);
    return followed;
  }

  private letGo(path: string): void {
    const followed = this.followed.get(path);
    this.followed.delete(path);
    clearTimeout(followed?.timeout);
    followed?.follower.stop();
    followed?.log.close();
  }

  /** An application that is moved goes on writing, so no stored content is quite that of its database. */
  private takeMoved(inode: bigint): Content | undefined {
    const { file, last } = [...this.followed.values()].find((it) => it.file.inode === inode) ?? {};
    const sources = file && last && sourcesOf(file.path, last.content, last.until);
    if (!sources || !last.content.pages) return undefined;
    this.letGo(file.path);
    const pages = { ...last.content.pages, hashes: Buffer.from(last.content.pages.hashes) };
    return { ...last.content, from: this.segment.length, sources, pages };
  }

  /** The same file's version before, or else stored content that is equal, or else the path's version before. */
  private async likeliestVersion(image: DatabaseImage, earlier?: Earlier) {
    const { size, pageSize, inode } = image;
    const own = earlier?.content?.pages?.pageSize === pageSize ? earlier.content : undefined;
    if (own && own.pages?.inode === inode) return own;
    if (this.stored.hasSize(size)) {
      const { sha256, hashes } = await this.hash(image);
      const found = {
        size,
        blockHashes: [],
        pages: { pageSize, hashes, key: pagesDigest(hashes) },
      };
      if (found.pages.key === own?.pages?.key) return own;
      if (!earlier?.content && sha256 === earlier?.sha256) return { ...found, from: 0 };
      const sources = this.stored.find(sha256, found);
      if (sources) return { ...found, from: this.segment.length, sources };
    }
    const inBase = earlier && !earlier.content ? this.stored.databaseInBase(earlier) : undefined;
    return inBase?.pages?.pageSize === pageSize ? inBase : own;
  }

  private async hash({ read, size, pageSize }: DatabaseImage) {
    const whole = createHash('sha256');
    const hashes = Buffer.alloc((size / pageSize) * PAGE_HASH_BYTES);
    let count = 0;
    for await (const chunk of chunksOf(read, size, this.pace)) {
      whole.update(chunk);
      hashInto(hashes, chunk, count + 1, pageSize);
      count += chunk.length / pageSize;
    }
    return { sha256: whole.digest('hex'), hashes };
  }

  /** The recorder takes over the hashes of `before`, and changes them in place. */
  private open(path: string, pageSize: number, inode?: bigint, before?: Content): PagedFile {
    const append = (pages: Buffer) =>
      this.segment.append('filePages', encodeFilePages({ path, pageSize, pages }));
    const hashes = before?.pages?.hashes ?? Buffer.alloc(0);
    return {
      path,
      pageSize,
      inode,
      origin: { from: before?.from ?? this.segment.length, sources: before?.sources },
      pages: new PageRecorder(pageSize, append, hashes, CACHE_BYTES),
    };
  }

  private async finish(file: PagedFile, before?: Content): Promise<Recorded> {
    const { path, pageSize, inode, origin, pages } = file;
    await pages.flush();
    const hashes = pages.pageHashes;
    const content = {
      ...origin,
      size: pages.pageCount * pageSize,
      blockHashes: [],
      pages: { pageSize, hashes, inode, key: pagesDigest(hashes) },
    };
    const changed = content.pages.key !== before?.pages?.key;
    if (changed) {
      // A busy database would otherwise leave a version behind at every moment.
      if (before) this.stored.forget(before);
      this.stored.add(path, content, this.segment.length);
    }
    return { content, changed };
  }
}
