import { randomBytes } from 'node:crypto';
import { appendFileSync, existsSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import { Bundles } from '../../src/engine/offsite/bundle/bundles.js';
import { Vaults } from '../../src/engine/offsite/vault/vaults.js';
import { Scheduler } from '../../src/engine/scheduler.js';
import { Retention } from '../../src/engine/snapshots/retention.js';
import { Snapshots } from '../../src/engine/snapshots/snapshots.js';
import { Tokens } from '../../src/platform/access/tokens.js';
import { receiver } from '../monitoring/receiver.js';
import { createBundle, Offsite } from '../recovery/support.js';
import { CellFolder } from '../support/cell-folder.js';
import { tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { Http } from '../support/http.js';
import { outputOf } from '../support/printed.js';
import { startCell, type TestCell } from '../support/test-cell.js';
import { settled } from '../timeline/timeline-client.js';
import { cellWithVault, Elsewhere, newKey, pointsOf, push, ROUTES } from '../vault/support.js';
import { addLogRows, listIds, restore, takeAutoSnapshot } from './helpers.js';

const report = (n: number, directory = 'outputs') => `${directory}/report-${n}.txt`;
const each = (from: number, to: number, act: (n: number) => unknown) => {
  for (let n = from; n < to; n++) act(n);
};
const addFiles = (cell: CellFolder, directory = 'outputs', count = 40) =>
  each(0, count, (n) => cell.write(report(n, directory), `${directory} ${n}`));
const scramble = (cell: CellFolder, directory = 'outputs') =>
  each(0, 40, (n) => cell.write(report(n, directory), randomBytes(64)));
const addProjects = (cell: CellFolder, count = 200) =>
  cell.sql(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})
    INSERT INTO projects (id, name, created_at, updated_at) SELECT hex(randomblob(16)), i, i, i FROM n`);

/** A turn of the schedule, with the retention that follows it. */
async function backUp(cell: TestCell) {
  const snapshot = await takeAutoSnapshot(cell);
  // Until it has been checked, retention keeps the one before it.
  await cell.server!.app.get(Snapshots).checks.checkInBackground(snapshot.id);
  // A scheduled verification may be reading a snapshot that is due to go.
  const retention = cell.server!.app.get(Retention);
  await retention.prune();
  await eventually(async () => {
    await retention.prune();
    expect((await retention.preview()).remove).toEqual([]);
  });
  return snapshot;
}

async function lossOf({ http }: TestCell): Promise<string | undefined> {
  const { reasons } = (await http.get('/api/snapshots/status')).body;
  return reasons.find(({ code }) => code === 'SUDDEN_LOSS')?.message;
}

async function cellWithWork(variables = {}, maxCount = '1') {
  const cell = await startCell(variables);
  await cell.http.put('/api/snapshots/settings', { maxCount });
  addFiles(cell);
  addProjects(cell);
  return { cell, good: await backUp(cell) };
}

/** Runs a command of a message as a user would: pasted into a shell, with no Cell in the environment. */
function runPrinted(message: string, pattern: RegExp, more = '') {
  return outputOf(`${pattern.exec(message)![0]} ${more}`);
}

describe('a sudden loss', () => {
  it('alerts, outlasts retention and relay-ops.db, and ends with the printed restore', async () => {
    const hook = await receiver();
    const { cell, good } = await cellWithWork({ RELAY_ALERT_URL: hook.url });
    scramble(cell);
    cell.sql('DELETE FROM projects WHERE created_at > 2');
    for (let turn = 0; turn < 3; turn++) await backUp(cell);

    const message = (await lossOf(cell))!;
    expect(message).toContain('40 of 40 files in outputs/');
    expect(message).toContain('198 of 200 rows of the table projects');
    await eventually(() => expect(JSON.stringify(hook.calls)).toContain('SUDDEN_LOSS'));

    await cell.stop();
    for (const name of readdirSync(cell.root))
      if (name.startsWith('relay-ops.db')) rmSync(cell.path(name));
    await cell.start();
    const last = await backUp(cell);
    expect([await listIds(cell), await lossOf(cell)]).toEqual([[last.id, good.id], message]);

    await cell.stop();
    await runPrinted(message, /relay-ops snapshot restore .*/, '--yes');
    await cell.start();
    expect([cell.read(report(7)), await lossOf(cell)]).toEqual(['outputs 7', undefined]);
  });

  it('is acknowledged by an admin alone, with an audit entry, and the copy stays', async () => {
    const { cell, good } = await cellWithWork();
    cell.sql('DROP TABLE projects');
    await backUp(cell);
    const message = (await lossOf(cell))!;
    await cell.stop();
    expect(await runPrinted(message, /relay-ops acknowledge-loss --data-dir \S*[^.\s]/)).toContain(
      '200 of 200 rows',
    );

    await cell.start({ RELAY_API_TOKEN: 'owner' });
    const as = (token) => new Http(cell.http.url, { Authorization: `Bearer ${token}` });
    cell.http = as('owner');
    await backUp(cell);
    expect(await lossOf(cell)).toBeUndefined();
    expect(await listIds(cell)).toContain(good.id);

    rmSync(cell.path('outputs'), { recursive: true });
    await backUp(cell);
    const { token } = await cell.server!.app.get(Tokens).create('cron', 'backup');
    expect((await as(token).post('/api/snapshots/loss/acknowledge')).status).toBe(403);
    expect((await cell.http.post('/api/snapshots/loss/acknowledge')).body).toMatchObject({
      acknowledged: [{ summary: '40 of 40 files in outputs/ were removed or rewritten' }],
    });
    const audit = JSON.stringify((await cell.http.get('/api/audit')).body);
    expect(audit.match(/loss\/acknowledge|acknowledge-loss/g)).toHaveLength(2);
  });

  it('stops retention while its record is damaged', async () => {
    const { cell, good } = await cellWithWork();
    scramble(cell);
    await backUp(cell);
    cell.write('snapshots/.losses.json', '[{"noti');
    await expect(backUp(cell)).rejects.toMatchObject({ code: 'LOSS_RECORD_DAMAGED' });
    expect(await lossOf(cell)).toContain('is damaged');
    expect(await listIds(cell)).toContain(good.id);

    await cell.http.post('/api/snapshots/loss/acknowledge');
    expect(await lossOf(cell)).toBeUndefined();
  });

  it('is noticed when it is spread over more backups than are kept', async () => {
    const { cell, good } = await cellWithWork();
    for (let step = 0; step < 4; step++) {
      expect(await lossOf(cell)).toBeUndefined();
      each(5 * step, 5 * step + 5, (n) => rmSync(cell.path(report(n))));
      await backUp(cell);
    }
    expect(await lossOf(cell)).toMatch(new RegExp(`20 of 40 files .* restore ${good.id}`));

    await cell.http.post(`/api/snapshots/${good.id}/restore-items`, { paths: ['outputs'] });
    expect(await lossOf(cell)).toBeUndefined();
  });

  it('is not hidden by as many new rows, or by one file that is left of many alike', async () => {
    const { cell } = await cellWithWork();
    addProjects(cell, 5000);
    each(0, 40, (n) => cell.write(report(n, 'exports'), 'alike'));
    await backUp(cell);
    cell.sql('DELETE FROM projects');
    addProjects(cell, 5200);
    each(1, 40, (n) => rmSync(cell.path(report(n, 'exports'))));
    await backUp(cell);
    expect(await lossOf(cell)).toMatch(/39 of 40 files in exports\/.*5200 of 5200 rows/);
  });

  it('includes overwritten rows and other databases, but no edits, move or restore', async () => {
    const { cell } = await cellWithWork({}, '9');
    const change = (path: string, sql: string) => new Database(cell.path(path)).exec(sql).close();
    cell.write('apps/shop/app.yaml', 'id: shop');
    change(
      'apps/shop/old.db',
      `CREATE TABLE orders (id INTEGER PRIMARY KEY, note); CREATE TABLE filler AS SELECT zeroblob(99000)`,
    );
    change('relay-auth.db', `CREATE TABLE user AS SELECT 1; CREATE TABLE session AS SELECT 1`);
    const addOrders = (path: string) =>
      change(
        path,
        `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300) INSERT INTO orders SELECT i, i FROM n`,
      );
    const empty = await backUp(cell);
    addOrders('apps/shop/old.db');
    await backUp(cell);
    await cell.http.post(`/api/snapshots/${empty.id}/restore-items`, {
      paths: ['apps/shop/old.db'],
    });
    await backUp(cell);
    addOrders('apps/shop/old.db');
    await backUp(cell);
    renameSync(cell.path('apps/shop/old.db'), cell.path('apps/shop/data.db'));
    change('apps/shop/data.db', 'DELETE FROM orders WHERE id = 1');
    change('relay-auth.db', 'DELETE FROM session');
    cell.sql(`UPDATE projects SET name = name || '!', status = 'completed', updated_at = 9999`);
    await backUp(cell);
    expect(await lossOf(cell)).toBeUndefined();

    cell.sql(`UPDATE projects SET name = 'Oops'`);
    change('apps/shop/data.db', 'DELETE FROM orders; DELETE FROM filler; VACUUM');
    change('relay-auth.db', 'DELETE FROM user');
    await backUp(cell);
    const message = await lossOf(cell);
    expect(message).toMatch(/\d+ of 200 rows of the table projects were overwritten/);
    expect(message).toContain('300 of 300 rows of the database apps/shop/data.db went');
    expect(message).toContain('1 of 1 rows of the database relay-auth.db went');
  });

  it('includes a database of small tables, whatever is restored or written beside it', async () => {
    const { cell } = await cellWithWork({}, '9');
    const fill = (path: string, table: string, rows: number) =>
      new Database(cell.path(path))
        .exec(
          `CREATE TABLE ${table} (id INTEGER PRIMARY KEY, note);
           WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${rows})
           INSERT INTO ${table} SELECT i, zeroblob(600) FROM n`,
        )
        .close();
    cell.write('apps/crm/index.html', 'first');
    for (const table of ['leads', 'deals']) fill('apps/crm/data.db', table, 90);
    const good = await backUp(cell);

    cell.write('apps/crm/index.html', 'second');
    await cell.http.post(`/api/snapshots/${good.id}/restore-items`, {
      paths: ['apps/crm/index.html'],
    });
    rmSync(cell.path('apps/crm/data.db'));
    fill('apps/other.db', 'visits', 500);
    await backUp(cell);

    const message = await lossOf(cell);
    expect(message).toContain('180 of 180 rows of the database apps/crm/data.db went');

    await runPrinted(message, /relay-ops snapshot restore .*/, '--yes');
    expect([await lossOf(cell), existsSync(cell.path('apps/other.db'))]).toEqual([undefined, true]);
  });

  it('includes a document that loses its file, but not one that is deleted', async () => {
    const { cell } = await cellWithWork();
    await cell.http.upload('kept.txt', 'kept');
    await cell.http.upload('deleted.txt', 'deleted');
    await backUp(cell);
    const [deleted, kept] = cell.sql('SELECT * FROM documents ORDER BY original_name');
    await cell.http.delete(`/api/documents/${deleted.id}`);
    await backUp(cell);
    expect(await lossOf(cell)).toBeUndefined();

    rmSync(cell.path('uploads', kept.filename));
    await backUp(cell);
    expect(await lossOf(cell)).toContain('1 of 1 documents lost their files');
  });

  it('is none where files move, grow, rotate or are left out, or a table is renamed', async () => {
    const { cell } = await cellWithWork({}, '0');
    for (const directory of ['exports', 'logs', 'sessions', 'apps']) addFiles(cell, directory);
    addFiles(cell, 'workshop', 19);
    cell.write(report(19, 'workshop'), randomBytes(9 * 1024 * 1024));
    await backUp(cell);

    renameSync(cell.path('outputs'), cell.path('exports', 'moved'));
    each(0, 40, (n) => appendFileSync(cell.path(report(n, 'exports')), ' and more'));
    each(0, 19, (n) => rmSync(cell.path(report(n, 'workshop'))));
    appendFileSync(cell.path(report(19, 'workshop')), 'more');
    scramble(cell, 'logs');
    rmSync(cell.path('sessions'), { recursive: true });
    expect(
      (await cell.http.put('/api/snapshots/settings', { exclude: ['/apps/*.txt'] })).status,
    ).toBe(200);
    cell.sql('ALTER TABLE projects RENAME TO ventures');
    await backUp(cell);
    expect(await lossOf(cell)).toBeUndefined();
  });

  it('is none after our own log retention, restore and clear, but is one right after them', async () => {
    const cell = await startCell({ RELAY_STAGING: 'true' });
    const empty = await backUp(cell);
    addProjects(cell);
    addLogRows(cell, 500);
    const full = await backUp(cell);
    const acts = [
      async () => {
        await cell.http.put('/api/logs/settings', { maxAgeDays: '1' });
        await eventually(() => expect(cell.sql('SELECT 1 FROM agent_logs')).toHaveLength(1));
        await cell.http.put('/api/logs/settings', { maxAgeDays: '0' });
      },
      () => cell.http.post(`/api/snapshots/${empty.id}/restore-items`, { tables: ['projects'] }),
      () => restore(cell, full.id),
      () => cell.http.post('/api/data/clear', {}),
      () => restore(cell, full.id),
      () => restore(cell, empty.id),
    ];
    const left = [];
    for (const act of acts) {
      await act();
      await backUp(cell);
      left.push((await lossOf(cell)) ?? cell.sql('SELECT 1 FROM projects').length);
    }
    expect(left).toEqual([200, 0, 200, 0, 200, 0]);
    await cell.stop();
    rmSync(cell.path('relay-ops.db'));
    expect(await lossOf(await cell.start())).toBeUndefined();

    await restore(cell, full.id);
    cell.sql('DELETE FROM projects');
    await backUp(cell);
    expect(await lossOf(cell)).toContain(`restore ${full.id}`);
  });

  it('is noticed where only the timeline saw the good state, which becomes a snapshot', async () => {
    const cell = await startCell();
    await cell.http.put('/api/snapshots/settings', { maxCount: '1' });
    await cell.http.put('/api/timeline/settings', { enabled: true });
    await backUp(cell);
    addFiles(cell);
    const before = await settled(cell.http);
    rmSync(cell.path('outputs'), { recursive: true });
    await settled(cell.http);
    await backUp(cell);
    await backUp(cell);

    const [, id] = /40 of 40 files .* restore (\S+)/.exec((await lossOf(cell))!)!;
    expect((await cell.http.get(`/api/snapshots/${id}/files?prefix=outputs`)).body.total).toBe(40);

    // Another rule for what is saved begins a new chain, which leaves the first above the cap.
    const chains = () =>
      readdirSync(cell.path('snapshots', '.timeline')).map((name) => parseInt(name));
    for (const next of [2, 3]) {
      await cell.http.put('/api/snapshots/settings', { exclude: [`*.${next}`] });
      await eventually(() => expect(chains()).toContain(next));
      await settled(cell.http);
    }
    await eventually(async () => {
      await cell.http.put('/api/timeline/settings', { maxBytes: 1 });
      expect(chains()).toEqual([1, 3]);
    });
    expect((await cell.http.post('/api/timeline/snapshots', { at: before })).status).toBe(201);
  });
});

describe('off-site', () => {
  /** Runs the vault's job whether or not it is due. */
  function pushOnSchedule(cell: TestCell) {
    const jobs = cell.server!.app.get(Scheduler)['jobs']();
    return jobs.find(({ name }) => name === 'vault-push:default')!.run();
  }

  it('a vault gets the good state at once, and no prune from anywhere takes it', async () => {
    const [vault, key, elsewhere] = [tempDirectory(), await newKey(), new Elsewhere()];
    const cell = await cellWithVault(vault, key);
    await cell.http.put(`${ROUTES}/settings`, {
      enabled: true,
      interval: '1d',
      maxCount: '1',
      keepHourly: '0',
      keepDaily: '0',
      keepWeekly: '0',
      keepMonthly: '0',
    });
    await eventually(() => expect(cell.server!.app.get(Vaults).view().pointCount).toBe(1));
    addFiles(cell);
    const good = await eventually(() => backUp(cell));
    scramble(cell);
    await backUp(cell);

    const at = good.createdAt.toISOString();
    await eventually(async () => {
      const [newest, second] = await pointsOf(cell);
      expect([newest.createdAt > at, second?.createdAt]).toEqual([true, at]);
    });
    await eventually(() => pushOnSchedule(cell));
    await eventually(() => cell.server!.app.get(Vaults).prune());
    await cell.stop();

    expect((await elsewhere.prune(vault, { maxCount: '1' })).keep).toHaveLength(2);
    expect((await elsewhere.restore(vault, key)).warnings).toContainEqual(
      expect.stringContaining(`--at ${at}`),
    );
    const target = `${tempDirectory()}/cell`;
    await elsewhere.restore(vault, key, { at: good.createdAt.getTime(), target });
    expect(readFileSync(`${target}/${report(7)}`, 'utf8')).toBe('outputs 7');
  });

  it('the good state becomes a bundle, which stays', async () => {
    const offsite = new Offsite();
    const { cell, good } = await cellWithWork(offsite.variables);
    await cell.http.put('/api/recovery/settings', { maxCount: '1' });
    scramble(cell);
    const bundles = cell.server!.app.get(Bundles);
    for (let turn = 0; turn < 3; turn++) await bundles.createAndPrune();

    const [newest, held, ...rest] = (await bundles.list()).bundles;
    expect([held.snapshotId, rest]).toEqual([good.id, []]);
    expect(newest.createdAt > held.createdAt).toBe(true);
    const latest = await cell.http.post('/api/recovery/verify', { bundleFile: 'latest' });
    expect(latest.body.warnings).toContainEqual(
      expect.stringContaining(`restore ${held.bundleFile}`),
    );
    const drill = await cell.http.post('/api/recovery/drill', { bundleFile: held.bundleFile });
    expect(drill.body.receipt.status).toBe('verified');
  });

  it('copies made on request push out no scheduled one, and are bounded', async () => {
    const offsite = new Offsite();
    const cell = await cellWithVault(tempDirectory(), await newKey(), offsite.variables);
    const [vaults, bundles] = [cell.server!.app.get(Vaults), cell.server!.app.get(Bundles)];
    await pushOnSchedule(cell);
    await bundles.createAndPrune();
    const scheduled = [await pointsOf(cell), (await bundles.list()).bundles, await listIds(cell)];
    for (let turn = 0; turn < 3; turn++) {
      await push(cell);
      await createBundle(cell);
    }

    const rules = {
      maxCount: '1',
      keepHourly: '0',
      keepDaily: '1',
      keepWeekly: '0',
      keepMonthly: '0',
    };
    await vaults.prune('default', { rules });
    await bundles.prune(rules);
    const { keep } = await cell.server!.app.get(Retention).preview(rules);
    expect([
      (await pointsOf(cell)).slice(1),
      (await bundles.list()).bundles.slice(1),
      keep.slice(2).map(({ id }) => id),
    ]).toEqual(scheduled);
  });
});
