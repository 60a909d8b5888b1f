import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { finished } from 'node:stream';
import { type BeforeApplicationShutdown, Injectable } from '@nestjs/common';
import { isStillAdmitted } from '../../platform/access/access-control.js';

export interface ServerEvent {
  id?: string;
  data: object;
}

/** A producer yields buffers from `encodeEvents`. */
type EventProducer = (signal: AbortSignal) => AsyncIterable<Buffer>;

const KEEPALIVE_MS = 15_000;
const HEADERS = {
  'Content-Type': 'text/event-stream',
  'Cache-Control': 'no-cache',
  'X-Accel-Buffering': 'no',
};

export function encodeEvents(events: ServerEvent[]): Buffer {
  const frames = events.map(
    ({ id, data }) => `${id ? `id: ${id}\n` : ''}data: ${JSON.stringify(data)}\n\n`,
  );
  return Buffer.from(frames.join(''));
}

/** A frame with only an id sets the client's `Last-Event-ID` without firing an event. */
export const encodeId = (id: string): Buffer => Buffer.from(`id: ${id}\n\n`);

/**
 * Serves Server-Sent Events. Nest's `@Sse` will not do: it gives the producer no backpressure,
 * numbers the events that must have no id, and holds up a shutdown.
 */
@Injectable()
export class EventStreams implements BeforeApplicationShutdown {
  private readonly open = new Set<AbortController>();
  private stopping = false;

  /** Settles when the client has left, its token is revoked or the server stops. */
  async serve(response: ServerResponse, produce: EventProducer): Promise<void> {
    response.writeHead(200, HEADERS).flushHeaders();
    if (this.stopping || response.req.method === 'HEAD') {
      response.end();
      return;
    }
    const stream = new AbortController();
    const { signal } = stream;
    const keepalive = setInterval(() => {
      if (!response.writableNeedDrain) response.write(': keepalive\n\n');
    }, KEEPALIVE_MS);
    this.open.add(stream);
    finished(response, () => stream.abort());
    try {
      for await (const events of produce(signal)) {
        if (!isStillAdmitted(response.req)) break;
        if (!response.write(events)) await once(response, 'drain', { signal });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      clearInterval(keepalive);
      this.open.delete(stream);
    }
    // A client that is not reading would never take the end of the response.
    if (response.writableNeedDrain) response.destroy();
    else response.end();
  }

  beforeApplicationShutdown(): void {
    this.stopping = true;
    for (const stream of this.open) stream.abort();
  }
}
