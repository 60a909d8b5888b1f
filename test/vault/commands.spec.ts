import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, renameSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { beforeAll, expect, it } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { tempDirectory } from '../support/cleanup.js';
import { describeWithProgram } from '../support/optional.js';
import { outputOf } from '../support/printed.js';
import { findProgram } from '../support/programs.js';
import { startCell, type TestCell } from '../support/test-cell.js';
import { readTree } from '../support/tree.js';
import { blockUnder } from './manual.js';
import { filesIn, flipByte } from './support.js';

const contentOf = (root: string) => readTree(root, { timeUnitNs: 1_000_000_000n });

describeWithProgram('age', 'age-keygen')('docs/vaults.md', () => {
  let laptop: CellFolder, cell: TestCell, disk: string, identity: string, setUp: string;

  /** Runs the first block under a heading, for a user whose home is `home`. */
  function follow(heading: string, home: CellFolder, PATH = process.env.PATH) {
    return outputOf(blockUnder(heading).replaceAll('/mnt/backup', disk), { HOME: home.root, PATH });
  }

  function replacementMachine() {
    const home = new CellFolder();
    home.write('vault-identity.txt', readFileSync(identity));
    return home;
  }

  async function run(...args: string[]) {
    const { code, stdout, stderr } = await cell.run(['vault', ...args, '--json']);
    return { exitCode: code, error: stderr.split(':')[0], ...(stdout && JSON.parse(stdout)) };
  }

  beforeAll(async () => {
    [laptop, disk] = [new CellFolder(), tempDirectory()];
    identity = laptop.path('vault-identity.txt');
    cell = await startCell({}, laptop.path('.relay-ops'));
    await cell.http.upload('ledger.txt', 'paid in full');
    cell.write('outputs/video.bin', randomBytes(1_000_000));
    cell.write('.keyfile', randomBytes(32));
    await cell.stop();
    setUp = await follow('Set up', laptop);
  });

  it('sets up a vault with a key that age accepts, and proves it', () => {
    expect(setUp).toMatch(/Move the file off the host.*The identity works.*enabled +true/s);
    expect(setUp).toContain(execFileSync('age-keygen', ['-y', identity], { encoding: 'utf8' }));
    expect(statSync(identity).mode & 0o777).toBe(0o600);
  });

  it('brings the Cell back on a bare machine, with its vault', async () => {
    const home = replacementMachine();
    await new CellFolder(home.path('.relay-ops')).run([
      ...['vault', 'restore', '--destination', join(disk, 'vault'), '--take-over'],
      ...[
        '--identity',
        home.path('vault-identity.txt'),
        '--target-data-dir',
        home.path('.relay-ops'),
      ],
    ]);
    expect(readTree(home.path('.relay-ops'))).toEqual(readTree(cell.root));
    const { stdout } = await new CellFolder(home.path('.relay-ops')).run([
      'vault',
      'list',
      '--json',
    ]);
    expect(JSON.parse(stdout).points).toMatchObject([{ own: true }]);
  });

  it('brings it back with age, tar and a shell alone', async () => {
    const [home, tools] = [replacementMachine(), tempDirectory()];
    for (const tool of [
      'sh',
      'age',
      'tar',
      'gzip',
      'cat',
      'mkdir',
      'cp',
      'dirname',
      'rm',
      'chmod',
      'ls',
    ])
      symlinkSync(findProgram(tool), join(tools, tool));
    const litter = ['Thumbs.db', '@eaDir/x', `${basename(filesIn(disk, 'vault/points')[0])}@Syno`];
    for (const name of litter) new CellFolder(disk).write(`vault/points/${name}`, 'litter');
    await follow('Open a vault without relay-ops', home, tools);
    expect(contentOf(home.path('cell'))).toEqual(contentOf(cell.root));
    expect(readFileSync(home.path('cell/.keyfile'))).toEqual(readFileSync(cell.path('.keyfile')));
    expect(new CellFolder(home.path('cell')).sql('SELECT original_name FROM documents')).toEqual([
      { original_name: 'ledger.txt' },
    ]);
  });

  it.each([
    ['objects', 'is missing or damaged'],
    ['points', 'has no point'],
  ])('stops that with an error where the vault lacks its %s', async (folder, cause) => {
    const [home, path] = [replacementMachine(), join(disk, 'vault', folder)];
    renameSync(path, `${path}.away`);
    const failure = await follow('Open a vault without relay-ops', home).catch((error) => error);
    renameSync(`${path}.away`, path);

    expect(failure).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
    expect(existsSync(home.path('cell'))).toBe(false);
  });

  it('fetches a point as a snapshot, downloading only what is not here and good', async () => {
    await cell.run(['vault', 'settings', '--enabled', 'false']);
    await cell.start();
    const [{ id }] = (await cell.http.get('/api/snapshots')).body.snapshots;
    await cell.http.post('/api/snapshots');
    await cell.http.delete(`/api/snapshots/${id}`);
    const fetched = await run('fetch', '--identity', identity);
    expect(fetched).toMatchObject({ exitCode: 0, id });
    expect(fetched.downloadedBytes).toBeLessThan(500_000);
    expect(await run('fetch', '--identity', identity)).toMatchObject({ exitCode: 0, id });

    const { filePath } = (await cell.http.get(`/api/snapshots/${id}`)).body;
    flipByte(filesIn(filePath, 'data')[0]);
    await cell.http.delete(`/api/snapshots/${id}`);
    expect((await run('fetch', '--identity', identity)).downloadedBytes).toBeGreaterThan(1_000_000);
    expect((await cell.http.post(`/api/snapshots/${id}/verify`)).body.ok).toBe(true);
  });

  it('refuses what would lose a key or a vault, and records nothing', async () => {
    const recipient = /age1\w+/.exec(setUp)[0];
    const add = (name, destination, to = recipient) =>
      run('add', name, '--destination', destination, '--recipient', to);
    expect(await run('key', 'create', '--out', identity)).toMatchObject({
      exitCode: 1,
      error: 'VAULT_KEY_EXISTS',
    });
    expect((await run('key', 'create', '--out', cell.path('key'))).error).toBe(
      'VAULT_KEY_INSIDE_CELL',
    );
    expect((await add('offsite', disk)).error).toBe('VAULT_EXISTS');
    expect((await add('second', join(disk, 'new'), recipient.slice(0, -1))).error).toBe(
      'VAULT_RECIPIENT_INVALID',
    );
    expect((await add('second', join(identity, 'below'))).error).toBe('DESTINATION_INVALID');
    expect((await run('status')).vaults).toMatchObject([{ name: 'offsite', keyProved: true }]);
  });

  it('fails a check from elsewhere on damage, and leaves the data of a vault that is removed', async () => {
    const vault = join(disk, 'vault');
    flipByte(filesIn(vault, 'objects')[0]);
    expect(await run('check', '--destination', vault, '--read-data=100%')).toMatchObject({
      exitCode: 1,
      ok: false,
    });
    expect(await run('remove', 'offsite')).toMatchObject({ exitCode: 0 });
    expect(existsSync(join(vault, 'points'))).toBe(true);
    rmSync(vault, { recursive: true });
    expect(await run('list', '--destination', vault)).toMatchObject({
      exitCode: 1,
      error: 'VAULT_EMPTY',
    });
  });
});
