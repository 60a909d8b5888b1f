import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { createHash } from 'node:crypto';
import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { PROJECT_ROOT, type ServerProcess, serveProcess } from '../support/process.js';
import { followersOf, settled, treeOf, unpackMoment } from './timeline-client.js';

// Free of jest, so that the torture run can make it long.

export const UPSETS = ['none', 'kill follower', 'freeze follower', 'kill server'] as const;

export interface ModelOptions {
  /** An empty folder. */
  directory: string;
  seed: number;
  /** One round for each: what happens while the writer writes. Freezing takes 15 seconds. */
  upsets: (typeof UPSETS)[number][];
  stepsPerRound: number;
  /** How many random times are compared, besides the end of each round. */
  picks: number;
  /** A short one makes a new chain begin every few rounds. It must outlast the run. */
  window?: string;
}

interface Commit {
  step: number;
  began: number;
  digest: string;
}

/**
 * Lets a second process write at random beside a server with its timeline on, and then compares
 * moments with what that process reported. Throws at the first difference.
 */
export async function runTimelineModel(options: ModelOptions): Promise<{ compared: number }> {
  const { directory, seed, upsets, stepsPerRound, picks, window = '48h' } = options;
  const root = join(directory, 'cell');
  let draws = 0;
  const random = () =>
    createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32LE() / 2 ** 32;
  let server = await serveProcess(root);
  const writer = fork(`${PROJECT_ROOT}test/timeline/writer.mjs`, [root, String(seed)], {
    execArgv: [],
  });
  const write = (steps: number) =>
    new Promise<Commit[]>((resolve, reject) => {
      writer.removeAllListeners('exit').once('exit', () => reject(new Error('The writer failed')));
      writer.once('message', (commits: Commit[]) => resolve(commits)).send(steps);
    });
  try {
    const commits = await write(stepsPerRound);
    await server.http.put('/api/timeline/settings', { enabled: true, window });
    const rests = [];
    for (const upset of upsets) {
      const upsetting = sleep(random() * stepsPerRound * 5).then(async () => {
        server = await cause(upset, server, root);
      });
      commits.push(...(await Promise.all([write(stepsPerRound), upsetting]))[0]);
      const at = await settled(server.http);
      rests.push({ at, step: commits.at(-1)?.step, tree: treeOf(root) });
    }

    const compare = (at: string) => compareMoment(server, at, join(directory, 'moment'), commits);
    for (const { at, ...expected } of rests) assert.deepEqual(await compare(at), expected, at);
    const { ranges } = (await server.http.get('/api/timeline')).body;
    for (let pick = 0; pick < picks; pick++) {
      const { from, to } = ranges[Math.floor(random() * ranges.length)];
      const at = Date.parse(from) + random() * (Date.parse(to) - Date.parse(from));
      await compare(new Date(at).toISOString());
    }
    assert.deepEqual((await server.http.post('/api/timeline/verify')).body.problems, []);
    return { compared: rests.length + picks };
  } finally {
    writer.removeAllListeners('exit').kill();
    await server.command.stop();
  }
}

async function cause(upset: (typeof UPSETS)[number], server: ServerProcess, root: string) {
  if (upset === 'kill server') {
    await server.command.stop('SIGKILL');
    return serveProcess(root);
  }
  if (upset !== 'none') {
    for (const pid of followersOf(server))
      process.kill(pid, upset === 'kill follower' ? 'SIGKILL' : 'SIGSTOP');
  }
  return server;
}

/** The database must be one that the writer had committed by then, and each document must have its file. */
async function compareMoment({ http }: ServerProcess, at: string, root: string, commits: Commit[]) {
  const { id, momentAt } = await unpackMoment(http, at, root);
  const db = new Database(join(root, 'relay.db'));
  try {
    assert.ok(momentAt <= at, `The moment of ${momentAt} is later than ${at}`);
    assert.equal(db.pragma('integrity_check', { simple: true }), 'ok', at);
    const step = db.prepare('SELECT step FROM model_step').pluck().get();
    const digest = createHash('sha256');
    const rows = db.prepare<[], { id: number; body: Buffer }>(
      'SELECT * FROM model_rows ORDER BY id',
    );
    for (const row of rows.iterate()) digest.update(`${row.id}`).update(row.body);
    const commit = commits.find((other) => other.step === step);
    assert.equal(digest.digest('hex'), commit?.digest, `The rows at ${at} were never committed`);
    assert.ok(commit && commit.began <= Date.parse(momentAt), `${at} holds a later commit`);

    const documents = db.prepare<[], { filename: string; size: number }>('SELECT * FROM documents');
    for (const { filename, size } of documents.all()) {
      const file = statSync(join(root, 'uploads', filename), { throwIfNoEntry: false });
      assert.equal(file?.size, size, `At ${at}, the document ${filename} lacks its file`);
    }
    return { step, tree: treeOf(root) };
  } finally {
    db.close();
    rmSync(root, { recursive: true });
    await http.delete(`/api/snapshots/${id}`);
  }
}
