import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { about } from '../rig/content.js';
import { succeeded } from '../rig/rig.js';
import { type Host, VAULT } from './host.js';
import { describeLedger } from './model.js';
import { PROMISED_MS, type World } from './world.js';

/** Each begins and ends with a protected writer. It may ask for a verdict at any time between. */
export type Situation = (world: World) => Promise<void>;

/** The server sends new moments every three seconds. */
const MOMENTS_SENT_MS = 4000;

async function takeSnapshot(host: Host): Promise<string> {
  return (await succeeded<{ id: string }>(host.post('/api/snapshots'))).id;
}

const rollBack = (host: Host, snapshot: string) =>
  succeeded(host.post(`/api/snapshots/${snapshot}/restore?cancelTasks=true`));

/** What a bare machine gets then is a moment of the timeline, where a push would give it a point. */
async function lookAfterMoments(world: World, when: string): Promise<void> {
  await sleep(MOMENTS_SENT_MS);
  await world.look(when);
}

const everydayWork: Situation = async (world) => {
  const { writer, random } = world;
  writer.work(random);
  await world.look('just after some work');
  if (random.oneIn(2)) await lookAfterMoments(world, 'some seconds after some work');
  writer.work(random);
  await world.settle();
  await world.command(writer, 'vault', 'prune', '--max-count', String(random.int(1, 3)), '--wait');
  await world.look('after a prune');
};

const agentsWorkspace: Situation = async (world) => {
  const { writer, random } = world;
  const folder = random.pick(['workspace', 'workspace/shop/src', 'workspace/.git', 'notes']);
  for (let count = random.int(1, 3); count > 0; count--)
    writer.write(`${folder}/file-${random.int(1, 4)}.txt`, random.bytes(random.int(0, 2000)));
  writer.write('workspace/plan.md', random.bytes(100));
  writer.meant();
  await lookAfterMoments(world, 'after an agent’s work');
  await world.settle('after an agent’s work');
};

/** With fewer, a plain read of the file is so quick that it is seldom torn. */
const ACCOUNTS = 2500;
const LEDGER = `
  CREATE TABLE commits (count INTEGER NOT NULL);
  INSERT INTO commits VALUES (0);
  CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance INTEGER NOT NULL, notes BLOB);
  CREATE INDEX by_balance ON accounts (balance);
  WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < ${ACCOUNTS})
  INSERT INTO accounts SELECT id, 0, zeroblob(900) FROM ids`;

/** An app commits all the time to a database of its own, each time on pages far apart. */
const appDatabase: Situation = async (world) => {
  const { writer } = world;
  const random = world.random.fork();
  const folder = 'apps/ledger';
  const path = `${folder}/ledger.db`;
  const made = new Database(':memory:').exec(LEDGER);
  writer.write(path, made.serialize());
  writer.meant();
  made.close();

  const db = new Database(writer.path(path));
  db.pragma(`journal_mode = ${random.pick(['WAL', 'WAL', 'DELETE'])}`);
  db.exec('PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 20; PRAGMA busy_timeout = 0');
  const credit = db.prepare('UPDATE accounts SET balance = balance + ? WHERE id = ?');
  const commit = db.transaction(() => {
    for (let count = 0; count < 6; count++)
      credit.run(random.int(1, 1000), random.int(1, ACCOUNTS));
    db.exec('UPDATE commits SET count = count + 1');
    return describeLedger(db);
  });
  const app = setInterval(() => {
    try {
      writer.model.set(path, commit.immediate());
    } catch (error) {
      // A reader may be in the way, and may be frozen.
      if (!String((error as { code?: string }).code).startsWith('SQLITE_BUSY'))
        world.violations.push(`the app could not write: ${String(error)}`);
    }
  }, 10);

  try {
    for (let round = 0; round < 2; round++) await world.settle('while an app wrote');
    await lookAfterMoments(world, 'while an app wrote');
  } finally {
    clearInterval(app);
    db.close();
  }
  await world.settle('after an app had written');

  // The app is uninstalled, which to a backup is the loss of its database.
  fs.rmSync(writer.path(folder), { recursive: true });
  await succeeded(writer.push());
  await world.look('after an app was removed');
  await world.command(writer, 'acknowledge-loss');
  writer.meant();
  await world.settle('once the removal of an app had been acknowledged');
};

const MIGRATIONS = [
  'DROP TABLE app_orders',
  'ALTER TABLE app_orders RENAME TO app_sales',
  'ALTER TABLE app_orders RENAME COLUMN item TO product',
  'ALTER TABLE app_orders DROP COLUMN item',
  'DROP TABLE tasks',
  'ALTER TABLE tasks RENAME COLUMN title TO name',
  'ALTER TABLE projects ADD COLUMN owner TEXT',
];

/** A migration is backed up like any change. It then turns out wrong, and is rolled back. */
const migration: Situation = async (world) => {
  const { writer, random } = world;
  writer.sql((db) =>
    db.exec(`
      CREATE TABLE IF NOT EXISTS app_orders (id INTEGER PRIMARY KEY, item TEXT);
      INSERT INTO app_orders (item) VALUES ('${random.word()}');
      INSERT INTO tasks (id, title, created_at, updated_at) VALUES ('${random.word()}', 'Bake', 0, 0)`),
  );
  writer.meant();
  const before = await takeSnapshot(writer);
  const change = random.pick(MIGRATIONS);
  const unmigrated = writer.model.fork();

  writer.sql((db) => db.exec(change));
  writer.meant();
  await world.settle(`after ${change}`);

  await rollBack(writer, before);
  world.violations.push(
    ...about(`after the rollback of ${change}, the Cell`, writer.departuresFrom(unmigrated)),
  );
  writer.meant();
  await world.settle(`after the rollback of ${change}`);
};

const ARCHIVE = Array.from({ length: 24 }, (_, index) => `documents/scan-${index}.txt`);
const ACCIDENTS: Record<string, (world: World) => unknown> = {
  'the deletion of a folder': ({ writer }) =>
    fs.rmSync(writer.path('documents'), { recursive: true }),
  'noise in every file of a folder': ({ writer, random }) =>
    ARCHIVE.map((path) => writer.write(path, random.bytes(50))),
  'the deletion of most rows': ({ writer }) =>
    writer.sql((db) => db.exec('DELETE FROM app_customers WHERE id > 5')),
};

/** Nobody meant the accident, so the model keeps the Cell from before until it is acknowledged. */
const massDeletion: Situation = async (world) => {
  const { writer, random } = world;
  for (const path of ARCHIVE.filter((one) => !fs.existsSync(writer.path(one))))
    writer.write(path, random.bytes(50));
  writer.sql((db) =>
    db.exec(`
      CREATE TABLE IF NOT EXISTS app_customers (id INTEGER PRIMARY KEY);
      WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 120)
      INSERT OR IGNORE INTO app_customers SELECT id FROM ids`),
  );
  writer.meant();
  await world.settle();
  const before = await takeSnapshot(writer);

  const [accident, happen] = random.pick(Object.entries(ACCIDENTS));
  happen(world);
  for (let backups = random.int(1, 2); backups > 0; backups--) {
    await succeeded(writer.push());
    await world.look(`after ${accident}`);
  }

  if (random.oneIn(2)) await rollBack(writer, before);
  else {
    await world.command(writer, 'acknowledge-loss');
    writer.meant();
  }
  await world.settle(`once ${accident} had been dealt with`);
};

/** Each makes a Cell at `target` from the writer's. */
const COPIES = {
  'cp -a': (world: World, target: string) =>
    world.frozen(() => execFileSync('cp', ['-a', world.writer.root, target])),
  'snapshot extract': (world: World, target: string) =>
    world.command(world.writer, 'snapshot', 'extract', 'latest', '--to', target),
  'vault restore': (world: World, target: string) => world.restore(target),
};

async function serveCopy(world: World, way: keyof typeof COPIES): Promise<Host> {
  const target = world.newFolder();
  await COPIES[way](world, target);
  return world.serveCopy(target);
}

const NO_CALENDAR = { keepHourly: '0', keepDaily: '0', keepWeekly: '0', keepMonthly: '0' };

/** A copy is used for staging, with all the settings of production and a retention of its own. */
const stagingCopy =
  (way: keyof typeof COPIES): Situation =>
  async (world) => {
    const { writer, random } = world;
    writer.work(random);
    await world.settle();
    const copy = await serveCopy(world, way);
    await world.look(`on a new copy by ${way}`, copy);

    const wipe = random.oneIn(3) ? 'seed' : 'clear';
    await succeeded(copy.post(`/api/data/${wipe}`));
    copy.work(random);
    await copy.http.put(`/api/vaults/${VAULT}/settings`, { maxCount: '1', ...NO_CALENDAR });
    await copy.push();
    await copy.post(`/api/vaults/${VAULT}/prune`);
    await world.look(`on a copy by ${way} after a ${wipe}`, copy);
    await world.expectProtection(`beside a copy by ${way} that had a ${wipe}`);

    await world.discard(copy);
    await world.settle();
  };

/** The former writer goes on running, and goes on being used. */
const takeOver: Situation = async (world) => {
  const { writer: former, random } = world;
  await world.settle();
  const copy = await serveCopy(world, random.pick(['cp -a', 'snapshot extract', 'vault restore']));
  former.work(random);
  await succeeded(former.push());

  await world.command(copy, 'take-over', '--yes', '--wait');
  world.writer = copy;
  await world.look('just after a take-over');
  copy.work(random);
  await world.settle('after a take-over');

  former.work(random);
  await former.push();
  await world.look('on the former writer', former);
  await world.expectProtection('beside the former writer');
  await world.discard(former);
};

/** The manual is followed to its end: the restored Cell is served, and goes on protecting itself. */
const lostHost: Situation = async (world) => {
  const { writer: lost, random } = world;
  lost.work(random);
  await world.settle();
  lost.work(random);
  const lostAt = performance.now();
  await world.discard(lost);

  const target = world.newFolder();
  await world.restore(target, { takeOver: true });
  const faults = world.faultsOf(target, lost, lostAt);
  const host = (world.writer = await world.serveCopy(target));
  for (const id of host.sql((db) =>
    db.prepare<[], string>('SELECT id FROM documents').pluck().all(),
  )) {
    const { status } = await host.http.get(`/api/documents/${id}/file`);
    if (status !== 200) faults.push(`answers ${status} for the file of document ${id}`);
  }
  world.violations.push(...about('the Cell on the new host', faults));
  await world.look('on the new host');
  host.work(random);
  await world.settle('on the new host');
};

const renamedCell: Situation = async (world) => {
  const { writer } = world;
  // Relay's rows still name the old folder, so the Cell goes back before Relay uses it again.
  for (const root of [world.newFolder(), writer.root]) {
    await writer.stop();
    fs.renameSync(writer.root, root);
    writer.root = root;
    await writer.serve();
    await world.settle('after the Cell was renamed');
  }
};

/** The mount point stays behind, empty, and hides whatever is written to it once the disk is back. */
const unpluggedVault: Situation = async (world) => {
  const { writer, random, vault } = world;
  world.disk = `${vault}-unplugged`;
  await world.frozen(() => {
    fs.renameSync(vault, world.disk);
    fs.mkdirSync(vault);
  });
  writer.work(random);
  await world.look('with the vault unplugged');
  await writer.push();
  await world.look('after a push to the unplugged vault');

  await world.frozen(() => {
    fs.rmSync(vault, { recursive: true });
    fs.renameSync(world.disk, vault);
  });
  world.disk = vault;
  await world.settle('with the vault back');
};

/** A file arrives that takes longer to upload than the vault may lag. */
const slowVault: Situation = async (world) => {
  const { writer, random, vault } = world;
  const recipient = /age1\w+/.exec(fs.readFileSync(world.key, 'utf8'))?.[0] ?? '';
  const addAgain = async (...flags: string[]) => {
    await writer.stop();
    await world.command(writer, 'vault', 'remove', VAULT);
    await world.command(
      writer,
      'vault',
      'add',
      VAULT,
      '--destination',
      vault,
      '--recipient',
      recipient,
      ...flags,
    );
    await world.command(
      writer,
      'vault',
      'settings',
      VAULT,
      '--enabled',
      'true',
      '--timeline',
      'true',
    );
    await writer.serve();
    await world.settle();
  };
  const bytesPerMs = 100;
  await addAgain('--limit-upload', `${bytesPerMs}kB`);
  await sleep(MOMENTS_SENT_MS);

  writer.write('outputs/video.bin', random.bytes(bytesPerMs * (PROMISED_MS + 30_000)));
  writer.work(random);
  for (const end = performance.now() + PROMISED_MS + 10_000; performance.now() < end;) {
    await sleep(10_000);
    await world.look('with a slow vault');
  }
  await world.awaitProtection();
  await world.look('once a slow vault had caught up');

  fs.rmSync(writer.path('outputs/video.bin'));
  writer.meant();
  await addAgain();
};

const brokenCatalogue =
  (how: 'lost' | 'damaged'): Situation =>
  async (world) => {
    const { writer, random } = world;
    const path = writer.path('relay-ops.db');
    await writer.stop();
    for (const suffix of ['', '-wal', '-shm']) fs.rmSync(path + suffix, { force: true });
    if (how === 'damaged') fs.writeFileSync(path, random.bytes(20_000));
    writer.work(random);
    await writer.serve();
    await world.look(`with relay-ops.db ${how}`);

    // The verdict asks for this, once the user has seen to the settings and the tokens.
    for (const name of fs.readdirSync(writer.root))
      if (name.startsWith('relay-ops.db.damaged-')) fs.rmSync(writer.path(name));
    await world.settle(`after relay-ops.db was ${how}`);
  };

/** The short form plays only these, which stand for the other situations of their kind. */
export const CHIEF_SITUATIONS: Record<string, Situation> = {
  'files in a workspace': agentsWorkspace,
  'an app’s database': appDatabase,
  'a migration': migration,
  'a mass deletion': massDeletion,
  'a copy by snapshot extract': stagingCopy('snapshot extract'),
  'a take-over': takeOver,
  'an unplugged vault': unpluggedVault,
  'a damaged relay-ops.db': brokenCatalogue('damaged'),
};

export const OTHER_SITUATIONS: Record<string, Situation> = {
  'everyday work': everydayWork,
  'a copy by cp -a': stagingCopy('cp -a'),
  'a copy by vault restore': stagingCopy('vault restore'),
  'a lost host': lostHost,
  'a renamed Cell': renamedCell,
  'a lost relay-ops.db': brokenCatalogue('lost'),
};

/** These have to outwait the promise, which takes minutes. */
export const LONG_SITUATIONS: Record<string, Situation> = { 'a slow vault': slowVault };
