import { jest } from '@jest/globals';
import { cellLayout } from '../../src/engine/cell-layout.js';
import { chainLease } from '../../src/engine/timeline/chains.js';
import { FollowerProcess } from '../../src/engine/timeline/follower-process.js';
import { cleanUp, tempDirectory } from '../support/cleanup.js';

test('a follower that gets nowhere is killed', async () => {
  const cell = cellLayout(tempDirectory());
  // It waits for this lease for ever.
  cleanUp(await chainLease(cell, 'stuck').acquire());
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'setTimeout'] });
  cleanUp(() => jest.useRealTimers());
  const order = { cell, name: 'stuck', folder: cell.root, baseFolder: cell.root, baseId: '' };
  const follower = new FollowerProcess(order, () => undefined);

  jest.advanceTimersByTime(15_000);

  await expect(follower.firstMoment).rejects.toMatchObject({ code: 'TIMELINE_STUCK' });
  expect(await follower.ended).toMatchObject({ code: 'TIMELINE_STUCK' });
});
