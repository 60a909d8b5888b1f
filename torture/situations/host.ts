import { randomUUID } from 'node:crypto';
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type Database from 'better-sqlite3';
import type { Answer, Http } from '../../test/support/http.js';
import type { Random } from '../rig/random.js';
import { succeeded } from '../rig/rig.js';
import type { WarmServer } from '../rig/warm-server.js';
import { Model, readCell, withDatabase } from './model.js';

export interface Status {
  verdict: string;
  reasons: { code: string; message: string }[];
}

/** The vault that `setup` makes. */
export const VAULT = 'offsite';
const MAX_DOCUMENTS = 8;
const BUSY = /_BUSY|_IN_USE|WRITES_PAUSED/;

/** One Cell with its server, and what Relay and its agents do to it. */
export class Host {
  /** When the last push that succeeded began. All that is older is promised to be in the vault. */
  pushedAt = 0;
  private served?: Http;

  constructor(
    public root: string,
    readonly server: WarmServer,
    readonly model = new Model(),
  ) {}

  get http(): Http {
    if (!this.served) throw new Error(`${this.root} is not being served.`);
    return this.served;
  }

  async serve(): Promise<void> {
    this.served = await this.server.start('--data-dir', this.root, '--port', '0');
  }

  async stop(): Promise<void> {
    if (this.served) await this.server.stop();
    this.served = undefined;
  }

  status(): Promise<Status> {
    return succeeded(this.http.get('/api/snapshots/status'));
  }

  /** May be refused. A scheduled push or backup that is in the way is waited for. */
  async push(): Promise<Answer> {
    const began = performance.now();
    const answer = await this.post(`/api/vaults/${VAULT}/push`);
    if (answer.status < 300) this.pushedAt = began;
    return answer;
  }

  async post(path: string): Promise<Answer> {
    const deadline = performance.now() + 60_000;
    for (let tries = 0; ; tries++) {
      if (tries > 0) await sleep(100);
      const answer = await this.http.post(path);
      // Seed and clear answer without a code, so only their header says to try again.
      const isBusy =
        (answer.status === 409 && answer.headers.has('retry-after')) ||
        (answer.status >= 400 && BUSY.test(answer.bytes.toString()));
      if (!isBusy || performance.now() > deadline) return answer;
    }
  }

  /** Takes the Cell as it is now for what its user means it to be. An accident is not followed by this. */
  meant(): void {
    this.model.setAll(readCell(this.root).facts);
  }

  /** How the Cell differs from the last state of `model`. */
  departuresFrom(model: Model): string[] {
    const { facts, problems } = readCell(this.root);
    return [...model.departures(facts, Infinity), ...problems];
  }

  path(path: string): string {
    return join(this.root, path);
  }

  /** Replaces the file in one step, as a careful program does. */
  write(path: string, content: Buffer): void {
    const scratch = `${this.root}.next`;
    writeFileSync(scratch, content);
    mkdirSync(dirname(this.path(path)), { recursive: true });
    renameSync(scratch, this.path(path));
  }

  sql<T>(work: (db: Database.Database) => T): T {
    return withDatabase(this.path('relay.db'), work);
  }

  /** A little of everything: a document as Relay stores it, a project and an agent's file. */
  work(random: Random): void {
    const [id, content] = [randomUUID(), Buffer.from(random.word())];
    const filename = `${id}.bin`;
    this.write(`uploads/${filename}`, content);
    this.write(`outputs/report-${random.int(1, 6)}.md`, random.bytes(random.int(1, 3000)));
    const deleted = this.sql((db) => {
      db.prepare(
        `INSERT INTO documents (id, filename, original_name, mime_type, size, storage_path, status, created_at, updated_at)
         VALUES (?, ?, 'order.bin', 'application/octet-stream', ?, ?, 'ready', unixepoch(), unixepoch())`,
      ).run(id, filename, content.length, this.path(`uploads/${filename}`));
      db.prepare(
        `INSERT INTO projects (id, name, created_at, updated_at) VALUES (?, ?, 0, 0)
         ON CONFLICT DO UPDATE SET name = excluded.name`,
      ).run(`project-${random.int(1, 10)}`, random.word());
      const OLDEST = `SELECT id FROM documents WHERE original_name = 'order.bin'
        ORDER BY rowid DESC LIMIT 1 OFFSET ${MAX_DOCUMENTS}`;
      return db
        .prepare<[], string>(`DELETE FROM documents WHERE id IN (${OLDEST}) RETURNING storage_path`)
        .pluck()
        .all();
    });
    // Relay deletes whatever the row names, even if that is another Cell's file.
    for (const path of deleted) rmSync(path, { force: true });
    this.meant();
  }
}
