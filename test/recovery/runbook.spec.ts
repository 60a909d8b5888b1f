import { execFile } from 'node:child_process';
import { existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { outputOf } from '../support/printed.js';
import { PROJECT_ROOT } from '../support/process.js';
import { startCell } from '../support/test-cell.js';
import { forgeBundle } from './forged-bundle.js';
import { failure, Offsite, succeeds } from './support.js';

const page = ['docs/bundles.md', 'docs/host-is-lost.md', 'docs/formats/bundle.md']
  .map((file) => readFileSync(join(PROJECT_ROOT, file), 'utf8'))
  .join('\n');

/** Runs the first shell block under a heading of the page, for a user whose home is `home`. */
function follow(heading: string, home: CellFolder, disk: string): Promise<string> {
  const [, block] = /```sh\n(.*?)```/s.exec(page.split(`\n## ${heading}\n`)[1]);
  return outputOf(block.replaceAll('/mnt/backup', disk), {
    HOME: home.root,
    PACKAGE: PROJECT_ROOT,
  });
}

describe('docs/bundles.md', () => {
  it('leads from the set-up, through the loss of the machine, to a running Cell', async () => {
    const [laptop, replacement, disk] = [new CellFolder(), new CellFolder(), new CellFolder().root];
    const cell = await startCell({}, laptop.path('.relay-ops'));
    const { id } = (await cell.http.upload('ledger.txt', 'paid in full')).body;
    await cell.stop();
    const printed = await follow('Set up', laptop, disk);
    expect(printed).toContain('RECOVERY_DRILL_VERIFIED');

    replacement.write('recovery.key.txt', `${printed.trim().split('\n').at(-1)}\n`);
    rmSync(laptop.root, { recursive: true });
    expect(await follow('From a bundle', replacement, disk)).toContain('RECOVERY_RESTORED');
    const { http } = await startCell({}, replacement.path('.relay-ops'));
    expect((await http.get(`/api/uploads/${id}`)).bytes.toString()).toBe('paid in full');

    await follow('Open a bundle without relay-ops', replacement, disk);
    expect(replacement.read(`by-hand/cell/uploads/${id}.txt`)).toBe('paid in full');
    const keys = (await follow('Change the key', replacement, disk)).match(/(?<=yes +)\w{16}/gm);
    expect(new Set(keys).size).toBe(2);
  });

  it('has a script that leaves no plaintext of a bundle that is not authentic', async () => {
    const offsite = new Offsite();
    offsite.write('forged', forgeBundle(new Offsite().key));
    const args = [
      join(PROJECT_ROOT, 'docs/examples/open-bundle.mjs'),
      offsite.path('forged'),
      offsite.keyFile,
      offsite.path('out'),
    ];
    await expect(promisify(execFile)(process.execPath, args)).rejects.toThrow('authenticate');
    expect(offsite.names()).toEqual(['forged']);
  });
});

describe('on a machine with no Cell', () => {
  it('key create makes a private key, and never overwrites one', async () => {
    const [cell, keyFile] = [new CellFolder(), new CellFolder().path('keys/recovery.key')];
    const create = (out: string) => cell.run(['recovery', 'key', 'create', '--out', out]);
    expect(succeeds(await create(keyFile))).toMatch(/^Fingerprint: [0-9a-f]{16}\n/);
    const key = readFileSync(keyFile);
    expect([key.length, statSync(keyFile).mode & 0o777]).toEqual([32, 0o600]);
    expect(failure(await create(keyFile))).toBe('RECOVERY_KEY_EXISTS');
    expect(readFileSync(keyFile)).toEqual(key);
    expect(failure(await create(cell.path('key')))).toBe('RECOVERY_KEY_INSIDE_CELL');
  });

  it('status, list and create make none', async () => {
    const cell = new CellFolder(new CellFolder().path('absent'));
    const { variables } = new Offsite();
    expect(JSON.parse(succeeds(await cell.run(['recovery', 'status', '--json'])))).toEqual({
      destinationConfigured: false,
      keyConfigured: false,
      destinationSource: 'none',
      keySource: 'none',
      latest: null,
      receipts: [],
    });
    expect(succeeds(await cell.run(['recovery', 'list'], variables))).toBe('No bundles.\n');
    expect(failure(await cell.run(['recovery', 'create'], variables))).toBe('CELL_NOT_FOUND');
    expect(existsSync(cell.root)).toBe(false);
  });
});
