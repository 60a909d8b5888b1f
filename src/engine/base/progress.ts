import { CodedError } from './errors.js';

export const PHASES = [
  'starting',
  'scanning',
  'packing',
  'verifying',
  'unpacking',
  'swapping',
  'encrypting',
  'decrypting',
  'uploading',
  'downloading',
  'receiving',
  'listing',
  'pruning',
  'replaying',
] as const;
export type Phase = (typeof PHASES)[number];

const [PHASE, DONE, TOTAL, CANCELLED] = [0, 1, 2, 3];

const cancelled = () =>
  new CodedError('unavailable', 'CANCELLED', 'The operation was stopped before its end.', {
    isTransient: true,
  });

/** What crosses to a worker: `new Progress(handle)` there shares the same counters. */
export type ProgressHandle = SharedArrayBuffer;

/** An operation's progress and its stop signal, in memory that all of its threads share. */
export class Progress {
  private readonly slots: BigInt64Array;
  private readonly stopping = new AbortController();

  /** Ends a wait on the outside. It fires only in the thread that cancels; others stop in `advance`. */
  readonly signal = this.stopping.signal;

  constructor(readonly handle: ProgressHandle = new SharedArrayBuffer(32)) {
    this.slots = new BigInt64Array(handle);
  }

  begin(phase: Phase, totalBytes = 0): void {
    Atomics.store(this.slots, PHASE, BigInt(PHASES.indexOf(phase)));
    Atomics.store(this.slots, DONE, 0n);
    Atomics.store(this.slots, TOTAL, BigInt(totalBytes));
    this.announce();
    this.advance(0);
  }

  /** Counts bytes of work. This is also where a cancelled operation stops, by throwing. */
  advance(bytes: number): void {
    Atomics.add(this.slots, DONE, BigInt(bytes));
    if (Atomics.load(this.slots, CANCELLED) !== 0n) throw cancelled();
  }

  /** Passes `content` on, counting its bytes as work done. */
  async *count(content: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const piece of content) {
      this.advance(piece.length);
      yield piece;
    }
  }

  cancel(): void {
    Atomics.store(this.slots, CANCELLED, 1n);
    this.announce();
    this.stopping.abort(cancelled());
  }

  read(): { phase: Phase; bytesDone: number; bytesTotal: number } {
    const slot = (index: number) => Number(Atomics.load(this.slots, index));
    return {
      phase: PHASES[slot(PHASE)] ?? 'starting',
      bytesDone: slot(DONE),
      bytesTotal: Math.max(slot(TOTAL), slot(DONE)),
    };
  }

  /** Has a change mirrored at once between the server and its worker process. */
  private announce(): void {
    Atomics.notify(this.slots, 0);
  }
}
