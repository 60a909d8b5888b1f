import { chmodSync, lstatSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { tempDirectory } from '../support/cleanup.js';

it('makes a new Cell and all that it creates there private, yet restores the modes that were saved', async () => {
  const cell = new CellFolder(join(tempDirectory(), 'cell'));
  const { http } = await cell.serve({}, ['sh', '-c', 'umask 0; exec "$@"', 'sh']);
  const modeOf = (path) => lstatSync(cell.path(path)).mode & 0o777;
  await http.upload('a.txt', 'private');
  await http.post('/api/snapshots');

  const paths = ['.', ...readdirSync(cell.root, { recursive: true })];
  const lasting = paths.filter((path) => !/\.relay-ops-|-(journal|wal|shm)$/.test(path));
  expect(lasting).toContain('relay.db');
  expect([...lasting, 'relay.db-wal'].filter((path) => modeOf(path) & 0o077)).toEqual([]);

  cell.write('outputs/site/index.html', 'shared');
  chmodSync(cell.path('outputs/site'), 0o755);
  chmodSync(cell.path('outputs/site/index.html'), 0o664);
  const { id } = (await http.post('/api/snapshots')).body;
  rmSync(cell.path('outputs/site'), { recursive: true });
  await http.post(`/api/snapshots/${id}/restore`);
  expect([modeOf('outputs/site'), modeOf('outputs/site/index.html')]).toEqual([0o755, 0o664]);
});

it('names the install script when the SQLite addon was not built', async () => {
  const hideAddon = join(tempDirectory(), 'hide-addon.cjs');
  writeFileSync(
    hideAddon,
    `require.extensions['.node'] = () => {
      throw Object.assign(new Error('Cannot find module'), { code: 'MODULE_NOT_FOUND' });
    };`,
  );

  const { code, stderr } = await new CellFolder().run(['serve', '--port', '0'], {
    NODE_OPTIONS: `--require ${hideAddon}`,
  });

  expect(code).toBe(1);
  expect(stderr).toMatch(
    /^SQLITE_ADDON_UNUSABLE: .*install script did not run.*--allow-scripts=better-sqlite3.*\n$/,
  );
});
