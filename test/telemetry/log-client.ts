import { once } from 'node:events';
import { expect } from '@jest/globals';
import { EventSource } from 'eventsource';
import { cleanUp } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';

/** A real EventSource on the log stream. Rows are told apart by their payload. */
export async function follow({ http }, query = '', lastEventId?: string) {
  const headers = lastEventId ? { 'Last-Event-ID': lastEventId } : {};
  const source = new EventSource(`${http.url}/api/logs/stream?${query}`, {
    fetch: (url, init) => fetch(url, { ...init, headers: { ...headers, ...init.headers } }),
  });
  cleanUp(() => source.close());
  const events = [];
  source.onmessage = ({ data, lastEventId: id }) => events.push({ id, row: JSON.parse(data) });
  await once(source, 'open');

  const payloads = () => events.map(({ row }) => row.payload);
  return {
    events,
    /** Waits for the last of `expected`; whatever is lost or doubled shows before it. */
    async expectRows(expected: string[]) {
      await eventually(() => expect(payloads()).toContain(expected.at(-1)), 20_000);
      expect(payloads()).toEqual(expected);
    },
    /** Disconnects, and gives the id to return with. */
    leave(): string {
      source.close();
      return events.at(-1).id;
    },
  };
}

export const numbered = (prefix: string, length: number) =>
  Array.from({ length }, (_, n) => `${prefix}${n}`);

export async function post({ http }, payloads: string[], fields = {}) {
  const rows = payloads.map((payload) => ({ agentType: 'a', event: 'e', payload, ...fields }));
  const { status, body } = await http.post('/api/logs', rows);
  expect(status).toBe(201);
  return body;
}

/** Inserts rows as another program does. By default they all have the same second. */
export function insert(cell, payloads: string[], timestamp = 1000) {
  cell.sql(
    `INSERT INTO agent_logs (id, agent_type, event, payload, timestamp)
     SELECT hex(randomblob(16)), 'a', 'e', value, ? FROM json_each(?)`,
    timestamp,
    JSON.stringify(payloads),
  );
}
