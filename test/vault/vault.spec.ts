import { createHash, randomBytes } from 'node:crypto';
import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { corruptDatabase } from '../snapshots/helpers.js';
import { CellFolder } from '../support/cell-folder.js';
import { tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { startCell, type TestCell } from '../support/test-cell.js';
import { readTree } from '../support/tree.js';
import {
  ageByDays,
  cellWithVault,
  check,
  codesOf,
  Elsewhere,
  filesIn,
  flipByte,
  type Key,
  newKey,
  pointsOf,
  push,
  ROUTES,
  takeOver,
  vaultVariables,
  verdictOf,
} from './support.js';

let key: Key, elsewhere: Elsewhere;
beforeAll(async () => {
  key = await newKey();
  elsewhere = new Elsewhere();
});

const idsOf = (copies) => copies.map(({ id }) => id);

describe('a vault with two points', () => {
  let vault: string, cell: TestCell, first, second, firstTree;
  const copyOfVault = () => {
    const copy = tempDirectory();
    cpSync(vault, copy, { recursive: true });
    return copy;
  };
  const newestIn = (copy: string) => filesIn(copy, 'points').sort().at(-1);

  beforeAll(async () => {
    vault = join(tempDirectory(), 'vault');
    cell = await cellWithVault(vault, key);
    cell.write('outputs/video.bin', randomBytes(3_000_000));
    cell.write('documents/note.md', 'call the bank');
    await cell.http.put(`${ROUTES}/settings`, { keepDaily: 7 });
    [first, firstTree] = [await push(cell), readTree(cell.root)];
    cell.write('documents/note.md', 'called');
    second = await push(cell);
  });

  it('was sent only the change, and lists them newest first', async () => {
    expect(first.uploadedBytes).toBeGreaterThan(3_300_000);
    expect(second.uploadedBytes).toBeLessThan(100_000);
    expect(await pointsOf(cell)).toMatchObject([
      { id: second.id, sequence: 2, own: true, whole: true },
      { id: first.id, sequence: 1, own: true, whole: true },
    ]);
    expect((await cell.http.get('/api/vaults')).body.vaults).toMatchObject([
      { name: 'default', destination: vault, pointCount: 2, newestPoint: { id: second.id } },
    ]);
    expect((await cell.http.get('/metrics')).bytes.toString()).toContain(
      'relay_ops_vault_points{vault="default"} 2',
    );
  });

  it('shows no name, content or recipient', async () => {
    const files = readdirSync(vault, { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    const all = files
      .map(({ parentPath, name }) => name + readFileSync(join(parentPath, name), 'latin1'))
      .join();
    for (const secret of [
      'ledger',
      'paid in full',
      'outputs',
      'manifest',
      'keyfile',
      key.recipient,
    ])
      expect(all).not.toContain(secret);
    expect((await cell.http.get('/api/vaults')).bytes.toString()).not.toContain(key.recipient);
  });

  it('restores either on a bare machine, and the new Cell continues the line', async () => {
    const older = await elsewhere.restore(vault, key, {
      point: first.id.slice(0, 8).toUpperCase(),
    });
    expect(readTree(older.target)).toEqual(firstTree);

    const { target } = await elsewhere.restore(vault, key);
    expect(readTree(target)).toEqual(readTree(cell.root));
    expect(readFileSync(join(target, '.keyfile'))).toEqual(readFileSync(cell.path('.keyfile')));
    expect(readdirSync(dirname(target))).toEqual(['cell']);
    const variables = vaultVariables(copyOfVault(), key);
    const recovered = await startCell(variables, target);
    expect((await recovered.http.get(`${ROUTES}/settings`)).body.keepDaily).toBe('7');
    await takeOver(recovered, variables);
    expect(await push(recovered)).toMatchObject({ sequence: 100_000_003 });
  });

  it('clears up after a killed restore that had made the target’s parents', async () => {
    const top = tempDirectory();
    const target = join(top, 'new/cell');
    const name = `.relay-ops-vault-${createHash('sha256').update(target).digest('hex').slice(0, 12)}`;
    for (const left of [join(top, name, 'snapshot'), target]) mkdirSync(left, { recursive: true });
    await elsewhere.restore(vault, key, { target, paths: ['documents'] });
    expect([readdirSync(top), readdirSync(dirname(target))]).toEqual([['new'], ['cell']]);
  });

  it('gives a Cell restored from its first point no fresh start on an empty mount point', async () => {
    const { target } = await elsewhere.restore(vault, key, { point: first.id });
    const recovered = await startCell(
      { RELAY_VAULT_DESTINATION: vault, RELAY_VAULT_RECIPIENTS: key.recipient },
      target,
    );
    await takeOver(recovered);
    const away = join(tempDirectory(), 'away');
    renameSync(vault, away);
    const { body } = await recovered.http
      .post(`${ROUTES}/push`)
      .finally(() => renameSync(away, vault));
    expect(body.code).toBe('VAULT_EMPTY');
  });

  it('restores one file without downloading the rest', async () => {
    const { target, downloadedBytes } = await elsewhere.restore(vault, key, {
      paths: ['./documents/note.md'],
    });
    expect(Object.keys(readTree(target))).toEqual(['documents', 'documents/note.md']);
    expect(downloadedBytes).toBeLessThan(100_000);
  });

  it.each([
    ['a flipped object', 'VAULT_OBJECT_DAMAGED', (copy) => flipByte(filesIn(copy, 'objects')[0])],
    [
      'a cut object',
      'VAULT_OBJECT_DAMAGED',
      (copy) => truncateSync(filesIn(copy, 'objects')[0], 70_000),
    ],
    ['a missing object', 'VAULT_OBJECT_MISSING', (copy) => rmSync(filesIn(copy, 'objects')[0])],
    [
      'an object swapped for another under a name that fits it',
      'VAULT_OBJECT_DAMAGED',
      (copy) => {
        const [victim, other] = filesIn(copy, 'objects');
        copyFileSync(
          other,
          join(copy, 'objects', basename(victim).slice(0, 32) + basename(other).slice(32)),
        );
        rmSync(victim);
      },
    ],
    ['a flipped point', 'VAULT_POINT_DAMAGED', (copy) => flipByte(newestIn(copy))],
    [
      'an old point under a newer name',
      'VAULT_POINT_FORGED',
      (copy) => {
        const [older] = filesIn(copy, 'points').sort();
        copyFileSync(older, older.replace('/00000001-', '/00000009-'));
      },
    ],
    [
      'a point that was rewritten and renamed to match',
      'VAULT_POINT_FORGED',
      (copy) => {
        const path = newestIn(copy);
        const forged = Buffer.from(
          readFileSync(path, 'latin1').replace('"unsavedCount":0', '"unsavedCount":1'),
          'latin1',
        );
        writeFileSync(
          path.slice(0, -16) + createHash('sha256').update(forged).digest('hex').slice(0, 16),
          forged,
        );
        rmSync(path);
      },
    ],
  ])('refuses %s, and leaves nothing behind', async (_, code, harm) => {
    const [copy, parent] = [copyOfVault(), tempDirectory()];
    harm(copy);
    await expect(
      elsewhere.restore(copy, key, { target: join(parent, 'cell') }),
    ).rejects.toMatchObject({ code });
    expect(readdirSync(parent)).toEqual([]);
    expect((await elsewhere.visit(copy).check({ identityFile: key.identityFile })).ok).toBe(false);
  });

  it('names a wrong identity, a recipient in its place, and an unknown point', async () => {
    await expect(elsewhere.restore(vault, await newKey())).rejects.toMatchObject({
      code: 'VAULT_WRONG_IDENTITY',
    });
    await expect(elsewhere.visit(vault).check(await newKey())).rejects.toMatchObject({
      code: 'VAULT_WRONG_IDENTITY',
    });
    const identityFile = join(tempDirectory(), 'public.txt');
    writeFileSync(identityFile, key.recipient);
    await expect(elsewhere.restore(vault, { identityFile })).rejects.toMatchObject({
      detail: expect.stringContaining('public half'),
    });
    await expect(elsewhere.restore(vault, key, { point: 'z' })).rejects.toMatchObject({
      code: 'VAULT_POINT_NOT_FOUND',
    });
    await expect(elsewhere.restore(vault, key, { target: cell.root })).rejects.toMatchObject({
      code: 'TARGET_NOT_EMPTY',
    });
  });

  it('has its key proved by a drill elsewhere, with an identity saved by PowerShell', async () => {
    expect((await verdictOf(cell)).advice).toContain('VAULT_KEY_UNPROVED');
    const identityFile = join(tempDirectory(), 'identity.txt');
    writeFileSync(identityFile, `\ufeff# mine\r\n${key.secret}\r\n`, 'utf16le');
    expect(await elsewhere.visit(vault).check({ identityFile })).toMatchObject({
      ok: true,
      drilled: second.id,
    });
    await eventually(async () =>
      expect(await verdictOf(cell)).toEqual({ reasons: [], advice: ['VAULT_UNSCHEDULED'] }),
    );
  });

  it('is pruned from elsewhere without counting what a thief added', async () => {
    const copy = copyOfVault();
    ageByDays([filesIn(copy, 'points').sort()[0]], 9);
    const trustUntil = Date.now() - 86_400_000;
    expect((await elsewhere.prune(copy, { maxCount: '1' }, { trustUntil })).remove).toEqual([]);
    expect((await elsewhere.prune(copy, {}, { remove: [second.id] })).remove).toEqual([
      { id: second.id },
    ]);
    expect(readTree((await elsewhere.restore(copy, key)).target)).toEqual(firstTree);
  });

  it('loses no object while a point cannot be read, and none that is young or not its own', async () => {
    const copy = copyOfVault();
    const [young, old] = ['a', 'b'].map((digit) =>
      join(copy, 'objects', `${digit.repeat(32)}-1-${'0'.repeat(64)}-${'0'.repeat(16)}`),
    );
    const foreign = join(copy, 'objects/notes.txt');
    for (const path of [young, old, foreign]) writeFileSync(path, 'x');
    ageByDays(
      filesIn(copy, 'objects').filter((path) => path !== young),
      2,
    );

    flipByte(newestIn(copy));
    expect(await elsewhere.prune(copy)).toMatchObject({
      removedObjects: 0,
      warnings: [expect.stringContaining(second.id)],
    });
    flipByte(newestIn(copy));
    expect(await elsewhere.prune(copy, {}, { dryRun: true })).toMatchObject({ removedObjects: 1 });
    expect(existsSync(old)).toBe(true);
    await elsewhere.prune(copy);
    expect([young, old, foreign].map(existsSync)).toEqual([true, false, true]);
  });

  it.each([
    ['POST', '/api/vaults', { name: 'x', destination: '/tmp' }, 404],
    ['POST', '/api/vaults/other/push', {}, 404],
    ['POST', `${ROUTES}/check`, { readData: '200%' }, 400],
    ['PUT', `${ROUTES}/settings`, { checkInterval: 'soon' }, 400],
  ])('answers %s %s %j with %i', async (method, path, body, status) => {
    expect((await cell.http[method.toLowerCase()](path, body)).status).toBe(status);
  });

  it('lets no setting redirect the data', async () => {
    const { body } = await cell.http.put(`${ROUTES}/settings`, {
      destination: '/tmp',
      definition: '{}',
    });
    expect(body.ignored).toEqual(['destination', 'definition']);
  });
});

describe('a Cell’s vault', () => {
  it('is mended by the next push, as far as local snapshots reach', async () => {
    const vault = tempDirectory();
    const cell = await cellWithVault(vault, key);
    const first = await push(cell);
    const firstTree = readTree(cell.root);
    const photo = () => filesIn(vault, 'objects')[0];
    rmSync(cell.path('uploads/photo.bin'));
    await push(cell);

    for (const [harm, readData, code] of [
      [flipByte, true, 'VAULT_OBJECT_DAMAGED'],
      [rmSync, false, 'VAULT_OBJECT_MISSING'],
    ] as const) {
      harm(photo());
      expect(await check(cell, readData)).toMatchObject({
        ok: false,
        problems: [{ code, points: [first.id] }],
      });
      expect((await check(cell)).ok).toBe(false);
      expect((await verdictOf(cell)).reasons).toEqual(['VAULT_DAMAGED']);
      await push(cell);
      expect((await verdictOf(cell)).reasons).toEqual([]);
      expect((await check(cell, true)).problems).toEqual([]);
    }
    expect(readTree((await elsewhere.restore(vault, key, { point: first.id })).target)).toEqual(
      firstTree,
    );

    rmSync(photo());
    await cell.http.delete(`/api/snapshots/${first.snapshotId}`);
    await check(cell);
    expect((await push(cell)).warnings).toEqual([expect.stringContaining(first.id)]);
    expect((await check(cell)).ok).toBe(false);
    expect(await verdictOf(cell)).toMatchObject({
      reasons: [],
      advice: expect.arrayContaining(['VAULT_POINTS_LOST']),
    });
    expect((await pointsOf(cell)).at(-1)).toMatchObject({ id: first.id, whole: false });
  });

  it('is an error once it is unmounted or turned back, never a fresh start', async () => {
    const vault = tempDirectory();
    const cell = await cellWithVault(vault, key);
    await push(cell);
    await push(cell);
    rmSync(filesIn(vault, 'points').sort()[1]);
    expect(codesOf((await check(cell)).problems)).toEqual(['VAULT_POINT_MISSING']);
    expect((await verdictOf(cell)).reasons).toEqual(['VAULT_POINT_MISSING']);

    renameSync(vault, join(tempDirectory(), 'away'));
    await eventually(async () =>
      expect((await verdictOf(cell)).reasons).toContain('VAULT_UNREACHABLE'),
    );
    expect((await cell.http.post(`${ROUTES}/push`)).body.code).toBe('VAULT_EMPTY');
    const forced = await cell.http.post(`${ROUTES}/push`, { allowEmptyDestination: true });
    expect(forced.body.code).toBe('VAULT_NOT_MOUNTED');
    expect(existsSync(vault)).toBe(false);
    mkdirSync(vault);
    for (const route of ['push', 'check', 'prune'])
      expect((await cell.http.post(`${ROUTES}/${route}`)).body.code).toBe('VAULT_EMPTY');
    expect((await cell.http.get(`${ROUTES}/points`)).body.code).toBe('VAULT_EMPTY');
    expect(readdirSync(vault)).toEqual([]);

    await push(cell, { allowEmptyDestination: true });
    expect((await verdictOf(cell)).reasons).toEqual([]);
  });

  it('keeps the old Cell’s points when the host is rebuilt, and says that a restore may be wanted', async () => {
    const vault = tempDirectory();
    const lost = await cellWithVault(vault, key);
    const real = await push(lost);
    const rebuilt = await startCell({
      RELAY_VAULT_DESTINATION: vault,
      RELAY_VAULT_RECIPIENTS: key.recipient,
    });
    await rebuilt.http.put(`${ROUTES}/settings`, { maxCount: 1 });
    const [older, newer] = [await push(rebuilt), await push(rebuilt)];
    ageByDays(filesIn(vault, 'objects'), 2);

    expect(idsOf((await rebuilt.http.post(`${ROUTES}/prune`)).body.remove)).toEqual([older.id]);
    expect(await pointsOf(rebuilt)).toMatchObject([
      { id: newer.id },
      { id: real.id, own: false, whole: true },
    ]);
    expect((await verdictOf(rebuilt)).reasons).toEqual(['VAULT_RESTORE_WANTED']);
    await expect(elsewhere.restore(vault, key)).rejects.toMatchObject({
      code: 'VAULT_LINE_REQUIRED',
    });
    const [ours, theirs] = (await pointsOf(rebuilt)).map(({ line }) => line);
    expect(await elsewhere.restore(vault, key, { line: theirs })).toMatchObject({
      id: real.id,
      line: theirs,
      warnings: [expect.stringContaining(`--line ${ours}`)],
    });
    await expect(elsewhere.prune(vault, { maxCount: '1' })).rejects.toMatchObject({
      code: 'VAULT_LINE_REQUIRED',
    });
  });

  it('drills the newest point of several Cells, not the one with the highest number', async () => {
    const vault = tempDirectory();
    const lost = await cellWithVault(vault, key);
    for (let count = 0; count < 2; count++) await push(lost);
    const { id } = await push(await cellWithVault(vault, key));

    expect((await elsewhere.visit(vault).check(key)).drilled).toBe(id);
  });

  it('keeps the last point with files in a directory, and those of an old key until the new is proved', async () => {
    const vault = tempDirectory();
    const cell = await cellWithVault(vault, key);
    const preview = async () => (await cell.http.get(`${ROUTES}/retention?maxCount=1`)).body;
    const first = await push(cell);
    const [newer, spare] = [await newKey(), await newKey()];
    await cell.restart({
      RELAY_VAULT_RECIPIENTS: `${newer.recipient}, ${spare.recipient.toUpperCase()}`,
    });
    const second = await push(cell);
    expect(second.uploadedBytes).toBeGreaterThan(300_000);
    rmSync(cell.path('uploads/photo.bin'));
    await push(cell);
    expect((await preview()).remove).toEqual([]);

    expect((await elsewhere.visit(vault).check(spare)).ok).toBe(true);
    expect(await preview()).toMatchObject({
      keep: [{}, { id: second.id, reasons: ['last copy with files in uploads'] }],
      remove: [{ id: first.id }],
    });
    expect((await elsewhere.prune(vault, { maxCount: '1' })).remove).toEqual([]);
  });

  it('gets no point of a corrupt database, which would push out the good ones', async () => {
    const cell = await cellWithVault(tempDirectory(), key);
    const good = await push(cell);
    corruptDatabase(cell);

    const { body } = await cell.http.post(`${ROUTES}/push`);

    expect(body.code).toBe('SNAPSHOT_DATABASE_CORRUPT');
    expect(idsOf(await pointsOf(cell))).toEqual([good.id]);
    expect((await verdictOf(cell)).reasons).toEqual(['VAULT_PUSH_FAILED']);
  });

  it('is at risk while its newest point is that of a server on a clone of its disk', async () => {
    const vault = tempDirectory();
    const cell = await cellWithVault(vault, key);
    await push(cell);
    // A clone has the directory's mark, and this host's state as it was.
    await cell.stop();
    const clone = readFileSync(cell.path('relay-ops.db'));
    await push(await cell.start());
    await cell.stop();
    writeFileSync(cell.path('relay-ops.db'), clone);
    await cell.start();

    await check(cell);
    expect((await verdictOf(cell)).reasons).toEqual(['VAULT_SECOND_SERVER']);
    await push(cell);
    expect((await verdictOf(cell)).reasons).toEqual([]);
  });

  it('is pushed to, pruned and checked on its schedule, and a check that finds damage has not failed', async () => {
    const vault = tempDirectory();
    const cell = await cellWithVault(vault, key);
    await push(cell);
    await cell.http.put(`${ROUTES}/settings`, { enabled: true, maxCount: 1, checkInterval: 'off' });
    await cell.runJobs();
    await cell.runJobs();
    expect(await pointsOf(cell)).toMatchObject([{ sequence: 2 }]);

    flipByte(filesIn(vault, 'objects')[0]);
    await cell.http.put(`${ROUTES}/settings`, { checkInterval: '1d' });
    await cell.runJobs();
    expect(cell.job('vault-check:default')).toMatchObject({
      lastSuccessAt: expect.any(Date),
      failure: undefined,
    });
    expect((await verdictOf(cell)).reasons).toEqual(['VAULT_DAMAGED']);
    await push(cell);
    expect((await verdictOf(cell)).reasons).toEqual([]);
  });

  it('is only unreachable while it is away, whichever of its jobs ran into that', async () => {
    const [vault, away] = [tempDirectory(), join(tempDirectory(), 'away')];
    const cell = await cellWithVault(vault, key);
    await push(cell);
    renameSync(vault, away);
    await cell.http.put(`${ROUTES}/settings`, { enabled: true });
    await cell.runJobs();
    expect(cell.job('vault-push:default').failure.code).toBe('VAULT_EMPTY');
    expect((await verdictOf(cell)).reasons).toEqual(['VAULT_UNREACHABLE']);

    renameSync(away, vault);
    await cell.runJobs(60_000);
    expect((await verdictOf(cell)).reasons).toEqual([]);
  });

  it.each([
    ['no recipient', () => ({ RELAY_VAULT_RECIPIENTS: '' }), 'VAULT_MISCONFIGURED'],
    [
      'a secret key for a recipient',
      () => ({ RELAY_VAULT_RECIPIENTS: key.secret }),
      'VAULT_RECIPIENT_INVALID',
    ],
    [
      'a destination in the Cell',
      (root) => ({ RELAY_VAULT_DESTINATION: join(root, 'outputs/vault') }),
      'VAULT_INSIDE_CELL',
    ],
  ])('with %s puts the Cell at risk, and takes no snapshot', async (_, wrong, code) => {
    const { root } = new CellFolder();
    const right = {
      RELAY_VAULT_DESTINATION: tempDirectory(),
      RELAY_VAULT_RECIPIENTS: key.recipient,
    };
    const cell = await startCell({ ...right, ...wrong(root) }, root);
    const { body, bytes } = await cell.http.post(`${ROUTES}/push`);
    expect(body.code).toBe(code);
    expect(bytes.toString().toUpperCase()).not.toContain(key.secret);
    expect((await verdictOf(cell)).reasons).toHaveLength(1);
    expect((await cell.http.get('/api/snapshots')).body.snapshots).toEqual([]);
  });
});
