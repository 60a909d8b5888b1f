import type { SnapshotDto } from '../../src/snapshots/snapshot.dto.js';
import { writeFile } from './changes.js';
import { about, type Content } from './content.js';
import { type Preparation, startFrom } from './operations.js';
import { type Rig, succeeded } from './rig.js';
import { until } from './until.js';

export async function timelineRanges({ http }: Rig): Promise<{ from: string; to: string }[]> {
  return (await succeeded<{ ranges: { from: string; to: string }[] }>(http.get('/api/timeline')))
    .ranges;
}

/** Resolves with a time at which the timeline holds all that has happened so far. */
export async function recorded(rig: Rig): Promise<string> {
  const asked = Date.now();
  return until('the timeline', async () => {
    const { to = '' } = (await timelineRanges(rig)).at(-1) ?? {};
    // A moment is dated when it ends, so one that began before may be dated after.
    return Date.parse(to) > asked + 1500 && to;
  });
}

export async function contentAt(rig: Rig, at: string): Promise<Content> {
  const snapshot = await succeeded<SnapshotDto>(rig.http.post('/api/timeline/snapshots', { at }));
  const content = rig.contentOf(snapshot);
  await rig.deleteSnapshots([snapshot]);
  return content;
}

/** The follower starts a chain and records the traffic. What it has offered has to stay. */
export const timeline: Preparation = async (rig, random) => {
  const follow = (enabled: boolean) => rig.http.put('/api/timeline/settings', { enabled });
  await startFrom(rig, random, 1);
  const marker = `sessions/${random.word()}`;
  writeFile(rig, marker, marker);
  let offered: string | undefined;
  return {
    async run() {
      const answer = await follow(true);
      offered = await recorded(rig);
      return answer;
    },
    worksIn: ['cell/snapshots/.timeline/'],
    finish: () => succeeded(follow(false)),
    async check(answered) {
      const last = (await timelineRanges(rig)).at(-1)?.to;
      const problems = last ? (await contentAt(rig, last)).problems : [];
      if (answered && offered) {
        const { facts } = await contentAt(rig, offered);
        if (![...facts].some((fact) => fact.includes(marker))) problems.push(`lacks ${marker}`);
      }
      return about('the timeline', problems);
    },
  };
};
