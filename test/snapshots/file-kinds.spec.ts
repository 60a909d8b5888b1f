import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from '@jest/globals';
import { cleanUp, tempDirectory } from '../support/cleanup.js';
import { startCell } from '../support/test-cell.js';
import { readTree } from '../support/tree.js';
import { noise, restore, restoreByHand, scratchLeftIn, takeSnapshot } from './helpers.js';

/** A second file system, where the machine has one. */
const OTHER_VOLUME = existsSync('/dev/shm') ? '/dev/shm' : undefined;

describe('what a snapshot holds', () => {
  it('brings back awkward names, empty things and modes, also through system tar', async () => {
    const cell = await startCell();
    const names = [
      '報告書.txt',
      '🙂.png',
      'e\u0301te\u0301',
      '\u00e9t\u00e9',
      'line\nbreak é',
      '@list',
      '-rf',
      'back\\slash',
      ' space ',
      'n'.repeat(255),
    ];
    for (const name of names) cell.write(`outputs/${name}`, name);
    cell.write(`outputs/${Array(12).fill('深'.repeat(60)).join('/')}/deep.txt`, 'deep');
    cell.write('outputs/empty.txt', '');
    cell.write('outputs/locked/run.sh', '#!/bin/sh');
    chmodSync(cell.path('outputs/locked/run.sh'), 0o755);
    chmodSync(cell.path('outputs/locked'), 0o555);
    utimesSync(cell.path('outputs/empty.txt'), new Date(0), new Date('1960-01-01'));
    mkdirSync(cell.path('outputs/nothing/in/here'), { recursive: true });
    mkdirSync(cell.path('sessions'));
    symlinkSync(`../${'長'.repeat(80)}`, cell.path('outputs/long-link'));
    const seconds = { timeUnitNs: 1_000_000_000n };
    const [saved, savedToTheSecond] = [readTree(cell.root), readTree(cell.root, seconds)];
    const snapshot = await takeSnapshot(cell);
    chmodSync(cell.path('outputs/locked'), 0o755);
    for (const name of ['outputs', 'sessions']) rmSync(cell.path(name), { recursive: true });

    await restore(cell, snapshot.id);

    expect(readTree(cell.root)).toEqual(saved);
    expect(readTree(restoreByHand(snapshot), seconds)).toEqual(savedToTheSecond);
  });

  it('brings back, and takes away, a path as long as the system allows', async () => {
    const cell = await startCell();
    let folder = 'outputs';
    while (cell.path(folder).length < 3900) folder += `/${'d'.repeat(150)}`;
    while (cell.path(folder).length < 4080) folder += '/deep';
    const path = `${folder}/`.padEnd(4094 - cell.root.length, 'f');
    const without = await takeSnapshot(cell);
    cell.write(path, 'deep');
    const [snapshot, saved] = [await takeSnapshot(cell), readTree(cell.root)];
    cell.write(path, 'edited');

    await restore(cell, snapshot.id);
    expect(readTree(cell.root)).toEqual(saved);
    await restore(cell, without.id);
    expect([readTree(cell.root), await scratchLeftIn(cell.root)]).toEqual([{}, []]);
    await restore(cell, snapshot.id);
    expect(readTree(cell.root)).toEqual(saved);
  });

  it('keeps links as links, never goes through one, and skips special files with a warning', async () => {
    const cell = await startCell();
    const outside = tempDirectory();
    writeFileSync(join(outside, 'secret'), 'outside');
    cell.write('outputs/dir/secret', 'inside');
    cell.write('outputs/a', 'linked');
    linkSync(cell.path('outputs/a'), cell.path('outputs/b'));
    symlinkSync(outside, cell.path('outputs/out'));
    symlinkSync('nowhere', cell.path('outputs/dangling'));
    execFileSync('mkfifo', [cell.path('outputs/pipe')]);
    const socket = createServer().listen(cell.path('outputs/socket'));
    cleanUp(() => socket.close());
    await once(socket, 'listening');
    const saved = readTree(cell.root);

    const snapshot = await takeSnapshot(cell);
    for (const name of ['dir', 'a', 'out', 'dangling'])
      rmSync(cell.path('outputs', name), { recursive: true });
    symlinkSync(outside, cell.path('outputs/dir'));
    execFileSync('mkfifo', [cell.path('outputs/dangling')]);
    await restore(cell, snapshot.id);

    expect(snapshot).toMatchObject({
      fileCount: 3,
      warnings: [
        expect.stringMatching(/^outputs\/pipe .*skipped/),
        expect.stringMatching(/^outputs\/socket /),
      ],
    });
    expect(readTree(cell.root)).toEqual(saved);
    expect(statSync(cell.path('outputs/a')).ino).toBe(statSync(cell.path('outputs/b')).ino);
    expect([readdirSync(outside), readFileSync(join(outside, 'secret'), 'utf8')]).toEqual([
      ['secret'],
      'outside',
    ]);
  });

  it('saves and restores through a linked root and a directory on another volume; the links stay', async () => {
    const [real, volume] = [tempDirectory(), tempDirectory(OTHER_VOLUME)];
    const root = join(tempDirectory(), 'link');
    symlinkSync(real, root);
    symlinkSync(volume, join(real, 'outputs'));
    const cell = await startCell({}, root);
    cell.write('outputs/a.txt', 'old');
    const [snapshot, saved] = [await takeSnapshot(cell), readTree(root)];
    cell.write('outputs/a.txt', 'new');
    cell.write('outputs/b.txt', 'added');

    await restore(cell, snapshot.id);

    expect(readTree(root)).toEqual(saved);
    expect([readdirSync(volume), lstatSync(join(real, 'outputs')).isSymbolicLink()]).toEqual([
      ['a.txt'],
      true,
    ]);
  });

  it('fails, rather than saving nothing, when a linked directory is not mounted', async () => {
    const cell = await startCell();
    symlinkSync(join(tempDirectory(), 'unmounted'), cell.path('outputs'));

    const answer = await cell.http.post('/api/snapshots');

    expect(answer).toMatchObject({
      status: 500,
      body: { error: 'Failed to create snapshot', code: 'DIRECTORY_UNAVAILABLE' },
    });
    expect((await cell.http.get('/api/snapshots')).body).toMatchObject({
      snapshotCount: 0,
      snapshots: [{ status: 'failed', error: expect.stringContaining('mounted') }],
    });
    expect(readdirSync(cell.path('snapshots'))).toEqual([]);
  });

  it.each([
    ['long after', 2100],
    ['right after', 0],
  ])('sees a rewrite that keeps size and time, %s the first write', async (_when, pause) => {
    const cell = await startCell();
    const write = (content) => {
      cell.write('outputs/a.txt', content);
      utimesSync(cell.path('outputs/a.txt'), 1000, 1000);
    };
    write('first');
    await sleep(pause);
    await takeSnapshot(cell);
    write('again');

    const { id } = await takeSnapshot(cell);

    expect((await cell.http.get(`/api/snapshots/${id}/files/outputs/a.txt`)).bytes.toString()).toBe(
      'again',
    );
  });

  it('brings back a sparse file past 4 GiB as a sparse file', async () => {
    const cell = await startCell();
    const size = 4 * 1024 ** 3 + 5;
    cell.write('outputs/zeros', '');
    truncateSync(cell.path('outputs/zeros'), size - 3);
    writeFileSync(cell.path('outputs/zeros'), 'end', { flag: 'a' });
    const snapshot = await takeSnapshot(cell);
    rmSync(cell.path('outputs/zeros'));

    await restore(cell, snapshot.id);

    expect(snapshot.sizeBytes).toBeLessThan(size / 100);
    for (const root of [cell.root, restoreByHand(snapshot)]) {
      const { size: length, blocks } = statSync(join(root, 'outputs/zeros'));
      expect([length, blocks < 100]).toEqual([size, true]);
    }
    expect(execFileSync('tail', ['-c', '4', cell.path('outputs/zeros')]).toString()).toBe('\0end');
  }, 600_000);

  it('refuses a snapshot that would not fit, before writing it', async () => {
    const cell = await startCell();
    const { freeBytes } = (await cell.http.get('/api/snapshots/status')).body.disk;
    // Sparse, with noise where its compressibility is sampled.
    cell.write('outputs/huge', '');
    truncateSync(cell.path('outputs/huge'), 2 * freeBytes);
    writeFileSync(cell.path('outputs/huge'), noise(1), { flag: 'a' });
    truncateSync(cell.path('outputs/huge'), 4 * freeBytes);

    const { body } = await cell.http.post('/api/snapshots');

    expect(body).toMatchObject({
      code: 'DISK_FULL',
      detail: expect.stringMatching(/needs about .* only .* is free/),
    });
    expect(await scratchLeftIn(cell.root)).toEqual([]);
    rmSync(cell.path('outputs/huge'));
    await takeSnapshot(cell);
  });
});
