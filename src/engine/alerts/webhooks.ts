import { setTimeout as sleep } from 'node:timers/promises';
import type { Log } from '../base/log.js';
import { messageOf } from '../base/errors.js';
import { call, type Message, Refusal } from './call.js';

const RETRY_DELAYS_MS = [1_000, 4_000, 16_000];

/** Calls the addresses that the operator has configured, again if need be, until it is stopped. */
export class Webhooks {
  private readonly stopping = new AbortController();

  constructor(private readonly log: Log) {}

  /** A call that is cut short by this says nothing of its address. */
  get isStopping(): boolean {
    return this.stopping.signal.aborted;
  }

  /** Never rejects; resolves with why it did not arrive, if it did not. */
  async deliver(purpose: string, address: string, message?: Message): Promise<string | undefined> {
    const { signal } = this.stopping;
    let cause = '';
    for (const delay of [0, ...RETRY_DELAYS_MS]) {
      try {
        await sleep(delay, undefined, { signal });
        await call(address, message, signal);
        return undefined;
      } catch (error) {
        cause = messageOf(error);
        if (signal.aborted) return cause;
        if (error instanceof Refusal) break;
      }
    }
    this.log.warn(`The ${purpose} was not delivered: ${cause}`);
    return cause;
  }

  stop(): void {
    this.stopping.abort();
  }
}
