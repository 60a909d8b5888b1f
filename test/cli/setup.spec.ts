import { chmodSync, existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import { judgeFileSystem } from '../../src/cli/host-checks.js';
import { CellFolder } from '../support/cell-folder.js';
import { tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { outputOf } from '../support/printed.js';
import { PROJECT_ROOT, runCommand } from '../support/process.js';
import { startCell, TestCell } from '../support/test-cell.js';

const json = async (cell, ...args: string[]) =>
  JSON.parse((await cell.run([...args, '--json'])).stdout);

describe('a Cell that is set up as the manual says', () => {
  let cell, home, printed;

  /** Runs commands of the manual in `home`, which stands in for its absolute paths. */
  function follow(commands: string): Promise<string> {
    const script = commands.replaceAll(/ \/(mnt|var\/lib)\//g, ` ${home}/`);
    return outputOf(script, { HOME: home, RELAY_DATA_DIR: cell.root });
  }
  const blocksOf = (page: string) =>
    [...readFileSync(join(PROJECT_ROOT, 'docs', page), 'utf8').matchAll(/```sh\n(.*?)```/gs)].map(
      ([, block]) => block,
    );
  const blockWith = (page: string, text: string) =>
    blocksOf(page).find((block) => block.includes(text));

  beforeAll(async () => {
    [cell, home] = [new TestCell(), tempDirectory()];
    cell.write('outputs/ledger.txt', 'paid in full');
    printed = await follow(blockWith('protect-a-cell.md', 'setup --yes'));
    await cell.start();
  });

  it('is protected once its server runs, with the key proved', async () => {
    expect(printed).toMatch(/--service.*move these two files off this host.*AT RISK.*not running/s);
    await eventually(async () => {
      const { verdict, reasons, advice } = (await cell.http.get('/api/snapshots/status')).body;
      expect({ verdict, reasons, advice }).toEqual({
        verdict: 'protected',
        reasons: [],
        advice: [{ code: 'NO_OFFSITE_COPY', message: expect.stringContaining('own disk') }],
      });
    });
    expect(await follow(blockWith('protect-a-cell.md', 'relay-ops status'))).toMatch(
      /^PROTECTED, on this disk only/,
    );
    expect(await json(cell, 'schedule')).toMatchObject({
      backup: { enabled: 'true', interval: '1h', keepDaily: '7' },
      timeline: { enabled: 'true' },
      'vault offsite': { enabled: 'true', timeline: 'true', keepMonthly: '12' },
      bundle: { enabled: 'false' },
    });
  });

  it('has the doctor say that the key is still on the host, and the vault on its disk', async () => {
    expect((await json(cell, 'doctor')).checks).toEqual(
      expect.arrayContaining([
        { name: 'Keys', result: 'warning', message: expect.stringContaining('still on this host') },
        { name: 'Vault offsite', result: 'warning', message: expect.stringContaining('own disk') },
      ]),
    );
  });

  it('keeps its key, its vault and changed settings when that is run again without the key', async () => {
    await follow(blockWith('protect-a-cell.md', 'schedule backup'));
    const key = join(home, 'relay-vault-key.txt');
    const before = await json(cell, 'schedule');
    renameSync(key, `${key}.away`);

    await follow(blockWith('protect-a-cell.md', 'setup --yes'));

    expect([existsSync(key), await json(cell, 'schedule')]).toEqual([false, before]);
    expect(before.backup).toMatchObject({ interval: '30m', keepYearly: '3' });
    renameSync(`${key}.away`, key);
  });

  it.each([
    [
      'the manual',
      () => blockWith('host-is-lost.md', 'vault restore'),
      () => join(home, 'relay-ops'),
    ],
    [
      'its recovery sheet',
      () =>
        /relay-ops vault restore .*/.exec(
          readFileSync(join(home, 'relay-vault-key.recovery-sheet.txt'), 'utf8'),
        )[0],
      () => cell.root,
    ],
  ])('comes back by %s, and goes on protecting itself', async (_how, commands, root) => {
    await cell.stop();
    rmSync(cell.root, { recursive: true, force: true });

    await follow(commands());

    const recovered = new CellFolder(root());
    expect(recovered.read('outputs/ledger.txt')).toBe('paid in full');
    expect(await json(recovered, 'schedule')).toMatchObject({
      backup: { enabled: 'true' },
      'vault offsite': { enabled: 'true' },
    });
  });
});

describe('setup', () => {
  it('offers a Cell of Relay’s that it finds, and asks again after a bad answer', async () => {
    const home = tempDirectory();
    const cell = await startCell({}, join(home, '.bakery'));
    await cell.stop();

    const { code, stderr } = await runCommand(['setup'], { HOME: home }, '\nsoon\n6h\n\n\n');

    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(/\[.*\.bakery\].*That must be a duration/s),
    ]);
    expect((await json(cell, 'schedule', 'backup')).backup.interval).toBe('6h');
    expect((await json(cell, 'snapshot', 'list')).snapshotCount).toBe(1);
  });

  it.each([
    [[], 'NOT_CONFIRMED'],
    [['--yes', '--interval', 'soon'], '--interval must be'],
    [['--yes', '--destination', ''], '--destination is empty'],
  ])('changes nothing on %j', async (flags, message) => {
    const cell = new CellFolder();
    expect(await cell.run(['setup', ...flags])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(message),
    });
    expect(existsSync(cell.path('relay.db'))).toBe(false);
  });
});

describe('schedule and doctor', () => {
  let cell;
  beforeAll(async () => void (await (cell = await startCell()).stop()));

  it.each([
    [['backup', '--interval', 'soon'], 'interval must be'],
    [['timeline', '--keep-daily', '3'], 'has no --keep-daily'],
    [['--interval', '1h'], 'name a schedule'],
  ])('refuses %j with the server down', async (args, message) => {
    expect(await cell.run(['schedule', ...args])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(message),
    });
  });

  it('names open modes, a running Relay with its own backups, and a ruined database', async () => {
    const results = async () =>
      Object.fromEntries(
        (await json(cell, 'doctor')).checks.map(({ name, result }) => [name, result]),
      );
    chmodSync(cell.root, 0o755);
    const relay = new Database(cell.path('relay.db'));
    relay.exec("INSERT INTO settings VALUES ('snapshot.autoBackup.enabled', 'true', 0)");
    expect(await results()).toMatchObject({
      Ownership: 'warning',
      Relay: 'problem',
      Server: 'problem',
      Database: 'ok',
    });

    relay.close();
    writeFileSync(cell.path('relay.db'), 'x'.repeat(5000));
    expect(await results()).toMatchObject({ Database: 'problem', Relay: 'unknown' });
  });

  it.each([
    [0xef53, 'ok'],
    [0x6969, 'problem'],
    [0xff534d42 | 0, 'problem'],
    [0x65735546, 'unknown'],
  ])('judges the file system %i as %s', (type, result) => {
    expect(judgeFileSystem(type)[0]).toBe(result);
  });
});
