import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { SnapshotDto } from '../../src/snapshots/snapshot.dto.js';
import { changeEverything } from './changes.js';
import { about, departures, type Facts, walk } from './content.js';
import { HARMLESS, type Specimen } from './damage-trials.js';
import { mutate } from './mutations.js';
import { codeIn, succeeded } from './rig.js';
import { recorded } from './timeline-operations.js';
import { push, restorePoint } from './vault-operations.js';

/** One object or point of a vault is damaged when a bare machine restores from it. */
export const vaultFile: Specimen = async (rig, random) => {
  await changeEverything(rig, random);
  const [{ facts }, point] = [rig.content(), await push(rig)];
  const filesIn = (folder: string) =>
    readdirSync(join(rig.vault, folder)).map((name) => join(folder, name));

  return async () => {
    const file = random.pick(filesIn(random.oneIn(3) ? 'points' : 'objects'));
    const whole = readFileSync(join(rig.vault, file));
    const { damaged, how } = mutate(whole, random);
    writeFileSync(join(rig.vault, file), damaged);
    const restored = await restorePoint(rig, point);
    writeFileSync(join(rig.vault, file), whole);

    const described = `${file.slice(0, 30)} with ${how}`;
    if (typeof restored !== 'string')
      return {
        how: described,
        outcome: HARMLESS,
        violations: about('it was accepted, and', departures(restored, facts)),
      };
    const outcome = restored.split(':')[0] ?? '';
    return {
      how: described,
      outcome,
      violations: [
        ...(outcome.startsWith('VAULT_') ? [] : [`it printed: ${restored}`]),
        ...(existsSync(join(rig.directory, 'recovered')) ? ['the target was touched'] : []),
      ],
    };
  };
};

/** A chain's moments are damaged. A time is then refused, or gives exactly its state. */
export const timelineSegment: Specimen = async (rig, random) => {
  const follow = (enabled: boolean) =>
    succeeded(rig.http.put('/api/timeline/settings', { enabled }));
  const chains = join(rig.cell.snapshots, '.timeline');
  rmSync(chains, { recursive: true, force: true });
  await follow(true);
  const states: [at: string, Facts][] = [];
  for (let count = 0; count < 3; count++) {
    await changeEverything(rig, random);
    states.push([await recorded(rig), rig.content().facts]);
  }
  await follow(false);
  const ofChain = () =>
    [...walk(chains)].filter(([path, stats]) => stats.isFile() && !path.includes('/base/'));
  const originals = new Map(ofChain().map(([path]) => [path, readFileSync(join(chains, path))]));
  const segment = [...originals].findLast(([path]) => basename(path) === 'moments.seg');
  if (!segment) throw new Error('The timeline has written no segment.');

  return async () => {
    const { damaged, how } = mutate(segment[1], random);
    writeFileSync(join(chains, segment[0]), damaged);
    const [at, facts] = random.pick(states);
    const answer = await rig.http.post('/api/timeline/snapshots', { at });
    const snapshot = answer.status === 201 ? (answer.body as SnapshotDto) : undefined;
    const violations = snapshot
      ? about('it was accepted, and', departures(rig.contentOf(snapshot), facts))
      : answer.status === 409
        ? []
        : [`it was answered ${answer.status}: ${answer.bytes.toString()}`];

    if (snapshot) await rig.deleteSnapshots([snapshot]);
    for (const [path] of ofChain()) rmSync(join(chains, path));
    for (const [path, content] of originals) writeFileSync(join(chains, path), content);
    return { how, outcome: snapshot ? HARMLESS : codeIn(answer), violations };
  };
};
