import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger, type OnModuleDestroy } from '@nestjs/common';
import { codeOf, messageOf } from '../../engine/errors.js';

const TIMEOUT_MS = 10_000;
const RETRY_DELAYS_MS = [1_000, 4_000, 16_000];

/** Calls the addresses that the operator has configured. They often hold a secret, so they are never logged. */
@Injectable()
export class Webhooks implements OnModuleDestroy {
  private readonly logger = new Logger(Webhooks.name);
  private readonly stopping = new AbortController();

  /** POSTs `body` as JSON, or GETs without one. Never rejects; resolves with whether it arrived. */
  async deliver(purpose: string, address: string, body?: object): Promise<boolean> {
    const { signal } = this.stopping;
    let cause = '';
    for (const delay of [0, ...RETRY_DELAYS_MS]) {
      try {
        await sleep(delay, undefined, { signal });
        await call(
          new URL(address),
          body,
          AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
        );
        return true;
      } catch (error) {
        if (signal.aborted) return false;
        cause = codeOf((error as Error).cause) ?? messageOf(error);
      }
    }
    this.logger.warn(`The ${purpose} was not delivered: ${cause}`);
    return false;
  }

  onModuleDestroy(): void {
    this.stopping.abort();
  }
}

async function call(url: URL, body: object | undefined, signal: AbortSignal): Promise<void> {
  const headers = new Headers(body && { 'Content-Type': 'application/json' });
  // fetch refuses an address with credentials in it.
  if (url.username || url.password) {
    const credentials = decodeURIComponent(`${url.username}:${url.password}`);
    headers.set('Authorization', `Basic ${Buffer.from(credentials).toString('base64')}`);
    url.username = url.password = '';
  }
  const response = await fetch(url, {
    method: body ? 'POST' : 'GET',
    body: JSON.stringify(body),
    headers,
    signal,
  });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
}
