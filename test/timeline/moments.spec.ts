import { rmSync } from 'node:fs';
import { beforeAll, describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import { describeMoment } from '../../src/engine/policy/moments.js';
import { listSnapshots } from '../snapshots/helpers.js';
import { startCell } from '../support/test-cell.js';
import { settled } from './timeline-client.js';

const NOTHING = { tables: [], databaseBytes: 0, filesAdded: 0, filesChanged: 0, filesRemoved: 0 };
const deleted = (name: string, rows: number) => ({ name, added: 0, changed: 0, deleted: rows });

it.each([
  [
    { tables: [deleted('tasks', 1212)], filesRemoved: 3 },
    '1,212 rows of tasks deleted, 3 files removed',
  ],
  [
    { tables: [1, 2, 3, 4, 5].map((rows) => deleted(`t${rows}`, rows)) },
    '5 rows of t5 deleted, 4 rows of t4 deleted, 3 rows of t3 deleted, 3 rows of 2 other tables deleted',
  ],
  [{ databaseBytes: 4096 }, 'The database changed'],
])('puts a moment into words', (changes, words) => {
  expect(describeMoment({ ...NOTHING, ...changes })).toBe(words);
});

describe('the moments of a timeline', () => {
  let cell;
  const fill = (table: string, from: number, to: number) =>
    `WITH RECURSIVE n(i) AS (SELECT ${from} UNION ALL SELECT i + 1 FROM n WHERE i < ${to})
     INSERT INTO ${table} SELECT i, hex(randomblob(iif(i % 100, 200, 5000))) FROM n;`;
  const commit = (sql: string) =>
    new Database(cell.path('relay.db')).exec(`BEGIN; ${sql}; COMMIT`).close();

  beforeAll(async () => {
    cell = await startCell();
    commit(`CREATE TABLE wine (id INTEGER PRIMARY KEY, v); CREATE TABLE old (id INTEGER PRIMARY KEY, v);
      CREATE TABLE tags (id TEXT, v, PRIMARY KEY (id)) WITHOUT ROWID; ${fill('tags', 1, 900)}
      ${fill('wine', 1, 6000)} ${fill('old', 1, 40)}`);
    cell.write('outputs/report.txt', 'report');
    await cell.http.put('/api/timeline/settings', { enabled: true });
    await settled(cell.http);
  });

  it('say what they did to rows and files, with the largest losses first', async () => {
    for (const change of [
      () => commit(`DROP TABLE old; UPDATE wine SET v = 'x' WHERE id BETWEEN 11 AND 17`),
      () =>
        commit(`DELETE FROM wine WHERE id BETWEEN 1001 AND 5000; ${fill('wine', 7001, 11_000)}`),
      () => commit('DELETE FROM wine WHERE id IN (3, 9000)'),
      () => rmSync(cell.path('outputs/report.txt')),
    ]) {
      change();
      await settled(cell.http);
    }
    const { moments } = (await cell.http.get('/api/timeline/moments?limit=4')).body;
    expect(moments.map(({ summary }) => summary)).toEqual([
      '4,000 rows of wine deleted, 4,000 rows of wine added',
      '40 rows of old deleted, 7 rows of wine changed',
      '2 rows of wine deleted',
      '1 file removed',
    ]);
    const { at, before } = moments[2];
    const { stdout } = await cell.run(['timeline', 'moments', '--from', at, '--to', at]);
    expect(stdout).toContain(
      `2 rows of wine deleted\n  relay-ops revert --from ${before} --to ${at} `,
    );
  });

  it('count the rows of a table without a rowid', async () => {
    commit(
      `DELETE FROM tags WHERE id % 3 = 0; UPDATE tags SET v = 'x' WHERE id % 30 = 1; ${fill('tags', 901, 905)}`,
    );
    await settled(cell.http);
    const { moments } = (await cell.http.get('/api/timeline/moments')).body;
    expect(moments.flatMap(({ tables }) => tables).filter(({ name }) => name === 'tags')).toEqual([
      { name: 'tags', deleted: 300, changed: 30, added: 5 },
    ]);
  });

  it('leave no snapshot behind when they are previewed', async () => {
    const previews = async () =>
      (await listSnapshots(cell)).filter(({ label }) => label.startsWith('Timeline at'));
    const at = await settled(cell.http);
    expect((await cell.run(['snapshot', 'diff', '--at', at])).code).toBe(0);
    expect(await previews()).toEqual([]);

    const { body } = await cell.http.post('/api/timeline/previews', { at });
    await cell.runJobs();
    expect(await previews()).toMatchObject([{ id: body.id }]);
    await cell.runJobs(2 * 3_600_000);
    // The verification was due too, and a snapshot that it reads goes in the next turn.
    await cell.runJobs(6 * 60_000);
    expect(await previews()).toEqual([]);
  });
});
