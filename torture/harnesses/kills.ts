import { type Harness, type Run, Tally } from '../harness.js';
import { growDatabase, LARGE_DATABASE_MIB } from '../rig/changes.js';
import { killTrial } from '../rig/kill-trial.js';
import { bundle, clear, importing, restore, retention, seed, snapshot } from '../rig/operations.js';
import { Rig } from '../rig/rig.js';

const OPERATIONS = { snapshot, restore, retention, import: importing, bundle, seed, clear };
type Name = keyof typeof OPERATIONS;

/** A restore has the most to lose, so it gets the most turns. */
const TURNS: Name[] = [
  'restore',
  'snapshot',
  'bundle',
  'import',
  'retention',
  'seed',
  'clear',
  'restore',
  'snapshot',
  'restore',
];

/** Runs differ in length, and the last steps of a long one must be within reach too. */
const REACH_PER_HIT = 1.04;

export const kills: Harness = (run) =>
  Rig.with(run.directory, async (rig) => {
    const { short, random, note, judge } = run;
    const [total, onSmallDatabase] = short ? [8, 7] : [300, 250];
    const tallies = new Map(Object.keys(OPERATIONS).map((name) => [name, new Tally()]));
    const writes = new Tally();
    const lengths = new Map<Name, number>();

    for (let trial = 0; trial < total; trial++) {
      if (trial === onSmallDatabase) {
        growDatabase(rig, LARGE_DATABASE_MIB);
        await rig.takeSnapshot();
        lengths.clear();
      }
      const name = TURNS[trial % TURNS.length] ?? 'restore';
      const length = lengths.get(name) ?? (await countSteps(rig, name, run));
      const operation = await OPERATIONS[name](rig, random);
      const nth = 1 + Math.floor((random.int(0, 9999) / 10_000) * length);
      const result = await killTrial(rig, operation, { nth }, random);

      lengths.set(name, result.inside ? length * REACH_PER_HIT : (length + result.steps) / 2);
      const ending = operation.replaces ? ` (${result.state} state)` : '';
      tallies.get(name)?.add(result.inside ? `inside${ending}` : 'just after');
      for (const { outcome } of result.writes) writes.add(outcome);
      if (trial % 50 === 49) note(`${trial + 1} of ${total}`);
      judge(`kill ${trial + 1}, of ${name} at ${result.struck ?? 'its end'}`, result.violations);
    }
    note(
      `${total} kills, the last ${total - onSmallDatabase} with a database over ${LARGE_DATABASE_MIB} MiB`,
    );
    for (const [name, tally] of tallies) note(`${name}: ${tally.toString()}`);
    note(`writes meanwhile: ${writes.toString()}`);
  });

async function countSteps(rig: Rig, name: Name, { random }: Run): Promise<number> {
  const operation = await OPERATIONS[name](rig, random);
  rig.shim.arm({ effect: 'kill', nth: 0, among: operation.among });
  await operation.run();
  const { steps } = rig.shim.disarm();
  await operation.finish?.();
  return steps;
}
