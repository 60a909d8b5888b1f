import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Journal } from '../../src/engine/restore/journal.js';
import type { Harness } from '../harness.js';
import { killTrial } from '../rig/kill-trial.js';
import { restore } from '../rig/operations.js';
import { Rig } from '../rig/rig.js';

/** Shows that the checks can fail: a restore dies amid its swap, and its journal loses the way back. */
export const brokenJournal: Harness = ({ directory, random, note, judge }) =>
  Rig.with(directory, async (rig) => {
    const file = join(rig.cell.state, 'restore-journal.json');
    const meddle = () => {
      const journal = JSON.parse(readFileSync(file, 'utf8')) as Journal;
      writeFileSync(file, JSON.stringify({ ...journal, moves: [] }));
    };
    const plan = { among: 'rename cell/screenshots/latest.png', nth: 1, meddle };
    const { violations } = await killTrial(rig, await restore(rig, random), plan, random);

    note(`the checks found ${violations.length} violations, such as: ${violations[0] ?? ''}`);
    judge('the broken journal', violations.length > 0 ? [] : ['it went unnoticed']);
  });
