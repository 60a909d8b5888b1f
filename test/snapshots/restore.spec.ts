import { randomUUID } from 'node:crypto';
import {
  appendFileSync,
  chmodSync,
  cpSync,
  existsSync,
  linkSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it, jest } from '@jest/globals';
import Database from 'better-sqlite3';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { CodedError } from '../../src/engine/base/errors.js';
import { WorkerPool } from '../../src/engine/base/workers/worker-pool.js';
import { ProcessPool } from '../../src/engine/base/workers/worker-process.js';
import { WriteGate } from '../../src/platform/database/write-gate.js';
import { cleanUp, tempDirectory } from '../support/cleanup.js';
import { startCell } from '../support/test-cell.js';
import { readTree } from '../support/tree.js';
import {
  addLogRows,
  addProject,
  flipByte,
  heldAtPause,
  listSnapshots,
  noise,
  partOf,
  projectNames,
  restore,
  restoreByHand,
  rewriteManifest,
  rot,
  scratchLeftIn,
  takeSnapshot,
} from './helpers.js';
import { databaseFileOf, hasDatabaseLog, indexOf } from './parts.js';

let shared;

beforeAll(async () => {
  shared = await startCell();
});

/** Empties the shared Cell, unless the test brings one that it may restart or reconfigure. */
async function cellWithSnapshot(cell = shared) {
  for (const { id } of await listSnapshots(cell)) await cell.http.delete(`/api/snapshots/${id}`);
  for (const table of ['documents', 'tasks', 'projects']) cell.sql(`DELETE FROM ${table}`);
  for (const top of ['outputs', 'exports', 'licenses'])
    rmSync(cell.path(top), { recursive: true, force: true });

  cell.write('outputs/kept.txt', 'kept');
  cell.write('outputs/edited.txt', 'old');
  cell.write('licenses/unchanged.txt', 'unchanged');
  addProject(cell, 'old');
  const [snapshot, saved] = [await takeSnapshot(cell), readTree(cell.root)];
  cell.write('outputs/edited.txt', 'new');
  cell.write('exports/added.txt', 'added');
  addProject(cell, 'new');
  return { cell, snapshot, saved, edited: readTree(cell.root) };
}

describe('restore', () => {
  it('is live at once, can be undone, and rolls back neither the list nor the backup settings', async () => {
    const { cell, snapshot, saved, edited } = await cellWithSnapshot(await startCell());
    const later = await takeSnapshot(cell);
    await cell.http.put('/api/snapshots/settings', { maxCount: 1, interval: '3h' });
    cell.write('codex/login', 'not ours to replace');
    const untouched = statSync(cell.path('outputs/kept.txt')).ino;

    const answer = await cell.http.post(`/api/snapshots/${snapshot.id}/restore`);

    expect(answer).toMatchObject({ status: 200 });
    expect(answer.body).toEqual({
      success: true,
      requiresRestart: true,
      applied: true,
      preRestoreSnapshotId: expect.any(String),
      message: 'Restore complete. Please restart the server to load the restored database.',
    });
    expect(readTree(cell.root)).toEqual(saved);
    expect((await cell.http.get('/api/projects')).body).toMatchObject([{ name: 'old' }]);
    expect([statSync(cell.path('outputs/kept.txt')).ino, cell.read('codex/login')]).toEqual([
      untouched,
      'not ours to replace',
    ]);
    expect(await scratchLeftIn(cell.root)).toEqual([]);

    await cell.restart();
    const safetyId = answer.body.preRestoreSnapshotId;
    expect((await cell.http.get('/api/snapshots/settings')).body).toMatchObject({
      maxCount: '1',
      interval: '3h',
    });
    expect(await listSnapshots(cell)).toMatchObject([
      { id: safetyId, type: 'auto', status: 'completed', safetyFor: snapshot.id },
      { id: later.id, status: 'completed' },
      { id: snapshot.id, status: 'completed' },
    ]);
    for (const id of [safetyId, later.id]) {
      await restore(cell, id);
      expect([readTree(cell.root), projectNames(cell)]).toEqual([edited, ['new', 'old']]);
    }
  });

  it('refuses while tasks run, and names them', async () => {
    const { cell, snapshot, edited } = await cellWithSnapshot();
    cell.insert('tasks', {
      id: 't1',
      title: 'Count stock',
      status: 'running',
      created_at: 1,
      updated_at: 1,
    });

    expect(await cell.http.post(`/api/snapshots/${snapshot.id}/restore`)).toMatchObject({
      status: 409,
      body: {
        error: '1 task(s) are currently running. Stop them before restoring.',
        runningTasks: [{ id: 't1', title: 'Count stock' }],
      },
    });
    expect([readTree(cell.root), (await listSnapshots(cell)).length]).toEqual([edited, 1]);
  });

  it('takes writes until it has staged all, and has them in its one safety snapshot', async () => {
    const { cell, snapshot, saved } = await cellWithSnapshot();
    const gate = cell.server.app.get(WriteGate);
    const closeFor = gate.closeFor.bind(gate);
    let upload;
    jest.spyOn(gate, 'closeFor').mockImplementationOnce(async (reason, work) => {
      upload = await cell.http.upload('late.png', 'late');
      return closeFor(reason, work);
    });

    const safetyId = await restore(cell, snapshot.id);

    expect([upload.status, cell.sql('SELECT id FROM documents')]).toEqual([201, []]);
    expect(readTree(cell.root)).toEqual(saved);
    expect((await listSnapshots(cell)).map(({ id }) => id)).toEqual([safetyId, snapshot.id]);
    await restore(cell, safetyId);
    expect(cell.sql('SELECT id FROM documents')).toEqual([{ id: upload.body.id }]);
    expect(cell.read(`uploads/${upload.body.filename}`)).toBe('late');
  });

  it.each([
    ['a file that matched is edited', (cell) => cell.write('outputs/kept.txt', 'late')],
    ['a file that is staged is edited', (cell) => cell.write('outputs/edited.txt', 'late')],
    ['a file is added', (cell) => cell.write('licenses/late.txt', 'late')],
    ['a file is removed', (cell) => rmSync(cell.path('outputs/kept.txt'))],
    ['a mode is changed', (cell) => chmodSync(cell.path('outputs/kept.txt'), 0o600)],
    ['a row is added', (cell) => addProject(cell, 'late')],
  ])('catches up when, after its first safety snapshot, %s', async (_name, change) => {
    const { cell, snapshot, saved } = await cellWithSnapshot();
    const state = () => [readTree(cell.root), projectNames(cell)];
    const withoutFolders = ([tree, names]) => [
      Object.entries(tree).filter(([path]) => path.endsWith('.txt') && !path.includes('/.')),
      names,
    ];
    const finish = await heldAtPause(cell, snapshot.id);
    change(cell);
    const changed = withoutFolders(state());

    const { body } = await finish();

    expect(state()).toEqual([saved, ['old']]);
    await restore(cell, body.preRestoreSnapshotId);
    expect(withoutFolders(state())).toEqual(changed);
  });

  it('cancels only the tasks that run when writes pause', async () => {
    const { cell } = await cellWithSnapshot();
    for (const id of ['ends', 'runs'])
      cell.insert('tasks', { id, title: id, status: 'running', created_at: 1, updated_at: 1 });
    const finish = await heldAtPause(cell, (await takeSnapshot(cell)).id, {}, 'cancelTasks=true');
    cell.sql("UPDATE tasks SET status = 'completed' WHERE id = 'ends'");

    expect((await finish()).body.cancelledTasks).toMatchObject([{ id: 'runs' }]);

    expect(cell.sql("SELECT id FROM tasks WHERE status = 'cancelled'")).toEqual([{ id: 'runs' }]);
  });

  describe('whose worker process dies', () => {
    /** The task that swaps does `work` in place of its own, and then gives no answer. */
    function dieAfter(work: (proceed: () => Promise<unknown>, id: string) => unknown) {
      const { run } = ProcessPool.prototype;
      const spy = jest
        .spyOn(ProcessPool.prototype, 'run')
        .mockImplementation(async function (call) {
          if (call.name !== 'applyRestore') return run.call(this, call);
          await work(() => run.call(this, call), call.args[0].id);
          throw new CodedError('failed', 'WORKER_STOPPED', 'The worker process ended.');
        });
      cleanUp(() => spy.mockRestore());
    }

    it('after the commit has succeeded, and can be undone', async () => {
      const { cell, snapshot, saved } = await cellWithSnapshot();
      dieAfter((proceed) => proceed());

      const safetyId = await restore(cell, snapshot.id);

      expect(readTree(cell.root)).toEqual(saved);
      expect((await cell.http.get('/api/snapshots/restores')).body.undo.snapshotId).toBe(safetyId);
    });

    it('amid the swap is rolled back at once, and the Cell takes writes', async () => {
      const { cell, snapshot } = await cellWithSnapshot();
      const edited = cell.read('outputs/edited.txt');
      dieAfter((_, id) => {
        const folder = 'outputs/.relay-ops-restore';
        const moves = [['outputs/edited.txt', `${folder}/old-0`]];
        const journal = { version: 1, id, workDirectories: [folder], moves, before: [], after: [] };
        cell.write('.relay-ops/restore-journal.json', JSON.stringify(journal));
        renameSync(cell.path(moves[0][0]), cell.path(moves[0][1]));
      });

      expect((await cell.http.post(`/api/snapshots/${snapshot.id}/restore`)).status).toBe(500);

      expect(cell.read('outputs/edited.txt')).toBe(edited);
      expect((await cell.http.post('/api/projects', { name: 'later' })).status).toBe(201);
    });
  });

  it('stages a hard link anew if the live file that it names is written to meanwhile', async () => {
    const { cell } = await cellWithSnapshot();
    linkSync(cell.path('outputs/kept.txt'), cell.path('outputs/link.txt'));
    const { id } = await takeSnapshot(cell);
    rmSync(cell.path('outputs/link.txt'));
    const finish = await heldAtPause(cell, id);
    appendFileSync(cell.path('outputs/kept.txt'), ' and more');

    expect((await finish()).status).toBe(200);

    expect([cell.read('outputs/kept.txt'), cell.read('outputs/link.txt')]).toEqual([
      'kept',
      'kept',
    ]);
  });

  it('holds its preview against what is written after its first safety snapshot', async () => {
    const { cell, snapshot } = await cellWithSnapshot();
    const preview = await cell.http.post(`/api/snapshots/${snapshot.id}/restore`, { dryRun: true });
    const finish = await heldAtPause(cell, snapshot.id, {
      previewToken: preview.body.previewToken,
    });
    cell.write('outputs/late.txt', 'late');

    expect((await finish()).body.code).toBe('PREVIEW_OUTDATED');

    expect([cell.read('outputs/late.txt'), await scratchLeftIn(cell.root)]).toEqual(['late', []]);
    expect(await listSnapshots(cell)).toHaveLength(1);
  });

  it('does not write a database that is equal, unless it is written to meanwhile', async () => {
    const { cell } = await cellWithSnapshot();
    const [{ id }, saved] = [await takeSnapshot(cell), readTree(cell.root)];
    // SQLite's backup gives its target a new schema version, and so does the first marker.
    const schemaVersion = () => cell.sql('SELECT * FROM pragma_schema_version');
    cell.write('outputs/kept.txt', 'first');
    await restore(cell, id);
    const [again, before] = [await takeSnapshot(cell), schemaVersion()];

    cell.write('outputs/kept.txt', 'second');
    await restore(cell, again.id);
    expect([readTree(cell.root), schemaVersion()]).toEqual([saved, before]);

    const third = await takeSnapshot(cell);
    cell.write('outputs/kept.txt', 'third');
    const finish = await heldAtPause(cell, third.id);
    addProject(cell, 'late');
    await finish();
    expect([readTree(cell.root), projectNames(cell)]).toEqual([saved, ['new', 'old']]);
  });

  it('reads only what it writes, so damage to a part that the Cell has whole does not stop it', async () => {
    const { cell, snapshot, saved } = await cellWithSnapshot();
    rot(partOf(snapshot, 'licenses'));

    await restore(cell, snapshot.id);

    expect(readTree(cell.root)).toEqual(saved);
  });

  it('refuses writes in its pause, keeps answering reads, and holds on to its snapshot', async () => {
    const { cell, snapshot } = await cellWithSnapshot();
    const finish = await heldAtPause(cell, snapshot.id);

    const refused = await cell.http.upload('late.txt', 'late');

    expect([refused.status, refused.headers.get('retry-after')]).toEqual([503, '2']);
    expect((await cell.http.get('/api/projects')).body).toHaveLength(2);
    expect(await cell.http.delete(`/api/snapshots/${snapshot.id}`)).toMatchObject({
      status: 409,
      body: { code: 'SNAPSHOT_IN_USE' },
    });
    expect((await finish()).status).toBe(200);
    expect((await cell.http.upload('late.txt', 'late')).status).toBe(201);
  });

  const file = (name) => (snapshot) => join(snapshot.filePath, name);
  const sharedPart = (snapshot) => partOf(snapshot, 'licenses');
  it.each([
    ['a flipped byte in a part', sharedPart, flipByte, 'SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH'],
    ['a part that has rotted unseen', sharedPart, rot, 'SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH'],
    [
      'a short part',
      sharedPart,
      (path) => truncateSync(path, 20),
      'SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH',
    ],
    ['a missing part', sharedPart, rmSync, 'SNAPSHOT_ARTIFACT_MISSING'],
    ['a damaged database', databaseFileOf, flipByte, 'SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH'],
    ['a missing database', databaseFileOf, rmSync, 'SNAPSHOT_ARTIFACT_MISSING'],
    ['a damaged index', indexOf, flipByte, 'SNAPSHOT_ARTIFACT_CHECKSUM_MISMATCH'],
    ['a damaged manifest', file('manifest.json'), flipByte, 'SNAPSHOT_MANIFEST_INVALID'],
    ['a missing manifest', file('manifest.json'), rmSync, 'SNAPSHOT_ARTIFACT_MISSING'],
  ])('refuses %s, and the next snapshot is good', async (_name, pathOf, damage, code) => {
    const { cell, snapshot } = await cellWithSnapshot();
    chmodSync(cell.path('licenses/unchanged.txt'), 0o600);
    const edited = readTree(cell.root);
    damage(pathOf(snapshot));

    expect(await cell.http.post(`/api/snapshots/${snapshot.id}/restore`)).toMatchObject({
      status: 500,
      body: { error: 'Failed to restore snapshot', code },
    });

    expect([readTree(cell.root), projectNames(cell), await scratchLeftIn(cell.root)]).toEqual([
      edited,
      ['new', 'old'],
      [],
    ]);
    expect(await listSnapshots(cell)).toMatchObject([{ damaged: true }]);
    const next = await takeSnapshot(cell);
    expect((await cell.http.post(`/api/snapshots/${next.id}/verify`)).body.ok).toBe(true);
  });

  it('does not share a damaged part that nothing has verified yet', async () => {
    const { cell, snapshot } = await cellWithSnapshot();
    flipByte(partOf(snapshot, 'licenses'));

    const next = await takeSnapshot(cell);

    expect((await cell.http.post(`/api/snapshots/${next.id}/verify`)).body.ok).toBe(true);
  });

  it('never builds its safety snapshot on a part that has rotted unseen', async () => {
    const { cell, snapshot, edited } = await cellWithSnapshot();
    rot(partOf(await takeSnapshot(cell), 'exports'));

    await restore(cell, await restore(cell, snapshot.id));

    expect(readTree(cell.root)).toEqual(edited);
  });

  it('leaves what its safety snapshot could not read, such as a name that is not UTF-8', async () => {
    const { cell, snapshot } = await cellWithSnapshot();
    cell.write('outputs/later/readable.txt', 'x');
    const latin1Name = Buffer.concat([
      Buffer.from(cell.path('outputs/later/caf')),
      Buffer.of(0xe9),
    ]);
    writeFileSync(latin1Name, 'only copy');

    const answer = await cell.http.post(`/api/snapshots/${snapshot.id}/restore`);

    expect(answer.body.warnings).toEqual([expect.stringMatching(/^outputs\/later\/caf. stays/)]);
    expect([existsSync(latin1Name), cell.read('outputs/edited.txt')]).toEqual([true, 'old']);
    expect(existsSync(cell.path('outputs/later/readable.txt'))).toBe(false);

    rmSync(cell.path('outputs/kept.txt'));
    symlinkSync(latin1Name, cell.path('outputs/kept.txt'));
    expect(await cell.http.post(`/api/snapshots/${snapshot.id}/restore`)).toMatchObject({
      status: 409,
      body: { code: 'RESTORE_WOULD_LOSE_DATA' },
    });
    rmSync(latin1Name);
  });

  it.each([
    [{ version: 6 }, 'format version 6, but this release reads up to version 5'],
    [
      { schemaContractVersion: 2 },
      'schema contract version 2, but this release reads up to version 1',
    ],
  ])('refuses a newer snapshot (%j), naming both versions', async (changes, detail) => {
    const { cell, snapshot, edited } = await cellWithSnapshot();
    rewriteManifest(snapshot, changes);

    const { body } = await cell.http.post(`/api/snapshots/${snapshot.id}/restore`);

    expect(body).toMatchObject({
      code: 'SNAPSHOT_VERSION_UNSUPPORTED',
      detail: expect.stringContaining(detail),
    });
    expect([readTree(cell.root), (await listSnapshots(cell)).length]).toEqual([edited, 1]);
  });

  it('refuses a newer schema, and migrates an older one with another page size', async () => {
    const cell = await startCell();
    cell.insert('relay_ops_migrations', { timestamp: 9e12, name: 'Future9000000000000' });
    const newer = await takeSnapshot(cell);
    cell.sql('DROP TABLE relay_ops_migrations');
    cell.sql('DROP TABLE user_table_rows');
    cell.sql('ALTER TABLE tasks DROP COLUMN max_turns');
    await cell.stop();
    const db = new Database(cell.path('relay.db'));
    db.exec('PRAGMA journal_mode = DELETE; PRAGMA page_size = 8192; VACUUM').close();
    const older = await createWithEngine(cell.root);
    for (const name of ['relay.db', 'snapshots'])
      renameSync(cell.path(name), cell.path(`${name}.away`));
    await (await cell.start()).stop();
    renameSync(cell.path('snapshots.away'), cell.path('snapshots'));
    await cell.start();

    const refused = await cell.http.post(`/api/snapshots/${newer.id}/restore`);
    await restore(cell, older);

    expect(refused.body).toMatchObject({
      code: 'SCHEMA_VERSION_UNSUPPORTED',
      detail: expect.stringMatching(/Future9000000000000.*up to \w+\d{13}/),
    });
    expect(cell.sql('SELECT max_turns FROM tasks, user_table_rows')).toEqual([]);
  });

  it('restores in a copied Cell, and touches nothing at the old path', async () => {
    const { cell, snapshot, saved, edited } = await cellWithSnapshot(await startCell());
    await cell.stop();
    const copy = tempDirectory();
    cpSync(cell.root, copy, { recursive: true });
    const moved = await startCell({}, copy);

    await restore(moved, snapshot.id);
    await moved.http.delete(`/api/snapshots/${snapshot.id}`);

    expect([readTree(copy), readTree(cell.root), existsSync(snapshot.filePath)]).toEqual([
      saved,
      edited,
      true,
    ]);
  });

  it('saves and restores the login database', async () => {
    const cell = await startCell();
    const logins = (statement) => {
      const db = new Database(cell.path('relay-auth.db'));
      const names = db.exec(statement).prepare('SELECT name FROM logins').pluck().all();
      db.close();
      return names;
    };
    logins(
      "PRAGMA journal_mode = WAL; CREATE TABLE logins (name); INSERT INTO logins VALUES ('admin')",
    );
    const snapshot = await takeSnapshot(cell);
    logins("UPDATE logins SET name = 'changed'");

    await restore(cell, snapshot.id);

    expect(logins('')).toEqual(['admin']);
  });

  it('shares with the restored snapshot afterwards, though every file was written anew', async () => {
    const cell = await startCell();
    cell.write('uploads/large.bin', noise(2));
    const snapshot = await takeSnapshot(cell);
    rmSync(cell.path('uploads'), { recursive: true });
    await restore(cell, snapshot.id);

    const next = await takeSnapshot(cell);

    expect(statSync(partOf(next, 'uploads')).ino).toBe(statSync(partOf(snapshot, 'uploads')).ino);
  });

  it('saves a large database as its changes, which restore with or without this program', async () => {
    const cell = await startCell();
    const rowsOf = (root) => {
      const db = new Database(join(root, 'relay.db'));
      const state = [
        db.pragma('integrity_check', { simple: true }),
        db.prepare('SELECT count(*) FROM agent_logs').pluck().get(),
      ];
      db.close();
      return state;
    };
    addLogRows(cell, 9000);
    cell.write('outputs/a.txt', 'a');
    const first = await takeSnapshot(cell);
    addLogRows(cell, 50);
    const second = await takeSnapshot(cell);
    await cell.http.delete(`/api/snapshots/${first.id}`);
    cell.sql('DELETE FROM agent_logs');
    const third = await takeSnapshot(cell);

    expect(second.addedBytes).toBeLessThan(second.dbSizeBytes / 10);
    expect(hasDatabaseLog(third)).toBe(false);
    await restore(cell, second.id);
    expect(rowsOf(cell.root)).toEqual(['ok', 9050]);
    const byHand = restoreByHand(second);
    expect([rowsOf(byHand), readTree(byHand)['outputs/a.txt']]).toEqual([
      ['ok', 9050],
      expect.stringMatching(/^file/),
    ]);
  });

  it('does not build on a saved database that has been written to', async () => {
    const cell = await startCell();
    addLogRows(cell, 9000);
    flipByte(databaseFileOf(await takeSnapshot(cell)));

    const next = await takeSnapshot(cell);

    expect(statSync(databaseFileOf(next)).nlink).toBe(1);
    expect((await cell.http.post(`/api/snapshots/${next.id}/verify`)).body.ok).toBe(true);
  });

  it('refuses a database whose base has rotted, and drops that base once it is seen', async () => {
    const cell = await startCell();
    const payloads = () => cell.sql('SELECT payload FROM agent_logs ORDER BY id');
    addLogRows(cell, 9000);
    const saved = payloads();
    rot(databaseFileOf(await takeSnapshot(cell)));
    const onRottenBase = await takeSnapshot(cell);

    expect((await cell.http.post(`/api/snapshots/${onRottenBase.id}/verify`)).body.ok).toBe(false);
    const next = await takeSnapshot(cell);

    cell.sql('DELETE FROM agent_logs');
    expect((await cell.http.post(`/api/snapshots/${onRottenBase.id}/restore`)).status).toBe(500);
    await restore(cell, next.id);
    expect(payloads()).toEqual(saved);
  });

  it('refuses a database whose index a verification has found corrupt', async () => {
    const cell = await startCell();
    const db = new Database(cell.path('relay.db')).unsafeMode();
    db.exec(`
      CREATE TABLE t (a, b); CREATE INDEX i ON t (a); INSERT INTO t VALUES (1, 2);
      PRAGMA writable_schema = ON;
      UPDATE sqlite_schema SET sql = 'CREATE INDEX i ON t (b)' WHERE name = 'i'`);
    db.close();
    const { id } = await takeSnapshot(cell);
    await cell.http.post(`/api/snapshots/${id}/verify`);

    expect((await cell.http.post(`/api/snapshots/${id}/restore`)).body).toMatchObject({
      code: 'SNAPSHOT_DATABASE_CORRUPT',
    });
  });
});

/** Straight from the engine, as a release with an older schema would have taken it. */
async function createWithEngine(root: string): Promise<string> {
  const pool = new WorkerPool({ threads: 1 });
  const request = {
    cell: cellLayout(root),
    id: randomUUID(),
    time: new Date(),
    label: 'older',
    type: 'manual',
    cellId: 'local',
    bases: [],
  };
  await pool
    .tasks('engine/snapshots/tasks.js')('createSnapshot', request)
    .finally(() => pool.close());
  return request.id;
}
