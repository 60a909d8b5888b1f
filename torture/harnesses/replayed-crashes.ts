import { type Harness, Tally } from '../harness.js';
import { type Loss, LOSSES_OF } from '../power/crash.js';
import { Recording } from '../power/recording.js';
import { OPERATIONS, type OperationName, TURNS } from '../rig/all-operations.js';
import type { Random } from '../rig/random.js';
import { Rig } from '../rig/rig.js';

const STATES_PER_RECORDING = 100;
/** So many draws in a row that give nothing new mean that a recording is used up. */
const DRAWS_IN_VAIN = 30;

export const powerCuts = replayed('power cut', 5000);
export const replayedKills = replayed('kill', 10_000);

/** Records real runs, and starts the server on the states that a crash may leave at any point of them. */
function replayed(kind: keyof typeof LOSSES_OF, inFull: number): Harness {
  return ({ short, trials, operations, directory, random, note, judge }) =>
    Rig.with(directory, async (rig) => {
      const names: OperationName[] =
        operations ?? (short ? ['restore', 'snapshot'] : [...TURNS, 'run', 'first-start']);
      const total = trials ?? (short ? 12 : inFull);
      const perRecording = Math.min(Math.ceil(total / names.length), STATES_PER_RECORDING);
      const tallies = new Map(names.map((name) => [name, new Tally()]));
      let [done, starts] = [0, 0];
      for (let turn = 0; done < total; turn++) {
        const name = names[turn % names.length] ?? 'restore';
        const recording = await Recording.of(rig, await OPERATIONS[name](rig, random), random);
        const enough = Math.min(done + perRecording, total);
        for (const { crash, loss, isNewDisk } of distinctCrashes(
          recording,
          LOSSES_OF[kind],
          random,
        )) {
          const { step = 'the start', state, problems } = await recording.startAfter(crash);
          starts++;
          judge(`a ${kind} in ${name} after "${step}", losing ${loss}`, problems);
          if (!isNewDisk) continue;
          tallies.get(name)?.add(state);
          if (++done === enough) break;
        }
        await recording.resume();
        if (!short) note(`${done} of ${total}, the last in ${name}`);
      }
      note(`${done} different disks, ${starts} starts`);
      for (const [name, tally] of tallies) note(`${name}: ${tally.toString()}`);
    });
}

/**
 * The first is at the moment of the answer, which is the one that the promise is about. A disk
 * comes again if more had been answered, since a missing flush shows in just that way.
 */
function* distinctCrashes(recording: Recording, losses: Loss[], random: Random) {
  const mostAnswers = new Map<string, number>();
  let [time, loss = 'nothing'] = [recording.answeredAt, losses[0]];
  for (let inVain = 0; inVain < DRAWS_IN_VAIN; inVain++) {
    const crash = recording.crashAt(time, loss, random);
    const disk = crash.disk.fingerprint();
    const before = mostAnswers.get(disk);
    if (crash.answers > (before ?? -1)) {
      mostAnswers.set(disk, crash.answers);
      inVain = 0;
      yield { crash, loss, isNewDisk: before === undefined };
    }
    [time, loss] = [recording.pickTime(random), random.pick(losses)];
  }
}
