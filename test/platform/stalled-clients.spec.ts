import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import { cleanUp } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { startCell, type TestCell } from '../support/test-cell.js';

describe('the deadline for a stalled client', () => {
  let cell: TestCell;
  beforeAll(async () => {
    cell = await startCell({ RELAY_STALL_SECONDS: '1' });
  });

  function send(...lines: string[]) {
    const socket = connect(Number(new URL(cell.http.url).port), '127.0.0.1');
    cleanUp(() => socket.destroy());
    socket.on('error', () => undefined).write(lines.join('\r\n'));
    return socket;
  }

  it('frees a snapshot whose export is not being read', async () => {
    cell.write('outputs/large.bin', randomBytes(24 * 1024 * 1024));
    const { id } = (await cell.http.post('/api/snapshots')).body;
    const socket = send(`GET /api/snapshots/${id}/archive HTTP/1.1`, 'Host: localhost', '', '');
    await once(socket, 'readable');
    expect(socket.read(12).toString()).toBe('HTTP/1.1 200');

    await eventually(async () =>
      expect((await cell.http.delete(`/api/snapshots/${id}`)).status).toBe(200),
    );
  });

  it.each([
    ['/api/uploads', 'uploads'],
    ['/api/snapshots/import', 'snapshots'],
  ])('ends a POST to %s that stops midway, and keeps nothing of it', async (path, folder) => {
    const socket = send(
      `POST ${path} HTTP/1.1`,
      'Host: localhost',
      'Content-Type: multipart/form-data; boundary=b',
      'Content-Length: 100000',
      '',
      '--b',
      'Content-Disposition: form-data; name="file"; filename="a.txt"',
      '',
      'the first bytes',
    );

    await once(socket.resume(), 'close');
    await eventually(() => expect(readdirSync(cell.path(folder))).toEqual([]));
  });

  it('does not count the time that the server takes', async () => {
    const relay = new Database(cell.path('relay.db')).exec('BEGIN IMMEDIATE');
    const answer = cell.http.post('/api/projects', { name: 'patient' });
    await sleep(1500);
    relay.close();

    expect((await answer).status).toBe(201);
  });
});

it('a stop drops a connection that was never used, and answers one that is', async () => {
  const cell = await startCell();
  const port = Number(new URL(cell.http.url).port);
  const [unused, busy] = [connect(port, '127.0.0.1'), connect(port, '127.0.0.1')];
  const head = ['POST /api/projects HTTP/1.1', 'Host: localhost', 'Content-Length: 2'];
  busy.write([...head, 'Expect: 100-continue', '', ''].join('\r\n'));
  await once(busy, 'data');

  const stopping = cell.stop();
  await once(unused.resume(), 'close');
  busy.on('error', () => undefined).write('{}');

  expect(String(await Promise.race([once(busy, 'data'), stopping]))).toMatch(/^HTTP\/1.1 400/);
  await stopping;
});
