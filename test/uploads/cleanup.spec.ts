import { lutimesSync, symlinkSync, utimesSync } from 'node:fs';
import { expect, it } from '@jest/globals';
import { SCRATCH_PREFIX } from '../../src/engine/base/cell-layout.js';
import { startCell } from '../support/test-cell.js';
import { DAY_MS, filesOf, insertDocument, writeAged } from './support.js';

it('deletes only old regular files that no document refers to', async () => {
  const cell = await startCell();
  insertDocument(cell, 'by-id', { filename: 'other', storage_path: '/other' });
  insertDocument(cell, 'a', { filename: 'by-name.txt' });
  insertDocument(cell, 'b', { storage_path: 'C:\\cell\\uploads\\by-path.txt' });
  insertDocument(cell, 'c', { processed_path: '/cell/uploads/processed.txt' });
  const spared = ['by-id.pdf', 'by-name.txt', 'by-path.txt', 'processed.txt', `${SCRATCH_PREFIX}a`];
  for (const name of [...spared, 'orphan.txt', 'chat-exports/chat.md']) {
    writeAged(cell, `uploads/${name}`, DAY_MS + 60_000);
  }
  writeAged(cell, 'uploads/young.txt', DAY_MS - 600_000);
  utimesSync(cell.path('uploads/chat-exports'), 0, 0);
  symlinkSync('by-name.txt', cell.path('uploads/link'));
  lutimesSync(cell.path('uploads/link'), 0, 0);

  const { status, body } = await cell.http.post('/api/uploads/cleanup');
  expect([status, body]).toEqual([200, { deleted: ['orphan.txt'], errors: [] }]);
  expect(filesOf(cell)).toEqual([...spared, 'chat-exports', 'link', 'young.txt'].sort());
});

it('answers 200 where the folder is absent or cannot be read', async () => {
  const cell = await startCell();
  const nothing = { status: 200, body: { deleted: [], errors: [] } };
  expect(await cell.http.post('/api/uploads/cleanup')).toMatchObject(nothing);
  symlinkSync('uploads', cell.path('uploads'));
  expect(await cell.http.post('/api/uploads/cleanup')).toMatchObject(nothing);
});

it('runs daily, except in a Cell without any document, and then spares files put there by hand', async () => {
  const cell = await startCell();
  const names = ['0b6f1e2a-7a54-4c0e-9d53-3f0c1b528c11.txt', 'by-hand.txt'];
  for (const name of names) writeAged(cell, `uploads/${name}`, 2 * DAY_MS);
  await cell.runJobs(DAY_MS / 2);
  expect(cell.job('upload-cleanup').lastSuccessAt).toBeNull();
  const letADayPass = () => cell.runJobs(DAY_MS);

  await letADayPass();
  expect(cell.job('upload-cleanup').lastSuccessAt).not.toBeNull();
  expect(filesOf(cell)).toEqual(names);
  insertDocument(cell, 'a');
  await letADayPass();
  expect(filesOf(cell)).toEqual(['by-hand.txt']);
});
