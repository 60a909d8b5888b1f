import { setTimeout as sleep } from 'node:timers/promises';
import { type Clock, SYSTEM_CLOCK } from '../../base/clock.js';
import type { Attempt } from './backend.js';
import { DestinationUnavailable } from './errors.js';

export interface Timeouts {
  /** How long a request may be silent. Doubled for each further try, in case the link is just slow. */
  silenceMs: number;
  /** For how long after its first failure it is tried again. */
  outageMs: number;
}

const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [100, 4000];

/** The tries of one request. */
export class Retries {
  private failures = 0;
  private silences = 0;
  private giveUpAt = 0;

  constructor(
    private readonly timeouts: Timeouts,
    private readonly signal?: AbortSignal,
    private readonly clock: Clock = SYSTEM_CLOCK,
  ) {}

  async run<T>(request: (deadline: Deadline) => Promise<T>): Promise<T> {
    for (;;) {
      const deadline = new Deadline(this.timeouts.silenceMs * 2 ** this.silences, this.signal);
      try {
        return await deadline.watch(() => request(deadline));
      } catch (error) {
        await this.backOff(error);
      }
    }
  }

  /** Waits for the next try, or throws `error` if there is to be none. */
  async backOff(error: unknown): Promise<void> {
    if (!(error instanceof DestinationUnavailable) || error.outlook === 'lasting') throw error;
    const now = this.clock.elapsed();
    if (this.failures === 0) this.giveUpAt = now + this.timeouts.outageMs;
    const leftMs = this.giveUpAt - now;
    if (leftMs <= 0) throw error;
    if (error.outlook === 'silent') this.silences++;
    const longestMs = Math.min(FIRST_PAUSE_MS * 2 ** this.failures++, LONGEST_PAUSE_MS);
    // The pauses are spread, so that the requests that failed together do not return together.
    const pauseMs = longestMs * (0.5 + Math.random() / 2);
    // A timer can fire early, so the clock cannot be asked afterwards whether this try is the last.
    if (pauseMs >= leftMs) this.giveUpAt = now;
    await pause(Math.min(pauseMs, leftMs), this.signal);
  }

  /** The request has got further, so its next failure starts a new outage. */
  reset(): void {
    this.failures = this.silences = 0;
  }
}

/** A sleep that ends with the signal's own reason. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}

/**
 * Gives up a request that stays silent for too long, or is cancelled. It does not wait for the
 * request to agree, since a call into a hung mount never returns.
 */
export class Deadline implements Attempt {
  private readonly stopping = new AbortController();
  private timer?: NodeJS.Timeout;
  readonly signal = this.stopping.signal;

  constructor(
    private readonly silenceMs: number,
    private readonly cancellation?: AbortSignal,
  ) {}

  alive(): void {
    this.timer?.refresh();
  }

  /** Time counts only in here, so a slow reader of a download is not held against the store. */
  async watch<T>(step: () => Promise<T>): Promise<T> {
    this.cancellation?.throwIfAborted();
    let giveUp: (reason: Error) => void = () => undefined;
    const givenUp = new Promise<never>((_, reject) => (giveUp = reject));
    const onCancel = () => giveUp(this.cancellation?.reason as Error);
    const onSilence = () =>
      giveUp(new DestinationUnavailable(`no answer within ${this.silenceMs / 1000} s`, 'silent'));
    this.cancellation?.addEventListener('abort', onCancel);
    this.timer = setTimeout(onSilence, this.silenceMs);
    try {
      return await Promise.race([step(), givenUp]);
    } catch (error) {
      this.abandon();
      throw error;
    } finally {
      clearTimeout(this.timer);
      this.timer = undefined;
      this.cancellation?.removeEventListener('abort', onCancel);
    }
  }

  /** Drops whatever the request still holds. */
  abandon(): void {
    this.stopping.abort();
  }
}
