import { EventSource } from 'eventsource';
import { messageOf } from '../format.js';
import { request, urlOf, withQuery } from './client.js';
import type { LogRow } from './types.js';

export interface LogListener {
  onRow: (row: LogRow) => void;
  /** Rows that came earlier may be gone from the log. */
  onReset: () => void;
  /** Null once the stream is open. */
  onTrouble: (message: string | null) => void;
}

type StreamEvent = LogRow | { type: 'error'; message: string };

/** Follows the log, resuming after a break, until the returned function is called. */
export function followLog(
  filter: { eventType: string; taskId: string; tail: number },
  { onRow, onReset, onTrouble }: LogListener,
): () => void {
  const path = withQuery('logs/stream', { ...filter, resets: 'true' });
  // The browser's own EventSource cannot send the token.
  const source = new EventSource(urlOf(path), {
    fetch: (_url, init) =>
      request(path, init).catch((error: unknown) => {
        onTrouble(messageOf(error));
        throw error;
      }),
  });
  source.addEventListener('reset', onReset);
  source.onopen = () => onTrouble(null);
  source.onmessage = ({ data }) => {
    const event = JSON.parse(data as string) as StreamEvent;
    if ('id' in event) onRow(event);
    onTrouble('id' in event ? null : event.message);
  };
  return () => source.close();
}
