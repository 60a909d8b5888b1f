import { expect, it } from '@jest/globals';
import { hashInto, PAGE_HASH_BYTES } from '../../src/engine/snapshots/format/page-hashes.js';
import { PageRecorder } from '../../src/engine/timeline/follow/page-recorder.js';

const PAGE = 512;

it('takes a page that nothing writes for zeros, as a replay does', async () => {
  const recorder = new PageRecorder(PAGE, async () => undefined, Buffer.alloc(0));
  const page = Buffer.alloc(PAGE, 7);
  await recorder.resize(2);
  for (const number of [1, 2]) recorder.record(number, page, { keep: false });
  await recorder.resize(1);
  await recorder.resize(4);
  recorder.record(4, page, { keep: false });

  const replayed = Buffer.alloc(4 * PAGE_HASH_BYTES);
  hashInto(replayed, Buffer.concat([page, Buffer.alloc(2 * PAGE), page]), 1, PAGE);
  expect(recorder.pageHashes).toEqual(replayed);
});
