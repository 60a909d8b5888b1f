import type { Harness } from '../harness.js';
import { Recording } from '../power/recording.js';
import { OPERATIONS, type OperationName } from '../rig/all-operations.js';
import { Rig } from '../rig/rig.js';

/** Each flush, with the operation whose promise rests on it. */
const FLUSHES: [what: string, OperationName, RegExp][] = [
  ['the log of relay.db', 'snapshot', /\/relay\.db-wal$/],
  ['the folder of snapshots', 'snapshot', /\/snapshots$/],
  ['a snapshot’s stored files', 'snapshot', /\/snapshots\/.*\/data\//],
  ['an upload', 'snapshot', /\/uploads\/./],
  ['the folder of uploads', 'snapshot', /\/uploads$/],
  ['the files that a restore stages', 'restore', /\.relay-ops-restore\/new\/.*\.\w+$/],
  ['a folder that a restore changes', 'restore', /\/cell\/screenshots$/],
  ['the record of what a revert wrote', 'revert', /\/written\.sqlite$/],
  ['the files of a clone', 'clone', /\/clone(\/|$)/],
  ['a claim', 'take-over', /\/vault\/claims/],
  ['a bundle', 'bundle', /\/bundles\/./],
];

/** Shows that the checks can fail: without any one of these flushes, a power cut has to be noticed. */
export const missingFlushes: Harness = ({ short, operations, directory, random, note, judge }) =>
  Rig.with(directory, async (rig) => {
    const chosen = FLUSHES.filter(([, name]) => operations?.includes(name) ?? true);
    for (const [what, name, path] of chosen.slice(0, short ? 1 : undefined)) {
      const recording = await Recording.of(rig, await OPERATIONS[name](rig, random), random);
      const cut = (withoutFlush?: RegExp) =>
        recording.startAfter(
          recording.crashAt(recording.answeredAt, 'all that was not flushed', random, withoutFlush),
        );
      judge(`the same cut with the flush of ${what}`, (await cut()).problems);
      const { problems } = await cut(path);
      note(`without the flush of ${what}: ${problems[0]?.slice(0, 100) ?? 'nothing'}`);
      judge(`the flush of ${what}`, problems.length > 0 ? [] : ['its absence went unnoticed']);
      await recording.resume();
    }
  });
