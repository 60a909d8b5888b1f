import { execFileSync } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import Database from 'better-sqlite3';
import { captureLock } from '../../src/engine/base/cell-locks.js';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { Snapshots } from '../../src/engine/snapshots/snapshots.js';
import { formatManifest } from '../../src/engine/snapshots/format/manifest.js';
import { WriteGate } from '../../src/platform/database/write-gate.js';
import { cleanUp } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { opsSql } from './catalogue.js';

export { databaseFileOf, partOf, restoreByHand } from './parts.js';

/** In the test's own process it waits for the first check too, which would race with what the test does next. */
export async function takeSnapshot({ http, server }, label?: string) {
  const answer = await http.post('/api/snapshots', { label });
  expect(answer.body).toMatchObject({ status: 'completed' });
  await server?.app?.get(Snapshots).checks.checkInBackground(answer.body.id);
  return answer.body;
}

/** As the schedule takes one, without the wait. */
export function takeAutoSnapshot({ server }) {
  return server.app.get(Snapshots).create({ label: 'Scheduled backup', type: 'auto' });
}

/** Resolves with the id of the safety snapshot. */
export async function restore({ http }, id: string): Promise<string> {
  const answer = await http.post(`/api/snapshots/${id}/restore`);
  expect(answer.body).toMatchObject({ success: true });
  return answer.body.preRestoreSnapshotId;
}

export async function listSnapshots({ http }) {
  return (await http.get('/api/snapshots')).body.snapshots;
}

export async function listIds(cell): Promise<string[]> {
  return (await listSnapshots(cell)).map(({ id }) => id);
}

/** Moves a snapshot's date back; or, with negative `days`, into the future. */
export function age(cell, id: string, days: number): void {
  const MOVE = `UPDATE snapshots SET entry = json_set(entry, '$.createdAt', (entry ->> 'createdAt') - ?) WHERE id = ?`;
  opsSql(cell, MOVE, days * 86_400_000, id);
}

export function manifestOf({ filePath }) {
  return JSON.parse(readFileSync(join(filePath, 'manifest.json'), 'utf8'));
}

/** Changes a manifest the way another release would have written it, checksum included. */
export function rewriteManifest(snapshot, changes: object): void {
  const manifest = { ...manifestOf(snapshot), ...changes };
  delete manifest.checksum;
  writeFileSync(join(snapshot.filePath, 'manifest.json'), formatManifest(manifest));
}

export function flipByte(path: string, position = statSync(path).size >> 1): void {
  const bytes = readFileSync(path);
  bytes[position] ^= 0x01;
  writeFileSync(path, bytes);
}

/** Damage as the disk does it, which leaves the file's size and time as they were. */
export function rot(path: string): void {
  const reference = `${path}.${randomUUID()}`;
  execFileSync('touch', ['-r', path, reference]);
  flipByte(path);
  execFileSync('touch', ['-r', reference, path]);
  rmSync(reference);
}

export function addProject(cell, name: string): void {
  cell.insert('projects', { id: randomUUID(), name, created_at: 1, updated_at: 1 });
}

export function projectNames(cell): string[] {
  return cell.sql('SELECT name FROM projects ORDER BY name').map(({ name }) => name);
}

export function addLogRows(cell, count: number): void {
  cell.sql(`
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})
    INSERT INTO agent_logs (id, agent_type, event, payload, timestamp)
    SELECT hex(randomblob(16)), 'general', 'message', hex(randomblob(500)), i FROM n`);
}

/** Leaves a database that opens and answers, but whose index no longer matches its table. */
export function corruptDatabase(cell): void {
  new Database(cell.path('relay.db'))
    .unsafeMode()
    .exec(
      `CREATE TABLE t (a, b); CREATE INDEX i ON t (a); INSERT INTO t VALUES (1, 2);
    PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = 'CREATE INDEX i ON t (b)' WHERE name = 'i'`,
    )
    .close();
}

export const noise = (megabytes: number) => randomBytes(megabytes * 1024 * 1024);

/** It waits, since the check of a new snapshot runs in the background, with scratch files of its own. */
export async function scratchLeftIn(root: string): Promise<string[]> {
  const find = () =>
    readdirSync(root, { recursive: true, encoding: 'utf8' }).filter((path) =>
      path.includes('.relay-ops-'),
    );
  const none = () => {
    expect(find()).toEqual([]);
    return [];
  };
  return eventually(none, 20_000).catch(find);
}

/** Starts a whole restore, and holds it where it has staged all and waits for a write to end. */
export async function heldAtPause(cell, id: string, body?, query = '') {
  const gate = cell.server.app.get(WriteGate);
  let release;
  void gate.pass(() => new Promise((resolve) => (release = resolve)));
  cleanUp(() => release());
  const answer = cell.http.post(`/api/snapshots/${id}/restore?${query}`, body);
  await eventually(() => expect(gate.pass(async () => undefined)).rejects.toThrow('paused'));
  return () => {
    release();
    return answer;
  };
}

/** Starts `request` and holds it at the point where its snapshot would fix the database. */
export async function heldAtCapture(cell, request: () => Promise<unknown>) {
  const release = await captureLock(cellLayout(cell.root)).acquire('shared');
  const answer = request();
  await eventually(() =>
    expect(
      opsSql(cell, "SELECT id FROM snapshots WHERE entry ->> 'status' = 'in_progress'"),
    ).toHaveLength(1),
  );
  return () => {
    release();
    return answer;
  };
}
