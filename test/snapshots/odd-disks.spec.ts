import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp, tempDirectory } from '../support/cleanup.js';
import { describeWithModes, describeWithProgram } from '../support/optional.js';
import { OBEYING_MODES, PROJECT_ROOT } from '../support/process.js';
import { startCell } from '../support/test-cell.js';
import { restore, takeSnapshot } from './helpers.js';

function compile(...flags: string[]): string {
  const output = join(tempDirectory(), 'odd-disks');
  execFileSync('cc', [
    ...flags,
    '-o',
    output,
    join(PROJECT_ROOT, 'test/snapshots/odd-disks.c'),
    '-ldl',
  ]);
  return output;
}

describeWithProgram('cc')('a disk that does not behave as usual', () => {
  it('takes snapshots where directories cannot be flushed, and counts space in fragments', async () => {
    const cell = new CellFolder();
    cell.write('outputs/a', 'a');
    const server = await cell.serve({ LD_PRELOAD: compile('-shared', '-fPIC') });

    await restore(server, (await takeSnapshot(server)).id);

    const { blocks, bsize } = statfsSync(cell.root);
    expect((await server.http.get('/api/snapshots/status')).body.disk.totalBytes).toBe(
      blocks * bsize,
    );
  });

  it('loses nothing that was written through mmap to a restore and its undo', async () => {
    const cell = await startCell();
    cell.write('outputs/mapped', '...');
    const writer = spawn(compile(), [cell.path('outputs/mapped')]);
    cleanUp(() => writer.kill());
    const write = (text) => (writer.stdin.write(`${text}\n`), once(writer.stdout, 'data'));
    await write('old');
    // Only then are its times believed. The second write to a mapped page leaves them as they are.
    await sleep(2100);
    const { id } = await takeSnapshot(cell);
    await write('new');

    const undo = await restore(cell, id);
    expect(cell.read('outputs/mapped')).toBe('old');
    await restore(cell, undo);
    expect(cell.read('outputs/mapped')).toBe('new');
  });
});

describeWithModes('what cannot be read', () => {
  it('stays when the snapshot that lacks it is restored', async () => {
    const cell = new CellFolder();
    cell.write('outputs/private', 'the only copy');
    chmodSync(cell.path('outputs/private'), 0);
    const server = await cell.serve({}, OBEYING_MODES);
    const { id } = await takeSnapshot(server);
    chmodSync(cell.path('outputs/private'), 0o600);

    await restore(server, id);

    expect(cell.read('outputs/private')).toBe('the only copy');
  });

  it('is no loss if it is the lost+found at the top of a volume', async () => {
    const cell = new CellFolder();
    for (const folder of ['outputs/lost+found', 'outputs/a/lost+found']) {
      cell.write(`${folder}/fragment`, '');
      chmodSync(cell.path(folder), 0);
      cleanUp(() => chmodSync(cell.path(folder), 0o700));
    }

    const { warnings } = await takeSnapshot(await cell.serve({}, OBEYING_MODES));

    expect(warnings).toEqual(['outputs/a/lost+found could not be read and was skipped']);
  });
});
