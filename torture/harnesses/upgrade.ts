import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../src/engine/base/package-info.js';
import type { SnapshotDto } from '../../src/snapshots/snapshot.dto.js';
import type { Harness, Run } from '../harness.js';
import { changeEverything, growDatabase } from '../rig/changes.js';
import { about, departures, type Facts } from '../rig/content.js';
import { leftovers } from '../rig/leftovers.js';
import type { Random } from '../rig/random.js';
import { Rig, succeeded } from '../rig/rig.js';
import { contentAt, recorded } from '../rig/timeline-operations.js';
import { until } from '../rig/until.js';
import { listPoints, push, restorePoint, VAULT } from '../rig/vault-operations.js';

/** The commit of each release, oldest first. */
const RELEASES = ['f8b465b', '020c943'];
const SETTINGS = { enabled: 'true', interval: '0 0 29 2 *', maxCount: '33' };
const KILL_STRIDE = 3;

interface Stored {
  live: Facts;
  snapshots: { snapshot: SnapshotDto; facts: Facts }[];
  exported: { archive: Buffer; facts: Facts };
}

/** Has each release itself store things, opens them with this build, and then goes back. */
export const upgrade: Harness = async (run) => {
  if (run.short) run.note('left out: it has to build the releases');
  else for (const commit of RELEASES) await upgradeFrom(commit, run);
};

async function upgradeFrom(commit: string, run: Run): Promise<void> {
  const { directory, random, note } = run;
  const judge: Run['judge'] = (trial, violations) => run.judge(`${commit}: ${trial}`, violations);
  const release = buildRelease(commit, directory);
  await Rig.with(directory, async (rig) => {
    await rig.kill();
    rmSync(rig.cell.root, { recursive: true });
    await rig.start({}, release);
    const stored = await fill(rig, random);
    await rig.stop();

    note(`${commit}: ${await killFirstStarts(rig, stored, judge)} kills during the first start`);
    judge('what the release stored', await openAll(rig, stored));
    judge('the release on this build’s data', await goBack(rig, release, random));
  });
  if (commit !== RELEASES[0])
    await Rig.with(directory, async (rig) =>
      judge('a Cell with a vault, upgraded in place', await upgradeInPlace(rig, release, random)),
    );
}

/** Its points, moments and tokens open, and its schedule goes on pushing with no step by hand. */
async function upgradeInPlace(rig: Rig, release: string, random: Random): Promise<string[]> {
  await rig.kill();
  rmSync(rig.cell.root, { recursive: true });

  await rig.start({}, release);
  await succeeded(rig.http.put('/api/timeline/settings', { enabled: true }));
  await succeeded(rig.http.put(`${VAULT}/settings`, { timeline: true }));
  await changeEverything(rig, random);
  const point = { facts: rig.content().facts, id: await push(rig) };
  await changeEverything(rig, random);
  const moment = { facts: rig.content().facts, at: await recorded(rig) };
  const create = ['token', 'create', 'reader', '--scope=read', '--json'];
  const { token } = JSON.parse(
    execFileSync(process.execPath, [release, ...create, `--data-dir=${rig.cell.root}`]).toString(),
  ) as { token: string };
  await succeeded(rig.http.put(`${VAULT}/settings`, { enabled: true, interval: '10s' }));
  await rig.stop();

  await rig.start({ RELAY_API_TOKEN: random.word().repeat(4) });
  const asReader = await rig.http.get('/api/projects', { Authorization: `Bearer ${token}` });
  await rig.stop();
  await rig.start();
  const problems = about('the moment', departures(await contentAt(rig, moment.at), moment.facts));
  await changeEverything(rig, random);
  const [{ facts }, changedAt] = [rig.content(), Date.now()];
  const pushed = await until('a scheduled push', async () =>
    (await listPoints(rig)).find(({ createdAt }) => new Date(createdAt).getTime() > changedAt),
  );
  for (const [name, id, expected] of [
    ['the release’s point', point.id, point.facts],
    ['the scheduled point', pushed.id, facts],
  ] as const) {
    const restored = await restorePoint(rig, id);
    problems.push(
      ...about(name, typeof restored === 'string' ? [restored] : departures(restored, expected)),
    );
  }
  return asReader.status === 200 ? problems : [...problems, `the token got ${asReader.status}`];
}

/** Returns the path of its command. The build is kept for the next run. */
function buildRelease(commit: string, directory: string): string {
  const folder = join(directory, `relay-ops-${commit}`);
  const command = join(folder, 'dist/src/main.js');
  if (existsSync(command)) return command;
  mkdirSync(folder, { recursive: true });
  const input = execFileSync('git', ['archive', commit], {
    cwd: packagePath(),
    maxBuffer: Infinity,
  });
  execFileSync('tar', ['-x', '-C', folder], { input });
  execFileSync('npm', ['ci'], { cwd: folder, stdio: 'pipe' });
  return command;
}

async function fill(rig: Rig, random: Random): Promise<Stored> {
  const take = async () => {
    await changeEverything(rig, random);
    return { facts: rig.content().facts, snapshot: await rig.takeSnapshot() };
  };
  const whole = await take();
  growDatabase(rig, 9);
  const snapshots = [whole, await take(), await take()];
  const { snapshot, facts } = await take();
  const archive = await rig.exportSnapshot(snapshot);
  await rig.deleteSnapshots([snapshot]);
  await succeeded(
    rig.http.patch(`/api/snapshots/${whole.snapshot.id}`, { label: 'Kept', pinned: true }),
  );
  await succeeded(rig.http.put('/api/snapshots/settings', SETTINGS));
  await succeeded(rig.http.post('/api/recovery'));
  return { live: rig.content().facts, snapshots, exported: { archive, facts } };
}

/** Leaves the server running on a Cell that it has taken over. */
async function killFirstStarts(rig: Rig, stored: Stored, judge: Run['judge']): Promise<number> {
  const original = join(rig.directory, 'released');
  cpSync(rig.cell.root, original, {
    recursive: true,
    verbatimSymlinks: true,
    preserveTimestamps: true,
  });
  for (let kills = 0; ; kills++) {
    await rig.kill();
    rmSync(rig.cell.root, { recursive: true });
    execFileSync('cp', ['-a', original, rig.cell.root]);
    rig.shim.arm({ effect: 'kill', nth: 1 + kills * KILL_STRIDE });
    await rig.start().catch(() => undefined);
    const { struck } = rig.shim.disarm();
    if (!struck) return kills;
    await rig.kill();
    await rig.start();
    judge(`a kill of the first start at ${struck}`, await checkTakenOver(rig, stored));
  }
}

async function checkTakenOver(rig: Rig, { live, snapshots }: Stored): Promise<string[]> {
  const listed = await rig.snapshots();
  const settings = await succeeded<Record<string, string>>(rig.http.get('/api/snapshots/settings'));
  const isListed = ({ id }: SnapshotDto) =>
    listed.some((other) => other.id === id && !other.damaged);
  return [
    ...about('the Cell', departures(rig.content(), live)),
    ...snapshots.flatMap(({ snapshot }) => (isListed(snapshot) ? [] : `${snapshot.id} is lost`)),
    ...(listed.at(-1)?.pinned && listed.at(-1)?.label === 'Kept'
      ? []
      : ['a pin or a label is lost']),
    ...Object.entries(SETTINGS).flatMap(([name, value]) =>
      settings[name] === value ? [] : `${name} is lost`,
    ),
    ...rig.column('SELECT id FROM snapshots').map((id) => `${id} is still in Relay’s table`),
    ...(await leftovers(rig)),
  ];
}

async function openAll(rig: Rig, stored: Stored): Promise<string[]> {
  const problems = await checkTakenOver(rig, stored);
  const { archive, facts: exported } = stored.exported;
  const imported = {
    snapshot: await succeeded<SnapshotDto>(rig.importSnapshot(archive)),
    facts: exported,
  };
  for (const { snapshot, facts } of [...stored.snapshots, imported]) {
    await succeeded(rig.restore(snapshot));
    problems.push(...about(`the restore of ${snapshot.id}`, departures(rig.content(), facts)));
  }
  for (const bundleFile of rig.bundleNames())
    await succeeded(rig.http.post('/api/recovery/drill', { bundleFile }));
  return problems;
}

/** The release restores a new snapshot exactly, or refuses it or the Cell as too new and harms nothing. */
async function goBack(rig: Rig, release: string, random: Random): Promise<string[]> {
  await changeEverything(rig, random);
  const [saved, snapshot] = [rig.content().facts, await rig.takeSnapshot()];
  await changeEverything(rig, random);
  const live = rig.content().facts;
  await rig.stop();
  const folders = readdirSync(rig.cell.snapshots);
  const refusal = await rig.start({}, release).then(
    async () => {
      const { status, bytes } = await rig.restore(snapshot);
      return status === 200 ? undefined : bytes.toString();
    },
    (error: unknown) => String(error),
  );
  await rig.stop();
  await rig.start();
  const { ok } = await succeeded<{ ok: boolean }>(
    rig.http.post(`/api/snapshots/${snapshot.id}/verify`),
  );
  return [
    ...(refusal === undefined || refusal.includes('VERSION_UNSUPPORTED')
      ? []
      : [`it answered: ${refusal}`]),
    ...about('the Cell', departures(rig.content(), refusal === undefined ? saved : live)),
    ...folders
      .filter((name) => !existsSync(join(rig.cell.snapshots, name)))
      .map((name) => `${name} is lost`),
    ...(ok ? [] : ['the new snapshot no longer verifies']),
  ];
}
