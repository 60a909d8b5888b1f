import { copyFileSync } from 'node:fs';
import { beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { startCell } from '../support/test-cell.js';
import { skipExtraction } from '../uploads/support.js';
import { follow, insert, numbered, post } from './log-client.js';

// In each case the new rows take rowids that the client has already passed.

const deleteNewest = (cell, count: number) =>
  cell.sql(
    'DELETE FROM agent_logs WHERE rowid IN (SELECT rowid FROM agent_logs ORDER BY rowid DESC LIMIT ?)',
    count,
  );

async function caughtUp(cell, rows: string[]) {
  const client = await follow(cell);
  await client.expectRows(rows);
  return client;
}

describe('the log stream, when another program deletes rows', () => {
  let cell;
  beforeAll(async () => void (cell = await startCell()));
  beforeEach(() => void cell.sql('DELETE FROM agent_logs'));

  it('sends each row once to a client that stays and to one that returns', async () => {
    const step = fc.record({ deleted: fc.nat(70), inserted: fc.nat(70) });
    const seen = ['start'];
    await post(cell, seen);
    const staying = await caughtUp(cell, seen);

    await fc.assert(
      fc.asyncProperty(step, async ({ deleted, inserted }) => {
        const lastId = staying.events.at(-1).id;
        const fresh = numbered(`${seen.length}-`, inserted + 1);
        deleteNewest(cell, deleted);
        insert(cell, fresh.slice(0, -1));
        await post(cell, fresh.slice(-1));
        seen.push(...fresh);

        await staying.expectRows(seen);
        const returning = await follow(cell, '', lastId);
        await returning.expectRows(fresh);
        returning.leave();
      }),
      { seed: 4, numRuns: 25, endOnFailure: true },
    );
  });

  it.each([
    ['all of a long log', 2500, 1000],
    ['more of the newest rows than are remembered', 1500, 1001],
  ])('goes on with the new rows after %s', async (_, deleted, timestamp) => {
    const [old, fresh] = [numbered('o', 2500), numbered('n', 2600)];
    insert(cell, old, 1000);
    const client = await caughtUp(cell, old);

    deleteNewest(cell, deleted);
    insert(cell, fresh, timestamp);

    await client.expectRows([...old, ...fresh]);
  });

  it('sends backdated rows to a client that was away during a long truncation', async () => {
    const [old, fresh] = [numbered('o', 1300), numbered('n', 300)];
    insert(cell, old);
    const lastId = (await caughtUp(cell, old)).leave();

    deleteNewest(cell, 1200);
    await post(cell, fresh, { timestamp: '1970-01-01T00:00:01Z' });

    await (await follow(cell, '', lastId)).expectRows(fresh);
  });

  it('repeats nothing when the oldest rows are pruned', async () => {
    insert(cell, ['a', 'b', 'c']);
    const client = await caughtUp(cell, ['a', 'b', 'c']);

    cell.sql("DELETE FROM agent_logs WHERE payload < 'c'");
    await post(cell, ['d']);

    await client.expectRows(['a', 'b', 'c', 'd']);
    await (await follow(cell, '', client.events[0].id)).expectRows(['c', 'd']);
  });
});

describe('the log stream, after a change while the server was down', () => {
  it('goes on after the rows of a restored database', async () => {
    const cell = await startCell();
    insert(cell, ['a', 'b']);
    cell.sql('VACUUM INTO ?', cell.path('copy.db'));
    insert(cell, ['c', 'd', 'e']);
    const lastId = (await caughtUp(cell, [...'abcde'])).leave();

    await cell.stop();
    copyFileSync(cell.path('copy.db'), cell.path('relay.db'));
    await cell.start();
    await post(cell, [...'wxyz'], { timestamp: '1970-01-01T00:00:01Z' });

    await (await follow(cell, '', lastId)).expectRows([...'wxyz']);
  });

  it.each([
    ['the newest rows were replaced by later ones', 2, 1001],
    ['the newest rows were replaced by earlier ones', 2, 1],
    ['the log was cleared and filled with earlier rows', 3, 1],
  ])('sends the new rows when %s', async (_, deleted, timestamp) => {
    const cell = await startCell();
    insert(cell, ['a', 'b', 'c'], 1000);
    const lastId = (await caughtUp(cell, ['a', 'b', 'c'])).leave();

    await cell.stop();
    deleteNewest(cell, deleted);
    insert(cell, [...'wxyz'], timestamp);
    await cell.start();

    await (await follow(cell, '', lastId)).expectRows([...'wxyz']);
  });
});

describe('the log stream, when the Cell is replaced', () => {
  it('goes on after a clear', async () => {
    const cell = await startCell();
    await post(cell, ['a', 'b']);
    const client = await caughtUp(cell, ['a', 'b']);

    await cell.http.post('/api/data/clear');
    await post(cell, ['x', 'y', 'z']);

    await client.expectRows([...'abxyz']);
    await (await follow(cell, '', client.events[1].id)).expectRows([...'xyz']);
  });

  it('sends the rows of a seed, although they are dated earlier', async () => {
    const cell = await startCell();
    await post(cell, ['a', 'b']);
    const client = await caughtUp(cell, ['a', 'b']);

    skipExtraction(cell);
    await cell.http.post('/api/data/seed');
    await post(cell, ['z']);

    const stored = cell.sql('SELECT payload FROM agent_logs ORDER BY rowid');
    expect(stored.length).toBeGreaterThan(2);
    await client.expectRows(['a', 'b', ...stored.map(({ payload }) => payload)]);
  });

  it('goes on after a restore, and repeats nothing when the restore is undone', async () => {
    const cell = await startCell();
    const restore = async (id) => (await cell.http.post(`/api/snapshots/${id}/restore`)).body;
    await post(cell, ['a']);
    const snapshot = (await cell.http.post('/api/snapshots')).body;
    await post(cell, [...'bcde']);
    const client = await caughtUp(cell, [...'abcde']);

    const { preRestoreSnapshotId } = await restore(snapshot.id);
    await post(cell, ['x', 'y']);

    await client.expectRows([...'abcdexy']);
    await (await follow(cell, '', client.events[4].id)).expectRows(['x', 'y']);

    await restore(preRestoreSnapshotId);
    insert(cell, ['z']);

    await client.expectRows([...'abcdexyz']);
    await (await follow(cell, '', client.events[6].id)).expectRows(['z']);
    await caughtUp(cell, [...'abcdez']);
  });
});
