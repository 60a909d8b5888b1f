import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { runTimelineModel, UPSETS } from '../../test/timeline/model.js';
import type { Harness } from '../harness.js';

const ROUNDS = 24;

/** The long form of the test suite's model of the timeline, with every upset. */
export const moments: Harness = async ({ short, directory: parent, random, note }) => {
  if (short) {
    note('left out: the test suite has its short form');
    return;
  }
  const directory = mkdtempSync(join(parent, 'relay-ops-torture-'));
  try {
    const upsets = Array.from({ length: ROUNDS }, () => random.pick(UPSETS));
    const seed = random.int(1, 2 ** 31);
    const { compared } = await runTimelineModel({
      directory,
      seed,
      upsets,
      stepsPerRound: 150,
      picks: 60,
    });
    note(`${compared} moments compared, after ${ROUNDS} rounds`);
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
};
