import { setTimeout as sleep } from 'node:timers/promises';
import prettyBytes from 'pretty-bytes';
import { type Harness, Tally } from '../harness.js';
import { growDatabase } from '../rig/changes.js';
import { importArchive, recoveryBundle, storedSnapshot } from '../rig/damage-trials.js';
import { leftovers } from '../rig/leftovers.js';
import { timelineSegment, vaultFile } from '../rig/offsite-damage.js';
import { otlpBody } from '../rig/otlp-damage.js';
import { Rig } from '../rig/rig.js';

const SPECIMENS = {
  snapshots: storedSnapshot,
  'import archives': importArchive,
  bundles: recoveryBundle,
  vaults: vaultFile,
  'timeline segments': timelineSegment,
  'OTLP bodies': otlpBody,
};

const MEMORY_CAP_BYTES = 512 * 1024 * 1024;
const TIME_CAP_MS = 30_000;

export const damage: Harness = async ({ short, trials = 330, directory, random, note, judge }) => {
  for (const [name, specimen] of Object.entries(SPECIMENS)) {
    await Rig.with(directory, async (rig) => {
      const outcomes = new Tally();
      let slowestMs = 0;
      const runTrials = async (count: number) => {
        const trial = await specimen(rig, random);
        for (let done = 0; done < count; done++) {
          const startedAt = Date.now();
          const { how, outcome, violations } = await capped(rig, trial);
          slowestMs = Math.max(slowestMs, Date.now() - startedAt);
          outcomes.add(outcome);
          judge(`${name}: ${how}`, [...violations, ...(await leftovers(rig))]);
        }
      };

      const [small, large] = short ? [4, 0] : [Math.ceil(0.9 * trials), Math.floor(0.1 * trials)];
      await runTrials(small);
      if (large > 0) {
        // The next snapshot then has a database of several pieces.
        growDatabase(rig, 9);
        await rig.takeSnapshot();
        await runTrials(large);
      }
      note(`${small + large} ${name}: ${outcomes.toString()}`);
      note(
        `  peak memory ${prettyBytes(rig.usage().peakBytes, { binary: true })}, slowest trial ${slowestMs} ms`,
      );
    });
  }
};

/** A server that passes a cap ends the run, and is killed with its rig. */
async function capped<T>(rig: Rig, trial: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + TIME_CAP_MS;
  const assertWithinCaps = () => {
    if (Date.now() > deadline) throw new Error('The server passed the cap on time.');
    if (rig.usage().peakBytes > MEMORY_CAP_BYTES)
      throw new Error('The server passed the cap on memory.');
  };
  const running = trial();
  const ended = running.then(() => true);
  do assertWithinCaps();
  while (!(await Promise.race([ended, sleep(50, false)])));
  assertWithinCaps();
  return running;
}
