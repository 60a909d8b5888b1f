import { execFileSync, spawn, spawnSync } from 'node:child_process';
import {
  chownSync,
  existsSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
} from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp } from '../support/cleanup.js';
import { paste } from '../support/printed.js';
import { cleanEnvironment, PROJECT_ROOT, runCommand } from '../support/process.js';
import { startCell } from '../support/test-cell.js';
import { insertDocument } from '../uploads/support.js';
import {
  describeAsRoot,
  HostMachine,
  OWNER,
  scriptFor,
  strangersIn,
  SUPERVISOR,
} from './host-machine.js';

const BLOCKS = readFileSync(join(PROJECT_ROOT, 'docs/relay-host.md'), 'utf8').match(
  /(?<=```sh\n).*?(?=```)/gs,
);

describeAsRoot(
  'setpriv',
  'systemd-analyze',
  'promtool',
  'sqlite3',
)('a Relay Host', () => {
  let host: HostMachine, model, a: CellFolder, vaults: string, setUp;

  /** Pastes the manual's first block that has `words`, on `machine`. */
  function follow(words: string, machine = host, prefix = vaults) {
    const script = BLOCKS.find((block) => block.includes(words))
      .replaceAll('/mnt/backup/cells', prefix)
      .replaceAll(/\/(?=home\/relay|var\/lib\/node)/g, `${machine.root}/`)
      .replace(/relay-ops setup --yes/, `$& --unit-dir ${machine.path('units')} --service system`);
    return paste(script, machine.variables);
  }
  const unit = () => host.read('units/relay-ops@.service');
  const pathsIn = (cell: CellFolder) =>
    execFileSync('sqlite3', [
      cell.path('relay.db'),
      'SELECT storage_path FROM documents',
    ]).toString();

  beforeAll(async () => {
    model = await startCell();
    await model.stop();
    insertDocument(model, 'lease', { storage_path: '/var/lib/relay/uploads/lease.txt' });
    host = new HostMachine();
    vaults = host.path('mnt/backup/cells');
    a = host.addCell('customer-a', model);
    setUp = await follow('--key-out');
    renameSync(host.path('root/relay-host-key.txt'), host.path('root/away.txt'));
  });

  it('gives a Cell its vault as its owner, and keeps the key’s public half out of it', () => {
    expect(setUp).toMatchObject({ code: 0, stderr: '' });
    expect(host.read('root/relay-host-key.recovery-sheet.txt')).toContain(
      `--each '${host.cells}/*/data'`,
    );
    expect(strangersIn(a.root, join(vaults, 'customer-a'))).toBe('');
    const [recipient] = /age1\w+/.exec(host.read('etc/relay-ops/host.env'));
    expect(spawnSync('grep', ['-rq', recipient, a.root]).status).toBe(1);
  });

  it('takes in a new Cell without the key, and goes on past one that Relay has not started', async () => {
    host.addCell('customer-b', model);
    rmSync(host.addCell('unstarted', model).path('relay.db'));

    const { code, stdout } = await follow("data'\n");

    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(/customer-b .* new.*! unstarted: CELL_NOT_FOUND/s),
    ]);
    expect(stdout).toContain(
      'enable --now relay-ops@customer-a.service relay-ops@customer-b.service',
    );
    expect(existsSync(join(vaults, 'customer-b/points'))).toBe(true);
  });

  it('reports every Cell to Prometheus, also one that cannot be read', async () => {
    expect((await follow('--prometheus')).code).toBe(0);

    const text = host.read('var/lib/node_exporter/relay-ops.prom');
    expect(spawnSync('promtool', ['check', 'metrics'], { input: text }).status).toBe(0);
    expect(text.split('\n')).toEqual(
      expect.arrayContaining([
        'relay_ops_vault_points{vault="default",cell="customer-b"} 1',
        'relay_ops_cell_readable{cell="customer-a"} 1',
        'relay_ops_cell_readable{cell="unstarted"} 0',
      ]),
    );
    rmSync(join(host.cells, 'unstarted'), { recursive: true });
  });

  it('hands a Cell to its customer, with their paths', async () => {
    expect(await follow('tar -czf')).toMatchObject({ code: 0, stderr: '' });

    const theirs = new CellFolder();
    execFileSync('tar', ['-xzf', host.path('root/customer-a.tar.gz'), '-C', theirs.root]);
    expect([theirs.read('uploads/lease.txt'), theirs.read('.keyfile')]).toEqual([
      'the lease of customer-a',
      a.read('.keyfile'),
    ]);
    expect(pathsIn(theirs)).toBe('/home/ada/.relay/uploads/lease.txt\n');
    expect(existsSync(theirs.path('relay-ops.db'))).toBe(false);
  });

  it('comes back on another machine with its owners, and its containers’ paths', async () => {
    execFileSync('sqlite3', [
      host.path('home/relay/.relay-host/host.db'),
      'CREATE TABLE cells (id)',
    ]);
    await follow('.backup');
    const next = new HostMachine();
    renameSync(host.path('root/away.txt'), next.path('root/relay-host-key.txt'));

    // On the new machine, the backup disk is reached through a link.
    symlinkSync(vaults, next.path('backup'));
    const { code, stdout } = await follow('vault restore', next, next.path('backup'));

    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(/customer-a +10001:10001.*\ncustomer-b /),
    ]);
    const b = next.cell('customer-b');
    expect(strangersIn(next.cell('customer-a').root, b.root, join(vaults, 'customer-b'))).toBe('');
    expect(statSync(next.cells)).toMatchObject({ uid: SUPERVISOR, mode: 0o40700 });
    expect([b.read('uploads/lease.txt'), pathsIn(b)]).toEqual([
      'the lease of customer-b',
      '/var/lib/relay/uploads/lease.txt\n',
    ]);
    expect(existsSync(join(vaults, 'host.db'))).toBe(true);
  });

  it('has a valid unit, in which as in a command no link leads to a neighbour', async () => {
    const verified = spawnSync('systemd-analyze', [
      'verify',
      host.path('units/relay-ops@customer-a.service'),
    ]);
    expect([verified.status, String(verified.stderr)]).toEqual([0, '']);
    // It stands for the neighbour's container, which the same uid can look into.
    const container = spawn('sleep', ['600'], {
      uid: OWNER,
      gid: OWNER,
      cwd: host.cell('customer-b').root,
    });
    cleanUp(() => container.kill());
    symlinkSync(`/proc/${container.pid}/cwd/uploads`, a.path('exports'));
    const seen = spawnSync('cat', ['exports/lease.txt'], { uid: OWNER, gid: OWNER, cwd: a.root });
    expect(String(seen.stdout)).toBe('the lease of customer-b');

    const inUnit = spawnSync(
      'unshare',
      ['--mount', 'sh', '-c', scriptFor(unit(), 'customer-a', 'snapshot create')],
      {
        env: cleanEnvironment(),
        encoding: 'utf8',
      },
    );
    const byHand = await runCommand(['snapshot', 'create', '--data-dir', a.root], host.variables);

    for (const { stdout, stderr } of [inUnit, byHand]) expect(stdout + stderr).toMatch(/exports/);
    expect(
      spawnSync('sh', ['-c', `cat ${a.root}/snapshots/*/*/* | gunzip -f | grep -c customer-b`])
        .status,
    ).toBe(1);
    expect(strangersIn(a.path('snapshots'), a.path('.relay-ops'))).toBe('');
  });

  it('becomes the owner of any other Cell too, and names what root has left there', async () => {
    const cell = new CellFolder();
    execFileSync('cp', [model.path('relay.db'), cell.root]);
    chownSync(cell.root, OWNER, 0);
    const create = () =>
      runCommand(['snapshot', 'create', '--data-dir', cell.root], host.variables);
    expect((await create()).stderr).toMatch(/^CELL_HAS_ROOTS_FILES.*chown -R 10001:10001/);

    chownSync(cell.path('relay.db'), OWNER, OWNER);
    expect((await create()).code).toBe(0);
    expect(strangersIn(cell.root)).toBe('');
    expect(statSync(cell.path('snapshots')).gid).toBe(OWNER);
  });
});
