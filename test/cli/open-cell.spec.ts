import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { readAddress } from '../../src/engine/base/server-address.js';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp } from '../support/cleanup.js';
import { startCell } from '../support/test-cell.js';

describe('a command’s calls of the engine', () => {
  const API_TOKEN = 'the-owners-token-for-the-api';
  let cell;
  const json = async (...args: string[]) =>
    JSON.parse((await cell.run([...args, '--json'])).stdout);
  const address = () => JSON.parse(cell.read('.relay-ops/server.json'));
  const send = async (token: string, call: object) => {
    const response = await fetch(`${address().url}/api/command`, {
      method: 'POST',
      headers: { Authorization: `Bearer ${token}` },
      body: JSON.stringify(call),
    });
    return response.status;
  };

  beforeAll(async () => void (cell = await startCell({ RELAY_API_TOKEN: API_TOKEN })));

  it('are taken from the command line alone', async () => {
    const admin = await json('token', 'create', 'robot', '--scope', 'admin');
    const call = { part: 'snapshots', method: 'list', args: [] };
    const tokens = [address().token, API_TOKEN, admin.token, 'none'];
    expect(await Promise.all(tokens.map((token) => send(token, call)))).toEqual([
      200, 403, 403, 401,
    ]);
  });

  it.each([
    [{ part: 'state', method: 'get', args: [] }, 404],
    [{ part: 'snapshots', method: 'constructor', args: [] }, 404],
    [{ part: 'snapshots', method: 'toString', args: [] }, 404],
    [{ part: 'snapshots', method: 'list' }, 400],
  ])('refuse %j with %i', async (call, status) => {
    expect(await send(address().token, call)).toBe(status);
  });

  it('ask for a restart of a server that does not know them', async () => {
    const current = cell.read('.relay-ops/server.json');
    const older = createServer((_request, response) =>
      response.writeHead(404).end('{"error":"Not found","code":"NOT_FOUND"}'),
    );
    await once(older.listen(0, '127.0.0.1'), 'listening');
    cleanUp(() => {
      older.close();
      writeFileSync(cell.path('.relay-ops/server.json'), current);
    });
    const url = `http://127.0.0.1:${older.address()['port']}`;
    cell.write('.relay-ops/server.json', JSON.stringify({ url, token: 'any' }));

    expect((await cell.run(['status'])).stderr).toMatch(/^SERVER_OUTDATED.*Restart it/);
  });

  it('leave the same audit entries with and without the server, and none for reading', async () => {
    const entriesOfRound = async () => {
      const before = (await json('audit')).length;
      await json('schedule', 'backup', '--max-count', '5');
      await json('snapshot', 'list');
      await cell.run(['schedule', 'backup', '--interval', 'soon']);
      const all = await json('audit');
      return all.slice(0, all.length - before);
    };
    const entry = { token: 'the command line', action: 'schedule backup', at: expect.any(String) };
    const expected = [
      { ...entry, details: '{"interval":"soon"}', outcome: 'VALIDATION_FAILED' },
      { ...entry, details: '{"maxCount":5}', outcome: 'done' },
    ];

    expect(await entriesOfRound()).toEqual(expected);
    await cell.stop();
    expect(await entriesOfRound()).toEqual(expected);
  });
});

it.each([
  ['http://127.0.0.2:3000', true],
  ['http://[::1]:3000', true],
  ['http://192.0.2.1:3000', false],
  ['http://127.0.0.1.example:3000', false],
])('takes %s in a Cell for the address of its server: %s', async (url, isTaken) => {
  const cell = new CellFolder();
  cell.write('.relay-ops/server.json', JSON.stringify({ url, token: 'any' }));
  expect((await readAddress(cellLayout(cell.root))) !== undefined).toBe(isTaken);
});
