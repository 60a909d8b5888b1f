import { randomBytes, randomInt } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import type { ServerProcess } from '../../test/support/process.js';
import { followersOf, settled } from '../../test/timeline/timeline-client.js';
import { withServer } from '../measure.js';
import type { BenchContext, Suite } from '../suite.js';
import { following, newestChain, processorMs } from '../timeline/followed-cell.js';
import { write } from '../timeline/writer.js';

// The timeline beside an application that keeps writing a database of its own, while Relay writes too.

/** These make 37 MB. */
const [ROWS, ROW_BYTES] = [36_000, 1000];
const [RATES, SECONDS_PER_RUN] = [[5, 50], 10];
const JOURNAL_MODES = ['wal', 'delete'];

const text = (length: number) => randomBytes(length / 2).toString('hex');

function createApp(root: string, mode: string, scale: number): Database.Database {
  mkdirSync(join(root, 'apps/notes'), { recursive: true });
  const app = new Database(join(root, 'apps/notes/notes.db'));
  app.exec(`PRAGMA journal_mode = ${mode}; PRAGMA synchronous = NORMAL;
    CREATE TABLE notes (title, body);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${ROWS * scale})
    INSERT INTO notes SELECT hex(randomblob(50)), hex(randomblob(${(ROW_BYTES - 100) / 2})) FROM n;
    PRAGMA wal_checkpoint(TRUNCATE)`);
  return app;
}

/** Each commit gives one note, anywhere in the file, a new title of 100 bytes. */
async function editNotes(app: Database.Database, rate: number, seconds: number, rows: number) {
  const update = app.prepare('UPDATE notes SET title = ? WHERE rowid = ?');
  const start = Date.now();
  for (let count = 0; count < rate * seconds; count++) {
    await sleep(start + (count * 1000) / rate - Date.now());
    update.run(text(100), randomInt(rows) + 1);
  }
}

async function measure(
  server: ServerProcess,
  root: string,
  app: Database.Database,
  mode: string,
  { scale, runs, report }: BenchContext,
): Promise<void> {
  const reading = async () => ({
    ...(await newestChain(root)),
    ms: processorMs(followersOf(server)),
    at: performance.now(),
  });
  for (const rate of RATES) {
    const [name, seconds] = [`${mode}, ${rate} commits a second`, SECONDS_PER_RUN * runs];
    const before = await reading();
    await Promise.all([
      editNotes(app, rate, seconds, Math.floor(ROWS * scale)),
      write(root, name, { seconds, commitsPerSecond: 2 }),
    ]);
    const busy = await reading();
    await settled(server.http);
    const { durableBytes } = await reading();
    const elapsed = (busy.at - before.at) / 1000;
    report({
      name: `${name}: moments a second`,
      value: (busy.moments - before.moments) / elapsed,
      unit: 'x',
      atLeast: 0.9,
    });
    // Without a write-ahead log the version before is not known, so a changed page is stored whole.
    report({
      name: `${name}: bytes for each commit`,
      value: (durableBytes - before.durableBytes) / (rate * seconds),
      unit: '',
      atMost: mode === 'wal' ? 1000 : 4096,
    });
    const value = (busy.ms - before.ms) / elapsed;
    report({ name: `${name}: follower's time a second`, value, unit: 'ms' });
  }
}

const suite: Suite = async (context) => {
  for (const mode of JOURNAL_MODES) {
    const root = join(context.directory, mode);
    await withServer(root, async (server) => {
      const app = createApp(root, mode, context.scale);
      await following(server, () => measure(server, root, app, mode, context)).finally(() =>
        app.close(),
      );
    });
  }
};
export default suite;
