import { chmodSync, existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { paste } from '../support/printed.js';
import { processTree } from '../support/process-usage.js';
import { Command, PROJECT_ROOT } from '../support/process.js';
import { TestCell } from '../support/test-cell.js';

const BLOCKS = readFileSync(join(PROJECT_ROOT, 'docs/laptop.md'), 'utf8').match(
  /(?<=```sh\n).*?(?=```)/gs,
);
const UNIT = '.config/systemd/user/relay-ops.service';

describe('a laptop that is set up as the manual says', () => {
  let home: CellFolder, cell: TestCell, service: Command, printed: string;

  const shell = (text: string) =>
    paste(`PATH=$PATH:~/bin; ${text.replaceAll('/media/', '~/media/')}`, { HOME: home.root });
  const follow = (words: string) => shell(BLOCKS.find((block) => block.includes(words)));
  const json = async (words: string) =>
    JSON.parse((await shell(`relay-ops ${words} --json`)).stdout);
  const asked = () => home.read('systemctl.log').trim().split('\n');

  beforeAll(async () => {
    home = new CellFolder();
    cell = new TestCell(home.path('.relay'));
    cell.write('outputs/ledger.txt', 'paid in full');
    home.write('media/backup/.keep', '');
    home.write('bin/systemctl', `#!/bin/sh\necho "$*" >> '${home.path('systemctl.log')}'\n`);
    chmodSync(home.path('bin/systemctl'), 0o755);

    const setUp = follow('setup --yes');
    // The test stands in for systemd, and starts what the unit names.
    await eventually(() => expect(asked()).toContain('--user enable --now relay-ops.service'));
    const args = /^ExecStart=.*main\.js"? (.*)/m.exec(home.read(UNIT))[1].split(' ');
    service = new Command(args, { RELAY_DATA_DIR: cell.root });
    cleanUp(() => service.stop());
    printed = (await setUp).stdout;
  });

  it('is protected by run --follow, whose worker ends when it is idle', async () => {
    expect(printed).toMatch(/Snapshots: every 1 hour.*Installed and started/s);
    await eventually(() => expect(service.stdout).toContain('vault-push completed'));
    await eventually(() => expect(processTree(service.child.pid)).toHaveLength(2));
    await eventually(async () =>
      expect(await follow('relay-ops status')).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('run --follow keeps'),
      }),
    );
    expect((await follow('relay-ops run')).stdout).toContain('nothing was done');
  });

  it('gets a file back from the timeline while the disk is away, and fills the disk when it is back', async () => {
    expect(await follow('--max-away')).toMatchObject({ code: 0 });
    const points = async () => (await json('vault status')).vaults[0].pointCount;
    const before = await points();
    renameSync(home.path('media/backup'), home.path('media/away'));
    cell.write('outputs/draft.txt', 'an hour of work');
    const at = new Date().toISOString();
    const recorded = await eventually(async () => {
      const { lastMomentAt } = await json('timeline status');
      expect(lastMomentAt >= at).toBe(true);
      return lastMomentAt;
    });
    rmSync(cell.path('outputs/draft.txt'));

    expect(await shell(`relay-ops snapshot restore --at ${recorded} --yes --wait`)).toMatchObject({
      code: 0,
    });
    expect(cell.read('outputs/draft.txt')).toBe('an hour of work');
    expect(await json('status')).toMatchObject({
      verdict: 'protected',
      advice: expect.arrayContaining([expect.objectContaining({ code: 'VAULT_AWAY' })]),
    });

    expect((await json('doctor')).checks).toContainEqual(
      expect.objectContaining({ name: 'Vault offsite', result: 'warning' }),
    );

    renameSync(home.path('media/away'), home.path('media/backup'));
    await eventually(() => expect(service.stdout.match(/vault-push completed/g)).toHaveLength(2));
    expect(await points()).toBe(before + 1);
  });

  it('gives way to a server, and is not protected once both have stopped', async () => {
    await cell.start();
    await eventually(async () =>
      expect((await cell.http.get('/api/snapshots/status')).body.keptBy).toBe('server'),
    );
    await eventually(() => expect(service.stdout).toContain('nothing is done here'));
    expect(await service.stop()).toMatchObject({ code: 0 });
    await cell.stop();
    expect((await json('status')).reasons).toMatchObject([{ code: 'SERVER_STOPPED' }]);
  });

  it('needs --data-dir to change one of two Cells, and gives each a unit and a port', async () => {
    const services = [];
    for (const name of ['.relay', 'other'])
      services.push(
        (await json(`setup --yes --data-dir ~/${name} --service system --unit-dir ~/units`))
          .service,
      );

    expect(new Set([3000, ...services.map(({ port }) => port)]).size).toBe(3);
    expect(new Set(services.map(({ environmentFile }) => environmentFile)).size).toBe(2);
    expect(await shell('relay-ops snapshot create')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('CELL_AMBIGUOUS'),
    });
    expect(await shell('relay-ops schedule')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('/other'),
    });
    await shell('relay-ops setup --forget --data-dir ~/other');
    expect((await json('status')).dataDir).toBe(cell.root);
    expect(existsSync(home.path('.relay-ops'))).toBe(false);
  });
});
