import { request } from 'node:http';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { startCell } from '../support/test-cell.js';

/** `fetch` sets some of these headers itself, so this goes through `node:http`. */
function statusOf({ http }, method: string, path: string, headers = {}): Promise<number> {
  return new Promise((resolve, reject) => {
    request(http.url + path, { method, headers }, (response) =>
      resolve(response.resume().statusCode),
    )
      .on('error', reject)
      .end();
  });
}

describe('without a token', () => {
  let cell;
  beforeAll(
    async () =>
      void (cell = await startCell({
        RELAY_ALLOWED_HOSTS: 'NAS.example, https://cell.example:8443',
      })),
  );

  it.each([
    ['localhost:3000', 200],
    ['[::1]:3000', 200],
    ['nas.example', 200],
    ['cell.example:1', 200],
    ['other.example', 403],
    ['127.0.0.1.example', 403],
  ])('answers Host %s with %i', async (host, status) => {
    for (const path of ['/api/snapshots', '/docs-json'])
      expect(await statusOf(cell, 'GET', path, { host })).toBe(status);
  });

  it.each([
    { origin: 'https://other.example' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
  ])('refuses a write with %j, and changes nothing', async (headers) => {
    expect(await statusOf(cell, 'POST', '/api/snapshots', headers)).toBe(403);
    expect((await cell.http.get('/api/snapshots')).body.snapshots).toEqual([]);
  });

  it('takes a write from its own pages, and from curl', async () => {
    for (const headers of [{ origin: cell.http.url }, {}])
      expect(await statusOf(cell, 'POST', '/api/uploads/cleanup', headers)).toBe(200);
  });

  it.each([
    ['GET', '/api/nope', undefined, 404, 'Cannot GET /api/nope'],
    ['GET', '/api/snapshots/%zz', undefined, 400, expect.stringContaining('%zz')],
    ['PUT', '/api/snapshots/settings', '{"a":', 400, 'Invalid JSON body'],
    [
      'PUT',
      '/api/snapshots/settings',
      `{"a":${'['.repeat(5000)}${']'.repeat(5000)}}`,
      400,
      'Invalid JSON body',
    ],
    [
      'PUT',
      '/api/snapshots/settings',
      `{"a":"${'x'.repeat(9_000_000)}"}`,
      413,
      'JSON body too large (max 8MB)',
    ],
  ])('answers %s %s in the error form (case %#)', async (method, path, body, status, error) => {
    expect(await cell.http.send(method, path, body)).toMatchObject({ status, body: { error } });
  });

  it('reads JSON as `curl -d` sends it, and with a byte order mark', async () => {
    const asForm = { 'Content-Type': 'application/x-www-form-urlencoded' };
    await cell.http.send('PUT', '/api/snapshots/settings', '\uFEFF{"maxCount":3}', asForm);

    expect((await cell.http.get('/api/snapshots/settings')).body.maxCount).toBe('3');
  });
});

describe('with a token', () => {
  let cell;
  const authorization = 'Bearer s3cret';
  beforeAll(async () => void (cell = await startCell({ RELAY_API_TOKEN: 's3cret' })));

  it.each(['/api/snapshots', '/API/snapshots', '/metrics', '/docs-json'])(
    'needs it for %s, from any host',
    async (path) => {
      const refused = await cell.http.get(path, { authorization: 'Bearer wrong' });

      expect([
        refused.status,
        refused.headers.get('www-authenticate'),
        await statusOf(cell, 'GET', path),
      ]).toEqual([401, 'Bearer', 401]);
      expect(await statusOf(cell, 'GET', path, { authorization, host: 'other.example' })).toBe(200);
    },
  );

  it.each(['/api/health/live', '/api/health/ready', '/docs', '/docs/swagger-ui-bundle.js'])(
    'leaves %s open',
    async (path) => {
      expect(await statusOf(cell, 'GET', path)).toBe(200);
    },
  );

  it('still refuses a cross-origin write', async () => {
    expect(
      await statusOf(cell, 'POST', '/api/snapshots', {
        authorization,
        origin: 'https://other.example',
      }),
    ).toBe(403);
  });
});
