import { expect, it } from '@jest/globals';
import { describeInChromium, openConsole } from './support.js';
import { eventually } from '../support/eventually.js';
import { startCell } from '../support/test-cell.js';
import { insert } from '../telemetry/log-client.js';

describeInChromium('a browser’s EventSource at tail=0', () => {
  it('gets the rows that were written while it reconnected before its first', async () => {
    const cell = await startCell();
    insert(cell, ['old']);
    const { page } = await openConsole(cell);
    const payloads = await page.evaluateHandle(async () => {
      const received = [];
      const source = new EventSource('/api/logs/stream?tail=0');
      source.onmessage = ({ data }) => received.push(JSON.parse(data).payload);
      await new Promise((resolve) => (source.onopen = resolve));
      return received;
    });

    await cell.stop();
    insert(cell, ['missed']);
    await cell.start({ PORT: new URL(cell.http.url).port });

    await eventually(async () => expect(await payloads.jsonValue()).toEqual(['missed']), 20_000);
  });
});
