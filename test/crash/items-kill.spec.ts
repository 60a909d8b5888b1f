import { existsSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it, jest } from '@jest/globals';
import { Shim } from '../../torture/rig/shim.js';
import { scratchLeftIn, takeSnapshot } from '../snapshots/helpers.js';
import { CellFolder } from '../support/cell-folder.js';
import { tempDirectory } from '../support/cleanup.js';
import { describeWithProgram } from '../support/optional.js';
import { insertDocument } from '../uploads/support.js';

const JOURNAL = 'cell/.relay-ops/restore-journal.json';
const OLD = { report: 'live', file: false, rows: 0, other: 'live', status: 'failed', undo: false };
const NEW = {
  report: 'saved',
  file: true,
  rows: 1,
  other: 'live',
  status: 'succeeded',
  undo: true,
};

// Each kill costs a start of the server.
jest.setTimeout(300_000);

describeWithProgram('cc')('kill -9 of a partial restore', () => {
  it('leaves none of the items or all of them, and tells which', async () => {
    const cell = new CellFolder(join(tempDirectory(), 'cell'));
    const shim = new Shim(tempDirectory(), dirname(cell.root));
    let server = await cell.serve(shim.variables);
    const files = ['outputs/report', 'outputs/other', 'uploads/d1.txt'];
    for (const path of files) cell.write(path, 'saved');
    insertDocument(cell, 'd1');
    const { id } = await takeSnapshot(server);
    for (const path of files) cell.write(path, 'live');
    cell.sql('DELETE FROM documents');
    rmSync(cell.path('uploads/d1.txt'));

    for (const [among, expected] of [
      ['create cell/*/.relay-ops-restore/new/*', OLD],
      // The live report is aside, and nothing has taken its place yet.
      ['rename cell/outputs/report', OLD],
      // All files are in place, and the row is about to be committed.
      ['write cell/relay.db-wal', OLD],
      [`remove ${JOURNAL}`, NEW],
    ]) {
      shim.arm({ effect: 'kill', nth: 1, among });
      const items = { paths: ['outputs/report'], documents: ['d1'] };
      await expect(server.http.post(`/api/snapshots/${id}/restore-items`, items)).rejects.toThrow();
      await server.command.finished;
      shim.disarm();
      const wasSwapping = existsSync(join(dirname(cell.root), JOURNAL));
      server = await cell.serve(shim.variables);

      const { restores, undo } = (await server.http.get('/api/snapshots/restores')).body;
      expect({
        among,
        wasSwapping,
        report: cell.read('outputs/report'),
        file: existsSync(cell.path('uploads/d1.txt')),
        rows: cell.sql('SELECT id FROM documents').length,
        other: cell.read('outputs/other'),
        status: restores[0].status,
        undo: undo !== null,
        scratch: await scratchLeftIn(cell.root),
      }).toEqual({ among, wasSwapping: !among.startsWith('create'), ...expected, scratch: [] });
    }
  });
});
