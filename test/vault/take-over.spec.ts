import {
  cpSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import { wholeDisks } from '../../src/engine/offsite/destinations/same-disk.js';
import { createBundle, Offsite, succeeds } from '../recovery/support.js';
import { CellFolder } from '../support/cell-folder.js';
import { tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { runCommand } from '../support/process.js';
import { startCell, TestCell } from '../support/test-cell.js';
import {
  ageByDays,
  cellWithVault,
  codesOf,
  Elsewhere,
  filesIn,
  type Key,
  newKey,
  push,
  ROUTES,
  takeOver,
  vaultVariables,
} from './support.js';

let key: Key, elsewhere: Elsewhere;
beforeAll(async () => {
  [key, elsewhere] = [await newKey(), new Elsewhere()];
});

const statusOf = async ({ http }: TestCell) => (await http.get('/api/snapshots/status')).body;
const reasonsOf = async (cell: TestCell) => codesOf((await statusOf(cell)).reasons);
const namesIn = (folder: string) => readdirSync(folder, { recursive: true }).sort();
const ledgerIn = ({ target }) => new CellFolder(target).read('outputs/ledger.txt');

async function copyOf(cell: TestCell): Promise<string> {
  const root = join(tempDirectory(), 'copy');
  await cell.stop();
  cpSync(cell.root, root, { recursive: true, preserveTimestamps: true });
  await cell.start();
  return root;
}

describe('a copy of a Cell with a vault and bundles', () => {
  let vault: string, offsite: Offsite, original: TestCell, variables, copy: TestCell;
  beforeAll(async () => {
    [vault, offsite] = [tempDirectory(), new Offsite()];
    variables = { ...offsite.variables, ...vaultVariables(vault, key) };
    original = await cellWithVault(vault, key, variables);
    await original.http.put(`${ROUTES}/settings`, { maxCount: 1 });
    original.insert('documents', {
      id: 'photo',
      filename: 'photo.bin',
      original_name: 'photo.bin',
      mime_type: 'application/octet-stream',
      size: 1,
      storage_path: original.path('uploads/photo.bin'),
      status: 'ready',
      created_at: 0,
      updated_at: 0,
    });
    await push(original);
    await push(original);
    await createBundle(original);
    copy = await startCell(variables, await copyOf(original));
    copy.write('outputs/ledger.txt', 'sample data');
  });

  const extracted = async () => {
    const root = join(tempDirectory(), 'staging');
    succeeds(await original.run(['snapshot', 'extract', 'latest', '--to', root]));
    return startCell(variables, root);
  };
  const restored = async () => startCell(variables, (await elsewhere.restore(vault, key)).target);

  it.each([
    ['cp -a', () => copy],
    ['snapshot extract', extracted],
    ['vault restore', restored],
  ])('made by %s writes and prunes nothing, and says so', async (_, make) => {
    const cell = await make();
    const before = [namesIn(vault), offsite.names()];

    for (const route of [`${ROUTES}/push`, `${ROUTES}/prune`, '/api/recovery']) {
      const { status, bytes } = await cell.http.post(route);
      expect([status, bytes.toString()]).toEqual([409, expect.stringContaining('NOT_THE_WRITER')]);
    }
    expect((await cell.http.post('/api/recovery/prune', { maxCount: 1 })).status).toBe(409);

    expect([namesIn(vault), offsite.names()]).toEqual(before);
    expect((await reasonsOf(cell)).filter((code) => code === 'NOT_THE_WRITER')).toHaveLength(1);
    expect(await reasonsOf(original)).not.toContain('NOT_THE_WRITER');
  });

  it('may write to a vault that it adds itself, and to no other', async () => {
    const cell = await extracted();
    succeeds(
      await cell.run([
        'vault',
        'add',
        'own',
        '--destination',
        tempDirectory(),
        '--recipient',
        key.recipient,
      ]),
    );
    expect((await cell.http.post('/api/vaults/own/push')).status).toBe(201);
    expect((await cell.http.post(`${ROUTES}/push`)).body.code).toBe('NOT_THE_WRITER');
    const lineIn = async (name: string) =>
      (await cell.http.get(`/api/vaults/${name}/points`)).body.points[0].line;
    expect(await lineIn('own')).not.toBe(await lineIn('default'));
  });

  it('gets its own paths once it is served', async () => {
    await copy.runJobs();
    expect(copy.sql('SELECT storage_path FROM documents')).toEqual([
      { storage_path: copy.path('uploads/photo.bin') },
    ]);
  });

  it('shows the destinations, and changes nothing without a yes', async () => {
    const { code, stdout } = await copy.run(['take-over'], variables, 'n\n');
    expect(code).toBe(1);
    for (const destination of [vault, offsite.destination]) expect(stdout).toContain(destination);
    expect(await reasonsOf(copy)).toContain('NOT_THE_WRITER');
  });

  it('takes over, with its own paths, and the former writer stops', async () => {
    expect(await takeOver(copy, variables)).toMatchObject({ writer: 1, warnings: [] });
    expect(copy.sql('SELECT storage_path FROM documents')).toEqual([
      { storage_path: copy.path('uploads/photo.bin') },
    ]);

    await eventually(async () => expect(await reasonsOf(original)).toContain('TAKEN_OVER'));
    for (const route of [`${ROUTES}/push`, `${ROUTES}/prune`, '/api/recovery'])
      expect((await original.http.post(route)).bytes.toString()).toContain('TAKEN_OVER');
    await push(copy);
    await createBundle(copy);
    expect(ledgerIn(await elsewhere.restore(vault, key))).toBe('sample data');
  });

  it('is taken over in turn by a restore of a bundle, and then of the vault', async () => {
    const restore = async (...args: string[]) =>
      JSON.parse(
        succeeds(
          await runCommand([
            ...args,
            '--target-data-dir',
            tempDirectory(),
            '--take-over',
            '--json',
          ]),
        ),
      );
    const fromBundle = await restore(
      'recovery',
      'restore',
      '--bundle',
      'latest',
      '--destination',
      offsite.destination,
      '--key-file',
      offsite.keyFile,
    );
    expect(fromBundle.takenOver).toMatchObject({ writer: 2, warnings: [] });
    expect((await copy.http.post('/api/recovery')).bytes.toString()).toContain('TAKEN_OVER');

    const fromVault = await restore(
      'vault',
      'restore',
      '--destination',
      vault,
      '--identity',
      key.identityFile,
    );
    expect(await push(await startCell(vaultVariables(vault, key), fromVault.target))).toMatchObject(
      { sequence: 200_000_004 },
    );
  });
});

it('restores the last writer’s state, and not the later moments of the former one', async () => {
  const vault = tempDirectory();
  const original = await cellWithVault(vault, key);
  await original.http.put('/api/timeline/settings', { enabled: true });
  await push(original);
  // Its next probe would find the claim, and it would stop writing for good.
  await original.stop();
  const variables = vaultVariables(vault, key);
  const successor = await startCell(variables, (await elsewhere.restore(vault, key)).target);
  await successor.http.put('/api/timeline/settings', { enabled: false });
  await takeOver(successor, variables);
  successor.write('outputs/ledger.txt', 'of the successor');
  await push(successor);
  await successor.stop();

  // A former writer that does not see the claim goes on.
  rmSync(join(vault, 'claims'), { recursive: true });
  await original.start();
  await original.http.put(`${ROUTES}/settings`, { timeline: true });
  await eventually(() => expect(filesIn(vault, 'moments')).not.toEqual([]));
  await push(original);

  expect(ledgerIn(await elsewhere.restore(vault, key))).toBe('of the successor');
  expect((await elsewhere.visit(vault).points()).points.map(({ writer }) => writer)).toEqual([
    1, 0, 0,
  ]);
});

describe('the writer', () => {
  const withoutMark = (root: string) => {
    const db = new Database(join(root, 'relay-ops.db'));
    db.exec("DELETE FROM settings WHERE key = 'cell.writer'").close();
  };

  it('goes on when it is upgraded, renamed or loses relay-ops.db, but a copy from before the upgrade does not', async () => {
    const vault = tempDirectory();
    const variables = vaultVariables(vault, key);
    const cell = await cellWithVault(vault, key);
    await cell.http.upload('notes.txt', 'notes');
    await push(cell);
    const copy = new TestCell(await copyOf(cell));
    await cell.stop();
    for (const { root } of [cell, copy]) withoutMark(root);
    expect(await reasonsOf(await copy.start(variables))).toContain('NOT_THE_WRITER');
    await copy.runJobs();
    expect(copy.sql('SELECT storage_path FROM documents')).toEqual([
      { storage_path: expect.stringContaining(copy.root) },
    ]);

    await push(await cell.start());

    await cell.stop();
    const root = join(tempDirectory(), 'renamed');
    renameSync(cell.root, root);
    rmSync(join(root, 'relay-ops.db'));
    expect(await push(await startCell(variables, root))).toMatchObject({ sequence: 3 });
  });

  it('has a copy refused whose snapshots are a link to its own', async () => {
    const cell = new TestCell();
    symlinkSync(tempDirectory(), cell.path('snapshots'));
    const copy = await copyOf(await cell.start());
    await expect(startCell({}, copy)).rejects.toMatchObject({ code: 'SHARED_WITH_ORIGINAL' });
    rmSync(join(copy, 'snapshots'));
    await startCell({}, copy);
  });

  it('calls a vault on its own disk no off-site copy', async () => {
    const cell = await cellWithVault(tempDirectory(), key);
    await push(cell);
    const { survivesDiskLoss, advice } = await statusOf(cell);
    expect([survivesDiskLoss, codesOf(advice)]).toEqual([
      false,
      expect.arrayContaining(['NO_OFFSITE_COPY']),
    ]);
    const { stdout } = await cell.run(['status']);
    expect(stdout).toMatch(
      /^AT RISK, on this disk only\n.*Timeline +off.*Vault default .*last point/s,
    );
    expect((await cell.http.get('/metrics')).bytes.toString()).toMatch(
      /relay_ops_vault_lag_seconds\{vault="default"\} \d+/,
    );
  });

  it('knows that partitions and volumes are lost with their disk', async () => {
    const [sys, devices] = [tempDirectory(), tempDirectory()];
    for (const path of ['sda', 'sda/sda2', 'dm-0']) {
      mkdirSync(join(sys, path));
      symlinkSync(join(sys, path), join(devices, path.split('/').at(-1)));
    }
    writeFileSync(join(sys, 'sda/sda2/partition'), '2');
    mkdirSync(join(sys, 'dm-0/slaves/sda2'), { recursive: true });
    expect(await wholeDisks('dm-0', devices)).toEqual(['sda']);
  });
});

it('hides from list, restore and fetch what a thief stored later, however it is dated', async () => {
  const vault = tempDirectory();
  const cell = await cellWithVault(vault, key);
  const genuine = await push(cell);
  const trusted = new Date(Date.now() + 1).toISOString();
  cell.write('outputs/ledger.txt', 'the thief’s');
  await takeOver(cell, vaultVariables(vault, key));
  await push(cell);
  ageByDays(filesIn(vault, 'points').sort().slice(1), 3);
  const run = async (...args: string[]) =>
    JSON.parse(
      (
        await cell.run([
          'vault',
          ...args,
          '--destination',
          vault,
          '--trust-until',
          trusted,
          '--json',
        ])
      ).stdout,
    );

  expect((await run('list')).points).toMatchObject([{ id: genuine.id }]);
  expect(
    ledgerIn(
      await run('restore', '--identity', key.identityFile, '--target-data-dir', tempDirectory()),
    ),
  ).toBe('paid in full');
  expect(await run('fetch', '--identity', key.identityFile)).toMatchObject({ point: genuine.id });
});

it.each([
  ['that it adds', () => ({})],
  ['that its variables name', vaultVariables],
])('a copy that is set up with a vault %s comes back on its own line', async (_, variablesFor) => {
  const [theirs, own, keys] = [tempDirectory(), tempDirectory(), new CellFolder()];
  const original = await cellWithVault(theirs, key);
  await push(original);
  const copy = new CellFolder(await copyOf(original));
  const variables = variablesFor(own, key);
  cpSync(key.identityFile, keys.path('key.txt'));
  const setup = ['setup', '--yes', '--destination', own, '--key-out', keys.path('key.txt')];
  expect(await copy.run(setup, variables)).toMatchObject({ code: 0 });

  const [, line] = /--line (\w+)/.exec(keys.read('key.recovery-sheet.txt'));
  const restored = new CellFolder(join(tempDirectory(), 'restored'));
  const from = ['--destination', own, '--identity', key.identityFile, '--line', line];
  const restore = ['vault', 'restore', ...from, '--target-data-dir', restored.root, '--take-over'];
  expect(await restored.run(restore)).toMatchObject({ code: 0 });
  expect(await restored.run(['vault', 'push'], variables)).toMatchObject({ code: 0 });

  const { points } = JSON.parse(
    (await restored.run(['vault', 'list', '--json'], variables)).stdout,
  );
  expect(points.map((point) => point.line)).toEqual([line, line]);
  expect((await copy.run(['vault', 'push'], variables)).stderr).toContain('TAKEN_OVER');
  await push(original);
});
