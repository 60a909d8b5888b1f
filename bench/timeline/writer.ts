import { createHash } from 'node:crypto';
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';

export interface Load {
  seconds: number;
  /** Without it, as many as it can. */
  commitsPerSecond?: number;
  /** Also writes an output and a line of a log each second. */
  files?: boolean;
}

const WORDS = 'the a task agent read wrote file table row result error model tool of to in'.split(
  ' ',
);

/**
 * Writes as Relay does while agents run: each commit adds a log row, under a random id. The rows
 * depend only on `name`. Resolves with the time of each commit.
 */
export async function write(root: string, name: string, load: Load): Promise<number[]> {
  const db = new Database(join(root, 'relay.db'), { fileMustExist: true });
  db.pragma('synchronous = NORMAL');
  const insert = db.prepare(
    "INSERT INTO agent_logs (id, agent_type, event, payload, timestamp) VALUES (?, 'general', 'message', ?, ?)",
  );
  const folder = join(root, 'outputs', name);
  if (load.files) mkdirSync(folder, { recursive: true });
  const [start, times] = [Date.now(), [] as number[]];
  const { seconds, commitsPerSecond: rate } = load;
  for (
    let count = 0;
    rate ? count < seconds * rate : Date.now() < start + seconds * 1000;
    count++
  ) {
    const noise = createHash('sha512').update(`${name} ${count}`).digest();
    const text = [...noise].map((byte) => WORDS[byte % WORDS.length]).join(' ');
    if (rate) await sleep(start + (count * 1000) / rate - Date.now());
    if (load.files && rate && count % rate === 0) {
      writeFileSync(join(folder, `${count}.md`), text);
      appendFileSync(join(folder, 'task.log'), `${text}\n`);
    }
    insert.run(noise.toString('hex', 0, 18), JSON.stringify({ text }), 1_800_000_000 + count);
    times.push(Date.now());
  }
  db.close();
  return times;
}
