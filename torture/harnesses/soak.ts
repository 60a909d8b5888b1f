import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import type { SnapshotDto } from '../../src/snapshots/snapshot.dto.js';
import type { Answer } from '../../test/support/http.js';
import { launchMinio } from '../../test/support/minio-server.js';
import type { Variables } from '../../test/support/process.js';
import { type Harness, type Run, Tally } from '../harness.js';
import { changeEverything, writeFile } from '../rig/changes.js';
import { APP_DATABASE, type Content, departures, type Facts } from '../rig/content.js';
import type { Random } from '../rig/random.js';
import { Rig, succeeded } from '../rig/rig.js';
import { contentAt, recorded, timelineRanges } from '../rig/timeline-operations.js';
import { startUnsteadyProxy } from '../rig/unsteady-proxy.js';
import { until } from '../rig/until.js';
import { restorePoint, VAULT } from '../rig/vault-operations.js';

const DESTINATION = 's3://soak/cell';
const REMEMBERED = 5;
const WINDOW_SECONDS = 120;
const MAY_GROW = 1.5;

/** Seconds stand for days, so that an hour holds hundreds of turns of every schedule. */
const SCHEDULES = {
  '/api/snapshots/settings': { enabled: true, interval: '20s', maxCount: 5 },
  '/api/recovery/settings': { enabled: true, interval: '1m', maxCount: 3, drillInterval: '2m' },
  '/api/timeline/settings': { enabled: true, window: `${WINDOW_SECONDS}s` },
  [`${VAULT}/settings`]: {
    enabled: true,
    interval: '30s',
    checkInterval: '1m',
    maxCount: 30,
    timeline: true,
  },
};

/** A state of the Cell, and where it was saved. */
interface Saved {
  facts: Facts;
  at: string;
  snapshot: SnapshotDto;
  point: string;
}

/** Every schedule, a second writer, an app's database, and a vault behind an unsteady link. Old states are restored all along. */
export const soak: Harness = async (run) => {
  if (run.short) {
    run.note('left out: it has to run long');
    return;
  }
  await Rig.with(run.directory, async (rig) => {
    const minio = await launchMinio(join(rig.directory, 'store'), 'soak');
    const proxy = await startUnsteadyProxy(minio.port, run.random.fork());
    try {
      await rig.stop();
      const vault = { AWS_ENDPOINT_URL: proxy.endpoint, RELAY_VAULT_DESTINATION: DESTINATION };
      await rig.start({ ...minio.variables, ...vault, RELAY_VERIFY_INTERVAL: '30s' });
      await soakFor(rig, minio.variables, run);
      run.note(`requests to the store: ${proxy.fates.toString()}`);
    } finally {
      await rig.kill();
      proxy.stop();
      await minio.stop();
    }
  });
};

async function soakFor(rig: Rig, variables: Variables, run: Run): Promise<void> {
  const { minutes = 120, random, note, judge } = run;
  for (const [path, settings] of Object.entries(SCHEDULES))
    await succeeded(rig.http.put(path, settings));
  const [saved, samples, compared] = [[] as Saved[], [] as Record<string, number>[], new Tally()];
  const app = openApp(rig);
  for (const end = Date.now() + minutes * 60_000; Date.now() < end;) {
    await work(rig, app, random);
    saved.push(await save(rig));
    if (saved.length > REMEMBERED)
      await rig.deleteSnapshots(saved.splice(0, 1).map(({ snapshot }) => snapshot));

    const { facts, at, snapshot, point } = random.pick(saved);
    // One near the end of the window could expire on the way.
    const isKept =
      (Date.now() - Date.parse(at)) / 1000 < 0.75 * WINDOW_SECONDS &&
      (await timelineRanges(rig)).some(({ from, to }) => from <= at && at <= to);
    const restored: Record<string, Content | string | undefined> = {
      moments: isKept ? await contentAt(rig, at) : undefined,
      snapshots: rig.contentOf(snapshot),
      points: await restorePoint(rig, point, { destination: DESTINATION, variables }),
    };
    for (const [kind, content] of Object.entries(restored)) {
      if (!content) continue;
      compared.add(kind);
      judge(
        `one of the ${kind} of ${at}`,
        typeof content === 'string' ? [content] : departures(content, facts),
      );
    }
    samples.push(measure(rig));
  }
  app.close();
  note(`${minutes} minutes; restored and compared: ${compared.toString()}`);
  judgeGrowth(samples, run);
}

function openApp(rig: Rig): Database.Database {
  const path = join(rig.cell.root, APP_DATABASE);
  mkdirSync(dirname(path));
  return new Database(path).exec(`
    PRAGMA journal_mode = WAL;
    CREATE TABLE orders (name, details);
    CREATE TABLE catalogue AS SELECT randomblob(4 * 1024 * 1024)`);
}

/** The other writers keep their databases' sizes level, so that any growth is the server's. */
async function work(rig: Rig, app: Database.Database, random: Random): Promise<void> {
  await changeEverything(rig, random);
  for (let step = 0; step < 100; step++) {
    rig.sql(`
      INSERT INTO agent_logs (id, agent_type, event, payload, timestamp)
        VALUES ('${random.word()}', 'second', '${random.word()}', hex(randomblob(2000)), ${step});
      DELETE FROM agent_logs WHERE rowid <= (SELECT max(rowid) - 200 FROM agent_logs)`);
    app.exec(`
      INSERT INTO orders VALUES ('${random.word()}', randomblob(2000));
      DELETE FROM orders WHERE rowid <= (SELECT max(rowid) - 200 FROM orders)`);
    const path = `sessions/${random.int(1, 20)}/${random.int(1, 5)}`;
    if (random.oneIn(5)) rmSync(join(rig.cell.root, path), { force: true });
    else writeFile(rig, path, random.bytes(random.int(1, 50_000)));
    await sleep(100);
  }
}

async function save(rig: Rig): Promise<Saved> {
  // The schedules take the same locks.
  const inTurn = <Body>(path: string) =>
    until(path, async () => {
      const answer: Answer = await rig.http.post(path);
      return answer.status !== 409 && succeeded<Body>(Promise.resolve(answer));
    });
  return {
    at: await recorded(rig),
    facts: rig.content().facts,
    snapshot: await inTurn<SnapshotDto>('/api/snapshots'),
    point: (await inTurn<{ id: string }>(`${VAULT}/push`)).id,
  };
}

function measure(rig: Rig): Record<string, number> {
  const { residentBytes, descriptors } = rig.usage();
  const logBytes = statSync(`${rig.cell.database}-wal`, { throwIfNoEntry: false })?.size ?? 0;
  // A file may go while it counts.
  const used = execFileSync('sh', ['-c', 'du -sk "$1" 2>/dev/null; :', 'sh', rig.disk], {
    encoding: 'utf8',
  });
  return {
    'MB of memory': residentBytes / 1e6,
    descriptors,
    'MB of write-ahead log': logBytes / 1e6,
    'MB of disk': parseInt(used, 10) / 1000,
  };
}

/** The first quarter is the time in which everything fills up. */
function judgeGrowth(samples: Record<string, number>[], { note, judge }: Run): void {
  const quarter = Math.floor(samples.length / 4);
  for (const name of Object.keys(samples[0] ?? {})) {
    const [early = NaN, late = NaN] = [
      samples.slice(quarter, 2 * quarter),
      samples.slice(-quarter),
    ].map((some) => Math.max(...some.map((sample) => sample[name] ?? NaN)));
    note(
      `${name}, most in the second and in the last quarter: ${early.toFixed(1)}, ${late.toFixed(1)}`,
    );
    judge(name, late <= early * MAY_GROW ? [] : [`grew more than ${MAY_GROW} times`]);
  }
}
