import type { Attempt } from './backend.js';
import { pause } from './retry.js';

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
