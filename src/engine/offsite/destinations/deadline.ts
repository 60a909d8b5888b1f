import type { Attempt } from './backend.js';
import { DestinationUnavailable } from './destination-errors.js';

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
