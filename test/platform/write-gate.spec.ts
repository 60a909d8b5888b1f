import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import { DataSource } from 'typeorm';
import { WriteGate } from '../../src/platform/database/write-gate.js';
import { cleanUp } from '../support/cleanup.js';
import { startCell } from '../support/test-cell.js';

const insert = (key: string) => (manager) =>
  manager.query("INSERT INTO settings VALUES (?, '', 0)", [key]);

async function openGate() {
  const cell = await startCell();
  const keys = () => cell.sql('SELECT key FROM settings ORDER BY key').map(({ key }) => key);
  return { cell, keys, gate: cell.server.app.get(WriteGate) };
}

describe('the write gate', () => {
  it('keeps one transaction’s rollback from touching another’s rows', async () => {
    const { gate, keys } = await openGate();
    const failing = gate.transaction(async (manager) => {
      await insert('undone')(manager);
      await nextTurn();
      throw new Error('fails late');
    });

    await Promise.all([
      expect(failing).rejects.toThrow('fails late'),
      gate.transaction(insert('a')),
      gate.transaction(insert('b')),
    ]);

    expect(keys()).toEqual(['a', 'b']);
  });

  it('finishes an admitted change before it closes, and refuses a later one', async () => {
    const { gate, keys } = await openGate();
    const admitted = gate.pass(() => nextTurn().then(() => gate.transaction(insert('admitted'))));

    const seenWhenClosed = gate.closeFor('a test', async () => keys());

    await expect(gate.transaction(insert('late'))).rejects.toMatchObject({ code: 'WRITES_PAUSED' });
    expect(await seenWhenClosed).toEqual(['admitted']);
    await Promise.all([admitted, gate.transaction(insert('reopened'))]);
    expect(keys()).toEqual(['admitted', 'reopened']);
  });

  it('is the only way to write', async () => {
    const { cell } = await openGate();

    await expect(insert('bypass')(cell.server.app.get(DataSource))).rejects.toMatchObject({
      code: 'SQLITE_READONLY',
    });
  });

  it('waits for another program’s write lock while the server keeps answering', async () => {
    const { cell, gate, keys } = await openGate();
    const relay = new Database(cell.path('relay.db')).exec('BEGIN IMMEDIATE');
    cleanUp(() => relay.close());

    const waiting = gate.transaction(insert('patient'));
    expect((await cell.http.get('/api/health/ready')).status).toBe(200);
    relay.exec('COMMIT');

    await waiting;
    expect(keys()).toEqual(['patient']);
  });
});
