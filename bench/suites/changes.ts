import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { withDatabase } from '../../src/engine/base/sqlite/database-file.js';
import { median, seconds, settleDisk, succeeded, untilVerified, withServer } from '../measure.js';
import { Restic } from '../rivals.js';
import { buildStandardCell } from '../standard-cell.js';
import type { Suite } from '../suite.js';
import { following } from '../timeline/followed-cell.js';

const [ROWS, SNAPSHOTS] = [10_000, 100];

const ADD_TABLE = `
  INSERT INTO user_tables (id, name, row_count, created_at, updated_at) VALUES ('wine', 'Wine cellar', ${ROWS}, 1, 1);
  WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${ROWS})
  INSERT INTO user_table_rows (id, table_id, data, position, created_at, updated_at)
    SELECT hex(randomblob(18)), 'wine', json_object('bottle', n), n, 1, 1 FROM numbers`;
const DELETE_TABLE = 'DELETE FROM user_table_rows; DELETE FROM user_tables';

const suite: Suite = async ({ scale, runs, directory, report }) => {
  const [root, target] = [join(directory, 'cell'), join(directory, 'restored')];
  const database = join(root, 'relay.db');
  const execute = (sql: string) => void withDatabase(database, (db) => db.exec(sql));
  const restic = new Restic(join(directory, 'restic'));
  await buildStandardCell(root, scale);
  await restic.init();
  execute(ADD_TABLE);
  const resticId = await restic.backUp(root);

  await withServer(root, async (server) => {
    const { http } = server;
    const snapshot = async () =>
      ((await succeeded(http.post('/api/snapshots'))).body as { id: string }).id;
    /** A time at which the timeline has all that was written so far. */
    const recordedTime = async () => {
      for (const asked = Date.now(); ;) {
        const { ranges } = (await succeeded(http.get('/api/timeline'))).body as {
          ranges: { to: string }[];
        };
        const end = ranges.at(-1)?.to ?? '';
        // A moment is dated when it ends, so one that began before may be dated after.
        if (Date.parse(end) > asked + 1500) return end;
        await sleep(100);
      }
    };
    const from = await snapshot();
    execute(DELETE_TABLE);
    const to = await snapshot();
    // Otherwise the checks of the new snapshots would share the processor with the first restore.
    for (const id of [from, to]) await succeeded(http.post(`/api/snapshots/${id}/verify`));

    const compare = async (name: string, path: string, request: () => object | Promise<object>) => {
      const [ours, theirs]: [number[], number[]] = [[], []];
      for (let run = 0; run < runs; run++) {
        const body = await request();
        rmSync(target, { recursive: true, force: true });
        await settleDisk();
        theirs.push(await seconds(() => restic.restoreOnly(resticId, target, ['relay.db'])));
        await settleDisk();
        let safetyId = '';
        ours.push(
          await seconds(async () => {
            const answer = await succeeded(http.post(`/api/snapshots/${path}`, body));
            safetyId = (answer.body as { preRestoreSnapshotId: string }).preRestoreSnapshotId;
          }),
        );
        await untilVerified(http, safetyId);
        const count = withDatabase(database, (db) =>
          db.prepare('SELECT count(*) FROM user_table_rows').pluck().get(),
        );
        if (count !== ROWS) throw new Error('The table is not back');
      }
      report({ name: `${name}, with its safety snapshot`, value: median(ours), unit: 's' });
      report({
        name: `${name}, time over restic's for the database`,
        value: median(ours) / median(theirs),
        unit: 'x',
        atMost: 1,
      });
    };
    const afterDeletion = (body: object) => () => {
      execute(DELETE_TABLE);
      return body;
    };
    await compare(
      'undeleting a table',
      `${from}/restore-items`,
      afterDeletion({ records: [{ kind: 'table', id: 'wine' }] }),
    );
    await compare('reverting between snapshots', 'revert', afterDeletion({ from, to }));
    await following(server, () =>
      compare('reverting a moment', 'revert', async () => {
        const before = await recordedTime();
        execute(DELETE_TABLE);
        return { from: before, to: await recordedTime() };
      }),
    );
    execute(DELETE_TABLE);

    for (let taken = 2 + 3 * runs; taken < SNAPSHOTS * Math.min(scale, 1) - 1; taken++)
      await snapshot();
    await untilVerified(http, await snapshot());
    const search = async (path: string, times: number) => {
      const results = [];
      for (let run = 0; run < times; run++)
        results.push(await seconds(() => succeeded(http.get(path))));
      return median(results);
    };
    const deleted = '/api/snapshots/history?deleted=all&search=wine';
    report({ name: 'first search of deleted records', value: await search(deleted, 1), unit: 's' });
    const ratio = (await search(deleted, 9)) / (await search('/api/documents?search=wine', 9));
    report({
      name: 'a later search, time over a document search',
      value: ratio,
      unit: 'x',
      atMost: 5,
    });
  });
};

export default suite;
