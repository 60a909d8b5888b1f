import { tmpdir } from 'node:os';
import { expect, it } from '@jest/globals';
import { Recording } from '../../torture/power/recording.js';
import { restore } from '../../torture/rig/operations.js';
import { Random } from '../../torture/rig/random.js';
import { Rig } from '../../torture/rig/rig.js';
import { describeWithProgram } from '../support/optional.js';

describeWithProgram('cc')('a power cut at the first move of a restore', () => {
  it('does not take the live logins for staged ones that were moved in', () =>
    Rig.with(tmpdir(), async (rig) => {
      const random = new Random('logins');
      const recording = await Recording.of(rig, await restore(rig, random), random);
      const { time } = recording.trace.steps.find(({ what }) => / to old-/.test(what));
      const crash = recording.crashAt(time, 'all that was not flushed', random);

      expect(await recording.startAfter(crash)).toMatchObject({
        state: 'old',
        problems: [],
      });
    }));
});
