import { beforeAll, describe, expect, it } from '@jest/globals';
import { startCell, type TestCell } from '../support/test-cell.js';

describe('serving the console', () => {
  let cell: TestCell;
  beforeAll(async () => {
    cell = await startCell({ RELAY_API_TOKEN: 'open-sesame' });
  });

  it.each([
    ['/', 'text/html'],
    ['/console/main.js', 'text/javascript'],
    ['/console/main.css', 'text/css'],
    ['/console/icon.svg', 'image/svg+xml'],
    ['/favicon.ico', 'image/svg+xml'],
  ])('gives %s without the token, under a strict policy', async (path, type) => {
    const { status, headers } = await cell.http.get(path);

    expect([status, headers.get('content-type')]).toEqual([200, expect.stringContaining(type)]);
    expect(headers.get('content-security-policy')).toMatch(
      /^default-src 'none';script-src 'self';/,
    );
    expect(headers.get('content-security-policy')).not.toMatch(/unsafe|upgrade/);
    // A browser must not keep the script of an earlier release.
    expect(headers.get('cache-control')).toContain('max-age=0');
  });

  it.each(['/docs', '/api/health/live'])('leaves %s without that policy', async (path) => {
    const { status, headers } = await cell.http.get(path);

    expect([status, headers.get('content-security-policy')]).toEqual([200, null]);
  });

  it.each(['/console/missing.js', '/console/..%2F..%2Fpackage.json'])('has no %s', async (path) => {
    const { status, body } = await cell.http.get(path);

    expect([status, body.code]).toEqual([404, 'NOT_FOUND']);
  });
});
