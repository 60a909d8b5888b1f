import { tempDirectory } from '../support/cleanup.js';
import { runTimelineModel } from '../timeline/model.js';

test('each moment is a state that a second writer made, also across kills', async () => {
  const { compared } = await runTimelineModel({
    directory: tempDirectory(),
    seed: 14,
    upsets: ['none', 'kill follower', 'kill server'],
    stepsPerRound: 150,
    picks: 3,
  });
  expect(compared).toBe(6);
});
