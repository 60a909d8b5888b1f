import { createHash } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Address } from '../../base/address.js';
import type { Clock } from '../../base/clock.js';
import { forEachLimited } from '../../base/concurrency.js';
import { BLOCK_BYTES } from '../../base/io/blocks.js';
import type {
  Attempt,
  Backend,
  Body,
  Destruction,
  Download,
  Page,
  Range,
  StoredObject,
  Upload,
} from './backend.js';
import { DestinationUnavailable } from './errors.js';
import { FolderBackend } from './folder-backend.js';
import { resumingRead } from './resuming-read.js';
import { Deadline, type Timeouts, pause, Retries } from './retry.js';

/** Names the cause within 30 s, whatever the store does. */
const QUICK: Timeouts = { silenceMs: 7000, outageMs: 6000 };
const TRANSFER: Timeouts = { silenceMs: 30_000, outageMs: 60_000 };
/** Joining the parts, or flushing them, is silent work that grows with the object. */
const FINISHING: Timeouts = { ...TRANSFER, silenceMs: 600_000 };
/** It is short, since it also runs while the process is being stopped. */
const ABORT_SILENCE_MS = 2000;
const PARTS_IN_FLIGHT = 2;

export interface DestinationOptions {
  signal?: AbortSignal;
  /** Once the store has answered, a transfer rides out an outage of up to a minute. */
  isTransfer?: boolean;
  uploadBytesPerSecond?: number;
  /** It measures how long an outage has lasted. */
  clock?: Clock;
}

/** Is told of bytes as they leave, and of each only once, however often it is sent. */
type OnSent = (bytes: number) => void;

export interface PutOptions {
  ifAbsent?: boolean;
  /** Only an earlier try of this call can have taken the name. */
  isNew?: boolean;
  md5?: string;
  onSent?: OnSent;
}

/** Named objects in a folder or on S3. Every call has a deadline, is retried, and can be cancelled. */
export class Destination {
  private readonly rateLimit: RateLimit;
  private timeouts = QUICK;

  constructor(
    private readonly backend: Backend,
    private readonly options: DestinationOptions = {},
  ) {
    this.rateLimit = new RateLimit(options.uploadBytesPerSecond);
    // Each request in flight listens, and Node would warn of a leak from the eleventh on.
    if (options.signal) setMaxListeners(0, options.signal);
  }

  /** Throws unless it looks as if objects can be stored. Nothing else creates a missing folder. */
  prepare(): Promise<void> {
    return this.retries().run(() => this.backend.prepare());
  }

  /** The objects whose names begin with `prefix`, and have no further slash. */
  async list(prefix = ''): Promise<StoredObject[]> {
    return (await this.pages(prefix)).flatMap(({ objects }) => objects);
  }

  /** The names at the top that may have objects below them. */
  async folders(): Promise<string[]> {
    return (await this.pages('')).flatMap(({ folders = [] }) => folders).sort();
  }

  stat(name: string): Promise<StoredObject | undefined> {
    return this.call((attempt) => this.backend.stat(name, attempt));
  }

  /** Resolves with undefined if there is no such object. */
  read(name: string, range: Range = { start: 0 }): Promise<Download | undefined> {
    const resuming = this.retries(this.options.isTransfer ? TRANSFER : QUICK);
    return resumingRead(this.backend, name, range, { opening: this.retries(), resuming });
  }

  /**
   * Stores an object durably, in one request. It gives false if `ifAbsent` found the name taken, which may
   * be the work of an earlier try whose answer was lost. Some stores ignore `ifAbsent`.
   */
  put(name: string, data: Uint8Array, { ifAbsent, isNew, md5, onSent }: PutOptions = {}) {
    const body = this.bodyOf([data], onSent, md5);
    let tries = 0;
    return this.call((attempt) => {
      const condition = isNew && tries++ === 0 ? 'new' : 'absent';
      return this.backend.put(name, body, ifAbsent ? condition : 'none', attempt);
    });
  }

  /**
   * Stores an object of any size durably. After a failure or a crash, `discard` clears what is left.
   * @param check Is given the stored copy, and may refuse it by throwing.
   */
  async store(
    name: string,
    content: Content,
    check?: (stored: Download | undefined) => Promise<void>,
    onSent?: OnSent,
  ): Promise<void> {
    const draft = this.backend.draftName(name);
    await this.writeParts(draft, content, onSent);
    if (check) await check(await this.read(draft));
    await this.call(() => this.backend.publish(name), FINISHING);
  }

  /** An object that is not there counts as removed. */
  remove(name: string): Promise<void> {
    return this.call((attempt) => this.backend.remove(name, attempt));
  }

  /** Removes an object whose storing may not have finished. */
  async discard(name: string): Promise<void> {
    await this.remove(name);
    await this.call((attempt) => this.backend.removeUnfinished(name, attempt));
  }

  /** Whether a removed object goes on taking space. It is undefined if the store will not say. */
  keepsVersions(): Promise<boolean | undefined> {
    return this.call((attempt) => this.backend.keepsVersions(attempt));
  }

  /** Stores `data` as `name`, and finds out whether these credentials can destroy it again. */
  tryToDestroy(name: string, data: Uint8Array): Promise<Destruction | undefined> {
    const body = this.bodyOf([data]);
    return this.call(async (attempt) => {
      // This is part of each attempt, since an earlier one may have deleted it.
      if (!(await this.backend.stat(name, attempt)))
        await this.backend.put(name, body, 'new', attempt);
      return this.backend.tryToDestroy(name, body, attempt);
    });
  }

  private async pages(prefix: string): Promise<Page[]> {
    const pages = [];
    let cursor: string | undefined;
    do {
      const page = await this.call((attempt) => this.backend.list(prefix, cursor, attempt));
      pages.push(page);
      cursor = page.cursor;
    } while (cursor);
    return pages;
  }

  private async writeParts(name: string, content: Content, onSent?: OnSent): Promise<void> {
    let begun: Promise<Upload> | undefined;
    try {
      const parts = partsOf(content, this.backend.partBytes);
      await forEachLimited(parts, PARTS_IN_FLIGHT, async ({ index, pieces, isLast }) => {
        const body = this.bodyOf(pieces, onSent);
        if (index === 0 && isLast)
          return this.call((attempt) => this.backend.put(name, body, 'none', attempt));
        const upload = await (begun ??= this.call((at) => this.backend.beginUpload(name, at)));
        return this.call((attempt) => upload.writePart(index, body, attempt));
      });
      const upload = await begun;
      if (upload) await this.call((attempt) => upload.finish(attempt), FINISHING);
    } catch (error) {
      const deadline = new Deadline(ABORT_SILENCE_MS);
      // If this fails too, `discard` is left to do it.
      await deadline.watch(async () => (await begun)?.abort(deadline)).catch(() => undefined);
      throw error;
    }
  }

  private bodyOf(pieces: Uint8Array[], onSent?: OnSent, md5?: string): Body {
    const { rateLimit } = this;
    let furthest = 0;
    return {
      sizeBytes: pieces.reduce((sum, piece) => sum + piece.length, 0),
      md5: async () => (md5 ??= await md5Of(pieces)),
      async *send(attempt) {
        let position = 0;
        for await (const slice of rateLimit.pace(pieces, attempt)) {
          yield slice;
          position += slice.length;
          if (position > furthest) onSent?.(position - furthest);
          furthest = Math.max(furthest, position);
        }
      },
    };
  }

  private async call<T>(request: (attempt: Attempt) => Promise<T>, timeouts?: Timeouts) {
    const answer = await this.retries(timeouts).run(request);
    if (this.options.isTransfer) this.timeouts = TRANSFER;
    return answer;
  }

  private retries(timeouts = this.timeouts): Retries {
    return new Retries(timeouts, this.options.signal, this.options.clock);
  }
}

/** The AWS SDK is large, so it is loaded only for an address that needs it. */
export async function withDestination<T>(
  address: Address,
  work: (destination: Destination) => Promise<T>,
  options?: DestinationOptions,
): Promise<T> {
  const backend =
    address.kind === 'folder'
      ? new FolderBackend(address.path)
      : await (await import('./s3-backend.js')).S3Backend.open(address);
  let hasFailed = false;
  try {
    return await work(new Destination(backend, options));
  } catch (error) {
    hasFailed = error instanceof DestinationUnavailable;
    throw error;
  } finally {
    backend.close(hasFailed);
  }
}

export type Content = AsyncIterable<Buffer> | Iterable<Buffer>;

export interface Part {
  index: number;
  pieces: Uint8Array[];
  isLast: boolean;
}

/** Cuts `content` into at least one part, without copying it. */
export async function* partsOf(content: Content, partBytes: number): AsyncGenerator<Part> {
  let [index, room] = [0, partBytes];
  let pieces: Uint8Array[] = [];
  for await (let rest of content) {
    while (rest.length > room) {
      yield { index: index++, pieces: [...pieces, rest.subarray(0, room)], isLast: false };
      [pieces, rest, room] = [[], rest.subarray(room), partBytes];
    }
    pieces.push(rest);
    room -= rest.length;
  }
  yield { index, pieces, isLast: true };
}

/** Lets the event loop turn after each block. */
export async function md5Of(pieces: Uint8Array[]): Promise<string> {
  const hash = createHash('md5');
  for (const piece of pieces) {
    for (let start = 0; start < piece.length; start += BLOCK_BYTES) {
      hash.update(piece.subarray(start, start + BLOCK_BYTES));
      await nextTurn();
    }
  }
  return hash.digest('base64');
}

const LARGEST_SLICE_BYTES = 256 * 1024;
/** So many that a request which waits its turn among others never looks silent. */
const SLICES_PER_SECOND = 20;

/** One pace for all the uploads to a destination. */
export class RateLimit {
  private readonly sliceBytes: number;
  private freeAt = 0;

  constructor(private readonly bytesPerSecond = Infinity) {
    this.sliceBytes = Math.min(Math.ceil(bytesPerSecond / SLICES_PER_SECOND), LARGEST_SLICE_BYTES);
  }

  async *pace(pieces: Uint8Array[], attempt: Attempt): AsyncGenerator<Uint8Array> {
    for (const piece of pieces) {
      for (let start = 0; start < piece.length; start += this.sliceBytes) {
        const slice = piece.subarray(start, start + this.sliceBytes);
        if (this.bytesPerSecond < Infinity) await pause(this.book(slice.length), attempt.signal);
        attempt.alive();
        yield slice;
      }
    }
  }

  /** How long to wait until `bytes` may go. */
  private book(bytes: number): number {
    const now = performance.now();
    this.freeAt = Math.max(this.freeAt, now) + (1000 * bytes) / this.bytesPerSecond;
    return this.freeAt - now;
  }
}
