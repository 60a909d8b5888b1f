import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { filesOfDatabase, filesOfPart } from '../../src/engine/snapshots/format/artifacts.js';
import {
  type CurrentManifest,
  formatManifest,
  MANIFEST_FILE,
  parseManifest,
} from '../../src/engine/snapshots/format/manifest.js';
import type { Answer } from '../../test/support/http.js';
import { changeEverything, writeFile } from './changes.js';
import { about, departures, type Facts, walk } from './content.js';
import { mutate } from './mutations.js';
import type { Random } from './random.js';
import { codeIn, type Rig, succeeded } from './rig.js';

export interface DamageResult {
  how: string;
  outcome: string;
  violations: string[];
}

/** Makes one good specimen, and returns a trial that offers the server a damaged copy of it. */
export type Specimen = (rig: Rig, random: Random) => Promise<() => Promise<DamageResult>>;

/** Some bytes carry nothing, such as tar's padding and the manifest's white space. */
export const HARMLESS = 'accepted with the right content';
const NAMES_DAMAGE = /^(SNAPSHOT|ARCHIVE|RECOVERY)_(?!INTERNAL)/;

function refusal(answer: Answer, statuses: number[]): Omit<DamageResult, 'how'> {
  const outcome = codeIn(answer);
  const fair =
    statuses.includes(answer.status) && (NAMES_DAMAGE.test(outcome) || answer.status === 413);
  return {
    outcome,
    violations: fair ? [] : [`it was answered ${answer.status}: ${answer.bytes.toString()}`],
  };
}

function acceptance(rig: Rig, facts: Facts): Omit<DamageResult, 'how'> {
  return {
    outcome: HARMLESS,
    violations: about('it was accepted, and', departures(rig.content(), facts)),
  };
}

async function takeSpecimen(rig: Rig, random: Random) {
  await changeEverything(rig, random);
  // So that the specimen has a keep list, a large file's pieces and a log of the database.
  for (const name of ['a', 'b', 'c', 'd', 'e'])
    writeFile(rig, `sessions/${name}`, name.repeat(999));
  writeFile(rig, 'exports/large', random.word().repeat(800_000));
  await rig.takeSnapshot();
  rmSync(join(rig.cell.root, 'sessions/e'));
  await changeEverything(rig, random);
  return { facts: rig.content().facts, snapshot: await rig.takeSnapshot() };
}

/** One file of a snapshot's folder is damaged or missing when the snapshot is restored. */
export const storedSnapshot: Specimen = async (rig, random) => {
  const { facts, snapshot } = await takeSpecimen(rig, random);
  const folder = snapshot.filePath;
  const files = [...walk(folder)]
    .filter(([, stats]) => stats.isFile())
    .map(([file]) => file)
    .sort();
  const aside = join(rig.directory, 'original');

  return async () => {
    await changeEverything(rig, random);
    const before = rig.content().facts;
    const file = random.pick(files);
    const { damaged, how } = mutate(readFileSync(join(folder, file)), random);
    const missing = random.oneIn(12);
    // Moved, not overwritten, since other snapshots may share it.
    renameSync(join(folder, file), aside);
    if (!missing) writeFileSync(join(folder, file), damaged);

    const { ok } = await succeeded<{ ok: boolean }>(
      rig.http.post(`/api/snapshots/${snapshot.id}/verify`),
    );
    // Damage that verification finds may still be harmless: a page of the base that has changed since.
    const answer = await rig.restore(snapshot);
    const restored = answer.status < 300;
    const result = restored ? acceptance(rig, facts) : refusal(answer, ok ? [] : [500]);
    if (!restored) result.violations.push(...about('the Cell', departures(rig.content(), before)));
    renameSync(aside, join(folder, file));
    rmSync(join(folder, 'state.json'), { force: true });
    return { ...result, how: `${file} ${missing ? 'missing' : `with ${how}`}` };
  };
};

/** An export is damaged on its way, or holds a part that was damaged before it was hashed. */
export const importArchive: Specimen = async (rig, random) => {
  const { facts, snapshot } = await takeSpecimen(rig, random);
  const archive = await rig.exportSnapshot(snapshot);
  const copy = join(rig.directory, 'exported');
  rmSync(copy, { recursive: true, force: true });
  cpSync(snapshot.filePath, copy, { recursive: true });
  await rig.deleteSnapshots([snapshot]);

  return async () => {
    const { damaged, how } = random.oneIn(3) ? hashedAnew(copy, random) : mutate(archive, random);
    const answer = await rig.importSnapshot(damaged);
    const imported = (await rig.snapshots()).find(({ id }) => id === snapshot.id);
    if (!imported) return { ...refusal(answer, [400, 413]), how };
    // Otherwise the restore would find its files in place, and read none of them.
    await succeeded(rig.http.post('/api/data/clear', { snapshotFirst: false }));
    await changeEverything(rig, random);
    await succeeded(rig.restore(imported));
    const result = acceptance(rig, facts);
    await rig.deleteSnapshots(await rig.snapshots());
    return { ...result, how };
  };
};

/** With the manifest's hashes made to fit, the damage reaches the readers of gzip and tar. */
function hashedAnew(folder: string, random: Random): ReturnType<typeof mutate> {
  const originals = new Map<string, Buffer>();
  const read = (file: string) => {
    const content = readFileSync(join(folder, file));
    originals.set(file, content);
    return content;
  };
  const manifest = parseManifest(JSON.parse(read(MANIFEST_FILE).toString())) as CurrentManifest;
  const { parts, database } = manifest.artifacts;
  const artifact = random.pick([...parts.flatMap(filesOfPart), ...filesOfDatabase(database)]);
  const { damaged, how } = mutate(read(artifact.file), random);
  artifact.sizeBytes = damaged.length;
  artifact.sha256 = createHash('sha256').update(damaged).digest('hex');
  writeFileSync(join(folder, artifact.file), damaged);
  writeFileSync(join(folder, MANIFEST_FILE), formatManifest(manifest));
  const archive = execFileSync('tar', ['-cf', '-', '-C', folder, '.'], { maxBuffer: Infinity });
  for (const [file, content] of originals) writeFileSync(join(folder, file), content);
  return { damaged: archive, how: `${artifact.file} with ${how}, hashed anew` };
}

/** Every byte of a bundle is authenticated, so no damage may pass. */
export const recoveryBundle: Specimen = async (rig, random) => {
  await changeEverything(rig, random);
  await succeeded(rig.http.post('/api/recovery'));
  const bundleFile = rig.bundleNames().at(-1) ?? '';
  const whole = readFileSync(join(rig.bundles, bundleFile));
  // Without its receipt, the bundle has to show the damage by itself.
  rmSync(join(rig.bundles, `${bundleFile}.receipt.json`));
  await succeeded(rig.http.post('/api/recovery/drill', { bundleFile }));

  return async () => {
    const { damaged, how } = mutate(whole, random);
    writeFileSync(join(rig.bundles, bundleFile), damaged);
    const answer = await rig.http.post(`/api/recovery/${random.pick(['verify', 'drill'])}`, {
      bundleFile,
    });
    return { ...refusal(answer, [400]), how };
  };
};
