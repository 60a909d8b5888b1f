import { skipExtraction } from '../uploads/support.js';
import { execFileSync } from 'node:child_process';
import { appendFileSync, readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { AuditLog } from '../../src/platform/access/audit-log.js';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { GRANTS, SCOPES, scopesFor } from '../../src/platform/access/scopes.js';
import { Tokens } from '../../src/platform/access/tokens.js';
import { CellFolder } from '../support/cell-folder.js';
import { Http } from '../support/http.js';
import { startCell, type TestCell } from '../support/test-cell.js';

const holder = ({ http }: TestCell, token: string) =>
  new Http(http.url, { Authorization: `Bearer ${token}` });

describe('scoped tokens', () => {
  let cell: TestCell;
  let routes: string[];
  const as: Record<string, Http> = {};

  beforeAll(async () => {
    cell = await startCell({ RELAY_API_TOKEN: 'owner' });
    skipExtraction(cell);
    as.owner = holder(cell, 'owner');
    for (const scope of SCOPES)
      as[scope] = holder(
        cell,
        (await cell.server.app.get(Tokens).create(`${scope}-bot`, scope)).token,
      );
    routes = Object.entries((await as.owner.get('/docs-json')).body.paths)
      .filter(([path]) => !path.startsWith('/api/health/'))
      .flatMap(([path, item]) =>
        Object.keys(item).map(
          (method) => `${method.toUpperCase()} ${path.replace(/\{(\w+)\}/g, ':$1')}`,
        ),
      )
      .concat('GET /docs-json');
  });

  const routesOf = (scope) => routes.filter((route) => scopesFor(route).includes(scope));

  it.each(['metrics', 'read', 'write', 'backup'])(
    'gives %s its routes, and 403 on every other',
    async (scope) => {
      const admitted = [];
      for (const route of routes) {
        const [method, path] = route.replace(/:\w+/g, 'none').split(' ');
        // HEAD does not wait for a stream's end, and a broken body starts no work.
        const { status } = await (method === 'GET'
          ? as[scope].send('HEAD', path)
          : as[scope].send(method, path, '{'));
        if (status !== 403) admitted.push(route);
      }

      expect(admitted).toEqual(routesOf(scope));
    },
  );

  it('tells each token its name, its scope and its routes', async () => {
    const { name, scope, routes } = (await as.backup.get('/api/token')).body;
    expect([name, scope, routes.sort()]).toEqual([
      'backup-bot',
      'backup',
      routesOf('backup').sort(),
    ]);
    expect((await as.owner.get('/api/token')).body).toEqual({
      name: 'RELAY_API_TOKEN',
      scope: 'admin',
      routes: null,
    });
  });

  it('grants only routes that exist, and keeps each scope’s promise', () => {
    expect(
      GRANTS.flatMap((grant) => grant.routes).filter((route) => !routes.includes(route)),
    ).toEqual([]);
    expect(routesOf('metrics').sort()).toEqual([
      'GET /api/snapshots/status',
      'GET /api/token',
      'GET /metrics',
    ]);
    expect(routesOf('read').filter((route) => !/^GET |preview$/.test(route))).toEqual([]);
    const forAdminOnly =
      /^(DELETE|PUT) |\/(restore(-items)?|prune|cleanup|clear|seed|import|archive|database|audit)$|\/(files|tables)\/:/;
    expect(
      routes.filter((route) => forAdminOnly.test(route) && scopesFor(route).length > 1),
    ).toEqual([]);
    expect(scopesFor('GET /api/not-declared')).toEqual(['admin']);
  });

  it.each(['/API/Snapshots/x/ARCHIVE/', '/api/snapshots/x/files/a/b', '/api/audit?x=/metrics'])(
    'refuses %s in one form, however it is spelled',
    async (path) =>
      expect(await as.read.get(path)).toMatchObject({
        status: 403,
        body: { code: 'OUT_OF_SCOPE', detail: 'It takes the scope admin.' },
      }),
  );

  it('is made and revoked by commands, at once, and is stored only as a hash', async () => {
    const made = await cell.run(['token', 'create', 'Grafana', '--scope', 'metrics', '--json']);
    const { token } = JSON.parse(made.stdout);
    expect((await holder(cell, token).get('/metrics')).status).toBe(200);
    // Through another process: reading a database's file here would drop the server's locks on it.
    expect(() => execFileSync('grep', ['-rqF', token, cell.root])).toThrow(
      expect.objectContaining({ status: 1 }),
    );

    await expect(cell.server.app.get(Tokens).create('grafana', 'read')).rejects.toMatchObject({
      code: 'TOKEN_EXISTS',
    });
    const list = await cell.run(['token', 'list']);
    expect(list.stdout).toMatch(/^Grafana +metrics /m);

    await cell.run(['token', 'revoke', 'grafana']);
    expect((await holder(cell, token).get('/metrics')).status).toBe(401);
    expect((await as.admin.get('/api/audit?limit=1')).body).toMatchObject([
      { token: 'the command line', action: 'token revoke grafana', outcome: 'done' },
    ]);
  });

  it('sends no further row to a log stream whose token is revoked', async () => {
    const tokens = cell.server.app.get(Tokens);
    const headers = { Authorization: `Bearer ${(await tokens.create('tail', 'read')).token}` };
    const signal = AbortSignal.timeout(20_000);
    const stream = await fetch(`${cell.http.url}/api/logs/stream`, { headers, signal });
    await tokens.revoke('tail');
    await as.write.post('/api/logs', { agentType: 'clerk', event: 'secret' });

    expect([stream.status, await stream.text()]).toEqual([
      200,
      expect.not.stringContaining('secret'),
    ]);
  });

  it('records restores, deletions and settings by the token’s name, past a restore', async () => {
    const { id } = (await as.backup.post('/api/snapshots')).body;
    const upload = (await as.write.upload('a.txt', 'a')).body;
    await as.admin.put('/api/snapshots/settings', { maxCount: 4 });
    await as.owner.delete(`/api/uploads/${upload.id}`);
    await as.admin.delete('/api/snapshots/none');
    await as.admin.post(`/api/snapshots/${id}/restore`);

    const { body } = await as.admin.get('/api/audit?limit=4');
    expect(body).toMatchObject([
      { token: 'admin-bot', action: `POST /api/snapshots/${id}/restore`, outcome: 'done' },
      { token: 'admin-bot', action: 'DELETE /api/snapshots/none', outcome: 'SNAPSHOT_NOT_FOUND' },
      { token: 'RELAY_API_TOKEN', action: `DELETE /api/uploads/${upload.id}`, details: null },
      { token: 'admin-bot', action: 'PUT /api/snapshots/settings', details: '{"maxCount":4}' },
    ]);
    expect(JSON.parse((await cell.run(['audit', '--limit', '4', '--json'])).stdout)).toEqual(body);
  });

  it('records what a command deletes while no server runs', async () => {
    const { id } = (await as.backup.post('/api/snapshots')).body;
    await cell.stop();

    await cell.run(['snapshot', 'delete', id]);

    expect(
      (await new AuditLog(cellLayout(cell.root), console).read({ limit: 1 })).items,
    ).toMatchObject([
      { token: 'the command line', action: `snapshot delete ${id}`, outcome: 'done' },
    ]);
  });
});

it('holds a token to its scope on a server that needs none', async () => {
  const cell = await startCell();
  const { token } = await cell.server.app.get(Tokens).create('reader', 'read');
  const post = async (http: Http) => (await http.post('/api/projects', { name: 'p' })).status;

  expect([
    await post(cell.http),
    await post(holder(cell, token)),
    await post(holder(cell, `${token}x`)),
  ]).toEqual([201, 403, 401]);
});

it('keeps the audit log bounded, and readable after a line was cut short', async () => {
  const cell = new CellFolder();
  const log = new AuditLog(cellLayout(cell.root), console);
  const record = (action: string) => log.record({ token: 't', action }, async () => undefined);
  const file = cell.path('.relay-ops/audit.log');
  for (const action of ['first', 'second', 'third']) {
    await record(action);
    appendFileSync(file, `\n{"at":"${'x'.repeat(action === 'third' ? 1 : 5_000_000)}`);
  }
  await record('fourth');

  expect((await log.read({ limit: 100 })).items.map(({ action }) => action)).toEqual([
    'fourth',
    'third',
    'second',
  ]);
  expect(readdirSync(cell.path('.relay-ops'))).toEqual(['audit-begun', 'audit.log', 'audit.log.1']);
});

it('lists a change that never ended, as after a crash, in its place', async () => {
  const cell = new CellFolder();
  const open = () => new AuditLog(cellLayout(cell.root), console);
  await new Promise((hasBegun) => {
    void open().record({ token: 't', action: 'restore' }, () => new Promise(hasBegun));
  });
  await open().record({ token: 't', action: 'delete' }, () => sleep(2));

  expect((await open().read({ limit: 100 })).items).toMatchObject([
    { action: 'delete', outcome: 'done' },
    { action: 'restore', outcome: 'unfinished' },
  ]);
});
