import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger, type OnModuleDestroy } from '@nestjs/common';
import { messageOf } from '../../engine/errors.js';
import { call, type Message } from './call.js';

const RETRY_DELAYS_MS = [1_000, 4_000, 16_000];

/** Calls the addresses that the operator has configured, again if need be, until the server stops. */
@Injectable()
export class Webhooks implements OnModuleDestroy {
  private readonly logger = new Logger(Webhooks.name);
  private readonly stopping = new AbortController();

  /** Never rejects; resolves with whether it arrived. */
  async deliver(purpose: string, address: string, message?: Message): Promise<boolean> {
    const { signal } = this.stopping;
    let cause = '';
    for (const delay of [0, ...RETRY_DELAYS_MS]) {
      try {
        await sleep(delay, undefined, { signal });
        await call(address, message, signal);
        return true;
      } catch (error) {
        if (signal.aborted) return false;
        cause = messageOf(error);
      }
    }
    this.logger.warn(`The ${purpose} was not delivered: ${cause}`);
    return false;
  }

  onModuleDestroy(): void {
    this.stopping.abort();
  }
}
