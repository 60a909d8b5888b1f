import { randomUUID } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { removeDatabase } from '../../src/engine/base/sqlite/database-file.js';
import type { SnapshotDto } from '../../src/snapshots/snapshot.dto.js';
import { makeAllAutomatic } from '../../test/snapshots/catalogue.js';
import type { Answer } from '../../test/support/http.js';
import { changeEverything, stopTasks } from './changes.js';
import { type Facts, uploadFact } from './content.js';
import type { Random } from './random.js';
import { type Rig, succeeded } from './rig.js';
import { keyed } from './traffic.js';
import { until } from './until.js';

/** An operation that is ready to run, and what it is allowed to do. */
export interface Operation {
  /** @param key Replaces its own `Idempotency-Key`, under which a failure is answered again. */
  run(key?: string): Promise<Answer>;
  /** For one that replaces the Cell's content: the new state, given the old. */
  replaces?: (before: Facts) => Facts;
  /** The `Idempotency-Key` of one that replaces content. */
  key?: string;
  /** It replaces only some items, so it undoes no write. */
  keepsWrites?: boolean;
  /** What its success leaves behind. */
  adds?: 'snapshot' | 'bundle';
  /** Ids of snapshots that may go, or come back with their old content. */
  moves?: string[];
  /** How the paths of its own steps begin, where it spends most of its time waiting. */
  worksIn?: string[];
  /** Waits for what it does by itself after a restart, and stops it. */
  finish?: () => Promise<void>;
  /** For one that the start itself carries out: sets it up while the server is down. */
  beforeStart?: () => void;
  /** It runs once the traffic has ended and the server has stopped. */
  withoutServer?: boolean;
  /** What else is wrong after a crash. */
  check?: (answered: boolean, state: 'old' | 'new') => Promise<string[]>;
}

/** As a pattern for the shim. */
export const ownSteps = ({ worksIn }: Operation) => (worksIn ? `* @(${worksIn.join('|')})*` : '*');

export type Preparation = (rig: Rig, random: Random) => Promise<Operation>;

const SURVIVES_CLEAR = /^(login |(file|link|directory) (?!screenshots\/))/;
const cleared = (facts: Facts) => [...facts].filter((fact) => SURVIVES_CLEAR.test(fact));

/** Leaves exactly `count` snapshots, newest first, and a Cell that has changed since all of them. */
export async function startFrom(rig: Rig, random: Random, count: number): Promise<SnapshotDto[]> {
  const listed = await rig.snapshots();
  const kept = listed.filter(({ status }) => status === 'completed').slice(0, count);
  await rig.deleteSnapshots(listed.filter((snapshot) => !kept.includes(snapshot)));
  while (kept.length < count) {
    await changeEverything(rig, random);
    kept.unshift(await rig.takeSnapshot());
  }
  await changeEverything(rig, random);
  return kept;
}

export const snapshot: Preparation = async (rig, random) => {
  await startFrom(rig, random, 1);
  return { run: () => rig.http.post('/api/snapshots'), adds: 'snapshot' };
};

export const restore: Preparation = async (rig, random) => {
  const source = random.pick(await startFrom(rig, random, 1));
  const { facts } = rig.contentOf(source);
  stopTasks(rig);
  const key = randomUUID();
  const run = (sent: string = key) =>
    rig.http.post(`/api/snapshots/${source.id}/restore`, {}, keyed(sent));
  return { run, key, replaces: () => facts, adds: 'snapshot' };
};

/** A deleted document comes back with its file, and so does a replaced file. */
export const restoreItems: Preparation = async (rig, random) => {
  await startFrom(rig, random, 0);
  const source = await rig.takeSnapshot();
  await changeEverything(rig, random);
  const { facts, documents } = rig.contentOf(source);
  const document = random.pick(documents.filter(({ name }) => name.startsWith('change-')));
  const upload = readFileSync(join(rig.directory, 'scratch', 'uploads', document.filename));
  const isOfFile = (fact: string) => fact.startsWith('file screenshots/latest.png');
  const items = { paths: ['screenshots/latest.png'], documents: [document.id] };
  const key = randomUUID();
  return {
    run: (sent = key) =>
      rig.http.post(`/api/snapshots/${source.id}/restore-items`, items, keyed(sent)),
    key,
    replaces: (before) =>
      new Set([
        ...[...before].filter((fact) => !isOfFile(fact)),
        ...[...facts].filter(isOfFile),
        `document ${document.name}`,
        uploadFact(upload),
      ]),
    keepsWrites: true,
    adds: 'snapshot',
  };
};

export const bundle: Preparation = async (rig, random) => {
  await startFrom(rig, random, 1);
  // One stays, since the server takes an emptied destination for one that is not mounted.
  for (const name of rig.bundleNames().slice(0, -1))
    for (const suffix of ['', '.receipt.json'])
      rmSync(join(rig.bundles, name + suffix), { force: true });
  return { run: () => rig.http.post('/api/recovery'), adds: 'bundle' };
};

export const importing: Preparation = async (rig, random) => {
  const source = random.pick(await startFrom(rig, random, 2));
  const archive = await rig.exportSnapshot(source);
  await rig.deleteSnapshots([source]);
  return { run: () => rig.importSnapshot(archive), adds: 'snapshot', moves: [source.id] };
};

export const retention: Preparation = async (rig, random) => {
  await startFrom(rig, random, 0);
  // Among just 20 uploads, the one that is replaced is a loss of 5%, for which a backup is held.
  while (rig.column('SELECT id FROM documents').length < 25)
    await succeeded(rig.http.upload('ballast.bin', random.bytes(20)));
  const [, ...older] = await startFrom(rig, random, 3);
  // Waiting for the schedule to take them would cost ten seconds each.
  makeAllAutomatic(rig.cell);
  const keep = (maxCount: number) => rig.http.put('/api/snapshots/settings', { maxCount });
  let hasLimit = false;
  const pruned = () =>
    until(
      'retention',
      async () => (await rig.snapshots()).filter(({ type }) => type === 'auto').length <= 1,
    ).catch(async (cause: unknown) => {
      const plan = await succeeded(rig.http.get('/api/snapshots/retention'));
      throw new Error(`Retention left more than one, and plans ${JSON.stringify(plan)}`, { cause });
    });
  return {
    async run() {
      const answer = await keep(1);
      await pruned();
      return answer;
    },
    moves: older.map(({ id }) => id),
    worksIn: ['cell/snapshots'],
    async finish() {
      const settings = rig.http.get('/api/snapshots/settings');
      hasLimit = (await succeeded<{ maxCount: string }>(settings)).maxCount === '1';
      // The crash may have come before the limit was set.
      if (!hasLimit) await succeeded(keep(1));
      await pruned();
      await succeeded(keep(0));
    },
    check: (answered) => Promise.resolve(answered && !hasLimit ? ['the limit is lost'] : []),
  };
};

/** The first start on a Cell whose snapshots and settings an earlier release kept in `relay.db`. */
export const firstStart: Preparation = async (rig, random) => {
  const snapshots = await startFrom(rig, random, 2);
  await succeeded(rig.http.put('/api/snapshots/settings', { keepYearly: 7 }));
  await rig.takeSnapshot();
  return {
    beforeStart() {
      removeDatabase(join(rig.cell.root, 'relay-ops.db'));
      for (const { id, filePath } of snapshots)
        rig.sql(
          `INSERT INTO snapshots (id, label, status, file_path, created_at) VALUES ('${id}', '', 'completed', '${filePath}', 1)`,
        );
    },
    run: () => rig.http.get('/api/snapshots'),
    async check() {
      const { keepYearly } = await succeeded<{ keepYearly: string }>(
        rig.http.get('/api/snapshots/settings'),
      );
      return [
        ...(keepYearly === '7' ? [] : ['the settings are lost']),
        ...rig.column('SELECT id FROM snapshots').map((id) => `${id} is still in Relay’s table`),
      ];
    },
  };
};

export const clear: Preparation = async (rig, random) => {
  await startFrom(rig, random, 1);
  return {
    run: () => rig.http.post('/api/data/clear'),
    replaces: (before) => new Set(cleared(before)),
  };
};

const samples = new WeakMap<Rig, string[]>();

/** The sample is the same each time, so an undisturbed seed tells what to expect. */
export const seed: Preparation = async (rig, random) => {
  const run = () => rig.http.post('/api/data/seed');
  if (!samples.has(rig)) {
    await succeeded(run());
    samples.set(
      rig,
      [...rig.content().facts].filter((fact) => !SURVIVES_CLEAR.test(fact)),
    );
  }
  await startFrom(rig, random, 1);
  return { run, replaces: (before) => new Set([...cleared(before), ...(samples.get(rig) ?? [])]) };
};
