import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { PROJECT_ROOT, runCommand, serveProcess } from '../support/process.js';
import { startCell } from '../support/test-cell.js';
import { heldAtCapture, listSnapshots } from '../snapshots/helpers.js';

function expectOneLine({ code, stderr }, text: string): void {
  expect([code, stderr.trimEnd().split('\n')]).toEqual([1, [expect.stringContaining(text)]]);
}

describe('relay-ops serve', () => {
  it('has help and a version', async () => {
    const { version } = JSON.parse(readFileSync(`${PROJECT_ROOT}package.json`, 'utf8'));

    expect((await runCommand(['--version'])).stdout).toBe(`${version}\n`);
    expect((await new CellFolder().run(['--help'])).stdout).toMatch(
      /serve.*status.*snapshot.*recovery.*plugins/s,
    );
  });

  it('makes a Cell of an empty folder, as production, and refuses a second server or a taken port', async () => {
    const cell = new CellFolder();
    const { command, http } = await serveProcess(cell.root);
    cleanUp(() => command.stop('SIGKILL'));
    await http.post('/api/snapshots');

    expectOneLine(
      await cell.run(['serve', '--port', '0']),
      'Another relay-ops process is using the Cell',
    );
    expectOneLine(
      await new CellFolder().run(['serve'], { PORT: new URL(http.url).port }),
      'already in use',
    );

    const { code, stdout } = await command.stop();
    expect(code).toBe(0);
    for (const text of [cell.root, `${http.url}/docs`, 'Seed and clear  closed'])
      expect(stdout).toContain(text);
    expect(JSON.parse(stdout.trimEnd().split('\n').at(-1))).toMatchObject({
      level: 'info',
      msg: 'POST /api/snapshots 201',
    });
    expect(existsSync(cell.path('relay.db-wal'))).toBe(false);
  });

  it.each([
    [{ PORT: 'eighty' }, 'PORT must be'],
    [{ RELAY_LOG_LEVEL: 'loud' }, 'RELAY_LOG_LEVEL must be one of'],
    [{ RELAY_ALERT_URL: 'mailto:x' }, 'RELAY_ALERT_URL must be'],
    [{ RELAY_HOST: '0.0.0.0' }, 'RELAY_API_TOKEN must be set'],
    [{ RELAY_DATA_DIR: `${PROJECT_ROOT}package.json` }, 'cannot be used as a Cell'],
  ])('refuses %j in one line', async (variables, text) => {
    expectOneLine(await new CellFolder().run(['serve'], { PORT: '0', ...variables }), text);
  });

  it('refuses the database of a later release', async () => {
    const cell = await startCell();
    await cell.stop();
    cell.insert('relay_ops_migrations', { timestamp: 9e12, name: 'Future9000000000000' });

    expectOneLine(await cell.run(['serve', '--port', '0']), 'Future9000000000000');
  });

  it.each([
    ['SIGTERM', 'completed'],
    ['SIGKILL', 'failed'],
  ])('leaves a snapshot that %s interrupts as %s', async (signal, status) => {
    const cell = new CellFolder();
    const { command, http } = await cell.serve();
    const finish = await heldAtCapture(cell, () =>
      http.post('/api/snapshots').catch(() => undefined),
    );

    const stopped = command.stop(signal);
    await eventually(async () =>
      expect(await http.get('/api/health/ready').catch(() => ({}))).not.toMatchObject({
        status: 200,
      }),
    );
    await Promise.all([finish(), stopped]);

    expect(await listSnapshots(await startCell({}, cell.root))).toMatchObject([{ status }]);
  });
});
