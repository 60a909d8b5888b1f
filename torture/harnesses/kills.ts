import { allFinished } from '../../src/engine/base/concurrency.js';
import { type Harness, Tally } from '../harness.js';
import { OPERATIONS, type OperationName as Name, TURNS } from '../rig/all-operations.js';
import { growDatabase, LARGE_DATABASE_MIB } from '../rig/changes.js';
import { killTrial } from '../rig/kill-trial.js';
import { ownSteps } from '../rig/operations.js';
import type { Random } from '../rig/random.js';
import { Rig } from '../rig/rig.js';

/** Runs differ in length, and the last steps of a long one must be within reach too. */
const REACH_PER_HIT = 1.1;

/** Most of a trial is the server's start, so several Cells are tortured side by side. */
export const kills: Harness = async ({
  short,
  trials = 300,
  operations = TURNS,
  directory,
  random,
  note,
  judge,
}) => {
  const [onLarge = 0, ...onSmall] = short
    ? [1, 5]
    : [0.2, 0.4, 0.4].map((share) => Math.ceil(share * trials));
  const total = onSmall.reduce((sum, count) => sum + count, onLarge);
  const tallies = new Map(operations.map((name) => [name, new Tally()]));
  const writes = new Tally();
  let done = 0;

  const torture = (count: number, large: boolean, own = random.fork()) =>
    Rig.with(directory, async (rig) => {
      if (large) growDatabase(rig, LARGE_DATABASE_MIB);
      for await (const { name, outcome, result } of killInTurn(rig, operations, count, own)) {
        tallies.get(name)?.add(outcome);
        for (const write of result.writes) writes.add(write.outcome);
        judge(`a kill of ${name} at ${result.struck ?? 'its end'}`, result.violations);
        if (++done % 50 === 0) note(`${done} of ${total}`);
      }
    });
  await allFinished([torture(onLarge, true), ...onSmall.map((count) => torture(count, false))]);

  note(`${done} kills, ${onLarge} of them with a database over ${LARGE_DATABASE_MIB} MiB`);
  for (const [name, tally] of tallies) note(`${name}: ${tally.toString()}`);
  note(`writes meanwhile: ${writes.toString()}`);
};

async function* killInTurn(rig: Rig, turns: Name[], count: number, random: Random) {
  const lengths = new Map<Name, number>();
  for (let trial = 0; trial < count; trial++) {
    const name = turns[trial % turns.length] ?? 'restore';
    const length = lengths.get(name) ?? (await countSteps(rig, name, random));
    const operation = await OPERATIONS[name](rig, random);
    const nth = 1 + Math.floor((random.int(0, 9999) / 10_000) * length);
    const result = await killTrial(rig, operation, { nth }, random);

    lengths.set(name, result.inside ? length * REACH_PER_HIT : (length + result.steps) / 2);
    const ending = operation.replaces ? ` (${result.state} state)` : '';
    yield { name, outcome: result.inside ? `inside${ending}` : 'just after', result };
  }
}

async function countSteps(rig: Rig, name: Name, random: Random): Promise<number> {
  const operation = await OPERATIONS[name](rig, random);
  rig.shim.arm({ effect: 'kill', nth: 0, among: ownSteps(operation) });
  await operation.run();
  const { steps } = rig.shim.disarm();
  await operation.finish?.();
  return steps;
}
