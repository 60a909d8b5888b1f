import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { createProgram } from '../../src/cli/program.js';
import { namingCell, shellWord } from '../../src/engine/policy/command-text.js';
import { CellFolder } from '../support/cell-folder.js';
import { tempDirectory } from '../support/cleanup.js';
import { runWarm } from '../support/warm-command.js';
import { startMinio } from '../support/minio.js';
import { describeWithProgram } from '../support/optional.js';
import { paste } from '../support/printed.js';
import { PROJECT_ROOT } from '../support/process.js';
import { startCell } from '../support/test-cell.js';
import { newKey } from '../vault/support.js';

const oddRoot = () => join(tempDirectory(), 'Ann’s "own" $HOME\'s cell');
const commandIn = (text: string) => /: (relay-ops .*)/.exec(text)[1];

describe('a printed command', () => {
  it.each(['plain/path', '', 'a b', "it's", '$HOME `id` "x" \\', '~', 'ends.', 'two\nlines'])(
    'hands the shell %j as it is',
    (word) => {
      const script = `printf %s ${shellWord(word)}`;
      expect(execFileSync('bash', ['-c', script], { encoding: 'utf8' })).toBe(word);
    },
  );

  it.each([
    ['Run: relay-ops vault push a', "Run: relay-ops vault push a --data-dir '/a b'"],
    ['(see: relay-ops status). Next', "(see: relay-ops status --data-dir '/a b'). Next"],
    [
      'Run: relay-ops alert test. Then wait.',
      "Run: relay-ops alert test --data-dir '/a b'. Then wait.",
    ],
    ["Run: relay-ops status --data-dir '/it'\\''s'"],
    ['Run: relay-ops vault check --destination /v --identity KEY_FILE'],
    ['Error: relay-ops is stopping'],
  ])('in %j names the Cell where it needs one', (message, expected = message) =>
    expect(namingCell(message, '/a b')).toBe(expected),
  );

  it('is recognised for each of the program’s commands', () => {
    const messages = createProgram().commands.map((command) => `Run: relay-ops ${command.name()}`);
    expect(messages.map((message) => namingCell(message, '/a'))).toEqual(
      messages.map((message) => `${message} --data-dir /a`),
    );
  });

  it('acts on the Cell and the vault that printed it, from a hint, the verdict or an error', async () => {
    const [cell, disk, key] = [await startCell({}, oddRoot()), tempDirectory(), await newKey()];
    const run = (...args: string[]) => runWarm([...args, '--data-dir', cell.root]);
    const succeeds = async (text: string) =>
      expect(await paste(commandIn(text).replace('KEY_FILE', key.identityFile))).toMatchObject({
        code: 0,
      });
    const advised = async (wanted: string) =>
      (await cell.http.get('/api/snapshots/status')).body.advice.find(({ code }) => code === wanted)
        ?.message;

    await succeeds((await run('snapshot', 'list')).stdout);
    await succeeds((await run('snapshot', 'verify', 'nothing')).stderr);
    const place = ['--destination', join(disk, 'a vault'), '--recipient', key.recipient];
    await succeeds((await run('vault', 'add', 'usb', ...place)).stdout);
    await succeeds(await advised('VAULT_KEY_UNPROVED'));
    expect(await advised('VAULT_KEY_UNPROVED')).toBeUndefined();

    rmSync(join(disk, 'a vault/points'), { recursive: true });
    await succeeds((await cell.http.post('/api/vaults/usb/push')).body.detail);
    await succeeds(await advised('VAULT_UNSCHEDULED'));

    expect((await cell.http.get('/api/vaults')).body.vaults).toMatchObject([{ enabled: true }]);
  });
});

describeWithProgram('minio')('the recovery sheet', () => {
  const commandsOf = (text: string) =>
    text.replaceAll('\\\n', '').match(/(?<=^ +)relay-ops .*/gm) ?? [];
  const outline = (command: string) =>
    command.match(/^relay-ops [a-z][a-z-]*( [a-z]+)?|--(trust-until|take-over|yes)/g);

  it('leads a bare machine back after a loss, and past a thief’s copies as the manual does', async () => {
    const { variables } = await startMinio('backups');
    const { AWS_ENDPOINT_URL, ...credentials } = variables;
    const [home, cell] = [new CellFolder(), new CellFolder(oddRoot())];
    home.write(
      '.aws/credentials',
      `[host]\naws_access_key_id=${credentials.AWS_ACCESS_KEY_ID}\naws_secret_access_key=${credentials.AWS_SECRET_ACCESS_KEY}\n`,
    );
    cell.write('outputs/ledger.txt', 'paid in full');
    const onHost = { HOME: home.root, AWS_ENDPOINT_URL };
    const setUp = ['setup', '--yes', '--destination', 's3://backups/cell', '--profile', 'host'];
    expect(await cell.run([...setUp, '--key-out', home.path('key.txt')], onHost)).toMatchObject({
      code: 0,
    });
    const [, afterLoss, afterTheft, twiceAYear] = home
      .read('key.recovery-sheet.txt')
      .split(/^(?:IF THE HOST|TWICE)/m)
      .map(commandsOf);
    const bare = new CellFolder();
    bare.write('key.txt', home.read('key.txt'));
    const follow = async (commands: string[]) => {
      rmSync(cell.root, { recursive: true });
      const pasted = await paste(commands.join('\n'), { ...credentials, HOME: bare.root }, 'y\n');
      expect(pasted).toMatchObject({ code: 0 });
      expect(cell.read('outputs/ledger.txt')).toBe('paid in full');
    };

    await follow([...afterLoss, ...twiceAYear]);

    // The store's clock has whole seconds, and the drill above lies between this and the first push.
    const trusted = new Date(Date.now() - 1000).toISOString();
    cell.write('outputs/ledger.txt', 'forged');
    expect(await cell.run(['vault', 'push'], { HOME: home.root })).toMatchObject({ code: 0 });
    await follow(
      afterTheft.map((command) =>
        command.replace(' TIME', ` ${trusted}`).replace('NEW_ADDRESS', 's3://backups/new'),
      ),
    );
    const { vaults } = JSON.parse((await cell.run(['vault', 'status', '--json'])).stdout);
    expect(vaults).toMatchObject([{ destination: 's3://backups/new', keyProved: true }]);

    const manual = readFileSync(join(PROJECT_ROOT, 'docs/host-is-lost.md'), 'utf8');
    expect(commandsOf(manual.split('## After a theft')[1]).map(outline)).toEqual(
      afterTheft.map(outline),
    );
  });
});
