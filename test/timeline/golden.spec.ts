import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type CellLayout, cellLayout } from '../../src/engine/base/cell-layout.js';
import { makeDirectory } from '../../src/engine/base/io/durable.js';
import { Progress } from '../../src/engine/base/progress.js';
import { type Chain, listChains } from '../../src/engine/timeline/chains.js';
import { timelineTasks } from '../../src/engine/timeline/context.js';
import { WorkerPool } from '../../src/engine/base/workers/worker-pool.js';
import { restoreByHand } from '../snapshots/parts.js';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp, tempDirectory } from '../support/cleanup.js';
import { PROJECT_ROOT } from '../support/process.js';
import { treeOf } from './timeline-client.js';

// Each folder was written by the first release that had its format, and is never changed.
describe.each([1, 2])('a timeline of format %i', (format) => {
  const golden = (name: string) => join(PROJECT_ROOT, `test/golden/timeline-${format}`, name);
  const { moments } = JSON.parse(readFileSync(golden('expected.json'), 'utf8'));

  let cell: CellLayout;
  let chain: Chain;
  let run: ReturnType<typeof timelineTasks>;

  beforeAll(async () => {
    cell = cellLayout(tempDirectory());
    execFileSync('tar', ['-xzf', golden('timeline.tar.gz'), '-C', cell.root]);
    await makeDirectory(cell.state);
    [chain] = await listChains(cell);
    const workers = new WorkerPool({ threads: 2 });
    cleanUp(() => workers.close());
    run = timelineTasks(workers);
  });

  /** From the base and a segment file alone, as on a bare machine. */
  async function stateAt(at: number | undefined, segmentFile = chain.segmentFile) {
    const folder = join(tempDirectory(), 'snapshot');
    const request = { baseFolder: chain.baseFolder, segmentFile, at, folder, id: randomUUID() };
    await run('snapshotOfMoment', request, new Progress().handle);
    const restored = new CellFolder(restoreByHand({ filePath: folder }));
    return { notes: restored.sql('SELECT * FROM notes'), tree: treeOf(restored.root) };
  }

  function copyOfSegment(change: (bytes: Buffer) => Buffer): string {
    const path = join(tempDirectory(), 'moments.seg');
    writeFileSync(path, change(readFileSync(chain.segmentFile)));
    return path;
  }

  test('each moment comes back', async () => {
    expect(moments.length).toBeGreaterThan(2);
    for (const { at, ...state } of moments) expect(await stateAt(Date.parse(at))).toEqual(state);
  });

  test('a torn last record costs only its own moment', async () => {
    const { notes, tree } = moments.at(-2);
    const torn = copyOfSegment((bytes) => bytes.subarray(0, -1));
    expect(await stateAt(undefined, torn)).toEqual({ notes, tree });
  });

  test('a flipped bit is found wherever it is, and what lies before it is kept', async () => {
    const verify = async (segmentFile: string) =>
      (await run('verifyChain', cell, { ...chain, segmentFile }, [], new Progress().handle)).damage;
    expect(await verify(chain.segmentFile)).toBeUndefined();
    const size = chain.durableBytes;
    const spread = Array.from({ length: 20 }, (_, index) => Math.floor((size * index) / 20));
    let kept = 0;
    for (const position of [...[0, 3, 4, 5], ...spread.slice(1), size - 1]) {
      const flipped = copyOfSegment((bytes) =>
        bytes.fill(bytes[position] ^ 1, position, position + 1),
      );
      const damage = await verify(flipped);
      expect(damage?.problem).toMatch(/record at byte/);
      const end = damage?.lastGood?.end ?? 0;
      expect([end >= kept, end <= position]).toEqual([true, true]);
      kept = end;
    }
    expect(kept).toBeGreaterThan(0);
  });
});
