import { type Harness, Tally } from '../harness.js';
import { type Loss, LOSSES } from '../power/crash.js';
import { Recording } from '../power/recording.js';
import { OPERATIONS, type OperationName } from '../rig/all-operations.js';
import { Rig } from '../rig/rig.js';

const ALL_LOSSES = Object.keys(LOSSES) as Loss[];
const STATES_PER_RECORDING = 25;

/** Records real runs, and starts the server on the states that a power cut may leave at any point of them. */
export const powerCuts: Harness = ({ short, trials, directory, random, note, judge }) =>
  Rig.with(directory, async (rig) => {
    const names: OperationName[] = short
      ? ['restore', 'snapshot']
      : (Object.keys(OPERATIONS) as OperationName[]);
    const total = trials ?? (short ? 6 : 5000);
    const perRecording = Math.min(Math.ceil(total / names.length), STATES_PER_RECORDING);
    const tallies = new Map(names.map((name) => [name, new Tally()]));
    let done = 0;
    for (let turn = 0; done < total; turn++) {
      const name = names[turn % names.length] ?? 'restore';
      const recording = await Recording.of(rig, await OPERATIONS[name](rig, random), random);
      for (let state = 0; state < perRecording; state++, done++) {
        // The moment of the answer is the one that the promise is about.
        const time = state === 0 ? recording.answeredAt : recording.pickTime(random);
        const loss = state === 0 ? 'all that was not flushed' : random.pick(ALL_LOSSES);
        const {
          step = 'the start',
          state: found,
          problems,
        } = await recording.cut(time, loss, random);
        tallies.get(name)?.add(found);
        judge(`a power cut in ${name} after "${step}", losing ${loss}`, problems);
      }
      await recording.resume();
      if (!short && (turn + 1) % names.length === 0) note(`${done} of ${total}`);
    }
    note(`${done} states`);
    for (const [name, tally] of tallies) note(`${name}: ${tally.toString()}`);
  });

/** Each flush, with the operation whose promise rests on it. */
const FLUSHES: [what: string, OperationName, RegExp][] = [
  ['the log of relay.db', 'snapshot', /\/relay\.db-wal$/],
  ['the folder of snapshots', 'snapshot', /\/snapshots$/],
  ['a snapshot’s stored files', 'snapshot', /\/snapshots\/.*\/data\//],
  ['an upload', 'snapshot', /\/uploads\/./],
  ['the folder of uploads', 'snapshot', /\/uploads$/],
  ['the files that a restore stages', 'restore', /\.relay-ops-restore\/new\/.*\.\w+$/],
  ['a folder that a restore changes', 'restore', /\/cell\/screenshots$/],
  ['a bundle', 'bundle', /\/bundles\/./],
];

/** Shows that the checks can fail: without any one of these flushes, a power cut has to be noticed. */
export const missingFlushes: Harness = ({ short, directory, random, note, judge }) =>
  Rig.with(directory, async (rig) => {
    for (const [what, name, path] of FLUSHES.slice(0, short ? 1 : undefined)) {
      const recording = await Recording.of(rig, await OPERATIONS[name](rig, random), random);
      const { problems } = await recording.cut(
        recording.answeredAt,
        'all that was not flushed',
        random,
        path,
      );
      note(`without the flush of ${what}: ${problems[0]?.slice(0, 100) ?? 'nothing'}`);
      judge(`the flush of ${what}`, problems.length > 0 ? [] : ['its absence went unnoticed']);
      await recording.resume();
    }
  });
