import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { CheckReport, PointView } from '../../src/engine/offsite/vault/inspection.js';
import { runCommand, type Variables } from '../../test/support/process.js';
import { changeEverything } from './changes.js';
import { about, type Content, departures, type Facts, readCell } from './content.js';
import { type Preparation, startFrom } from './operations.js';
import { type Rig, succeeded } from './rig.js';

export const VAULT = '/api/vaults/default';

/** Newest first. */
export async function listPoints({ http }: Rig): Promise<PointView[]> {
  return (await succeeded<{ points: PointView[] }>(http.get(`${VAULT}/points`))).points;
}

export async function push({ http }: Rig): Promise<string> {
  return (await succeeded<{ id: string }>(http.post(`${VAULT}/push`))).id;
}

/** As on a bare machine. A refusal gives what the command printed. */
export async function restorePoint(
  rig: Rig,
  id: string,
  from: { destination: string; variables?: Variables } = { destination: rig.vault },
): Promise<Content | string> {
  const target = join(rig.directory, 'recovered');
  rmSync(target, { recursive: true, force: true });
  const { warmServer, identityFile } = rig;
  const flags = {
    destination: from.destination,
    identity: identityFile,
    'target-data-dir': target,
    point: id,
  };
  const options = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  const args = ['vault', 'restore', ...options];
  const { code, stderr } = await (warmServer?.run(...args) ?? runCommand(args, from.variables));
  return code === 0 ? readCell(target, join(rig.directory, 'scratch')) : stderr;
}

/** Every listed point is whole, and the newest restores to what it was made of. */
export async function checkVault(
  rig: Rig,
  factsOf: (id: string) => Promise<Facts>,
): Promise<string[]> {
  const { problems } = await succeeded<CheckReport>(
    rig.http.post(`${VAULT}/check`, { readData: true }),
  );
  const [{ id } = { id: 'none' }] = await listPoints(rig);
  const restored = await restorePoint(rig, id);
  return about('the vault:', [
    ...problems.map(({ message }) => message),
    ...(typeof restored === 'string' ? [restored] : departures(restored, await factsOf(id))),
  ]);
}

const pruneTo = (rig: Rig, maxCount: number) =>
  succeeded(rig.http.put(`${VAULT}/settings`, { maxCount })).then(() =>
    rig.http.post(`${VAULT}/prune`, {}),
  );

export const vaultPush: Preparation = async (rig, random) => {
  await startFrom(rig, random, 1);
  const [{ facts }, earlier] = [rig.content(), await push(rig)];
  await succeeded(pruneTo(rig, 1));
  await changeEverything(rig, random);
  return {
    run: () => rig.http.post(`${VAULT}/push`),
    adds: 'snapshot',
    async check(answered) {
      const ids = (await listPoints(rig)).map(({ id }) => id);
      const [sent] = await rig.snapshots();
      return [
        ...(ids.includes(earlier) ? [] : ['the earlier point is lost']),
        ...(answered && ids[0] === earlier ? ['there is no new point'] : []),
        ...(await checkVault(rig, (id) =>
          Promise.resolve(id === earlier || !sent ? facts : rig.contentOf(sent).facts),
        )),
      ];
    },
  };
};

export const vaultPrune: Preparation = async (rig, random) => {
  await startFrom(rig, random, 0);
  for (let older = 0; older < 2; older++) {
    await push(rig);
    await changeEverything(rig, random);
  }
  const [{ facts }, newest] = [rig.content(), await push(rig)];
  return {
    run: () => pruneTo(rig, 1),
    worksIn: ['vault/'],
    async check() {
      const problems = await checkVault(rig, () => Promise.resolve(facts));
      await succeeded(pruneTo(rig, 1));
      return (await listPoints(rig))[0]?.id === newest
        ? problems
        : [...problems, 'the newest point is lost'];
    },
  };
};
