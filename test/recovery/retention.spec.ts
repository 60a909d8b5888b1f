import { randomUUID } from 'node:crypto';
import { describe, expect, it } from '@jest/globals';
import { bundleName } from '../../src/engine/offsite/bundle/bundle-name.js';
import { draftReceipt, succeeded } from '../../src/engine/offsite/bundle/receipt.js';
import { recoveryLock } from '../../src/engine/offsite/bundle/workspace.js';
import { cellLayout } from '../../src/engine/cell-layout.js';
import { JobScheduler } from '../../src/platform/scheduling/job-scheduler.js';
import { RecoveryService } from '../../src/recovery/recovery.service.js';
import { Shim } from '../../torture/rig/shim.js';
import { CellFolder } from '../support/cell-folder.js';
import { tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { describeWithProgram } from '../support/optional.js';
import { startCell, type TestCell } from '../support/test-cell.js';
import { failure, Offsite, sha256, succeeds, withSidecar } from './support.js';

type State = 'sound' | 'unverified' | 'rotten';

/** Pruning needs no key, so any bytes stand in for a bundle. */
function place(offsite: Offsite, ageDays: number, state: State = 'sound', cellId = 'local') {
  const createdAt = new Date(Date.now() - ageDays * 86_400_000).toISOString();
  const name = bundleName({ cellId, createdAt, snapshotId: randomUUID() });
  const receipt = succeeded(draftReceipt('create'), {
    bundleFile: name,
    bundleSha256: sha256('whole'),
  });
  offsite.write(name, state === 'rotten' ? 'wh0le' : 'whole');
  if (state !== 'unverified') offsite.write(`${name}.receipt.json`, JSON.stringify(receipt));
  return name;
}

const run = (offsite: Offsite, ...args: string[]) =>
  new CellFolder().run(['recovery', ...args, '--destination', offsite.destination]);

describe('recovery prune', () => {
  // The bundles are 10, 20, 30 and 40 days old.
  it.each<[string[], State[], number[]]>([
    [['--max-count=2'], ['sound', 'sound', 'sound', 'sound'], [2, 3]],
    [
      ['--max-count=3', '--max-age-days=25'],
      ['sound', 'sound', 'sound', 'sound'],
      [2, 3],
    ],
    [['--max-age-days=1'], ['sound', 'sound'], [1]],
    [['--max-count=2'], ['sound', 'unverified', 'sound', 'unverified'], [3]],
    [['--max-count=1'], ['unverified', 'rotten', 'sound', 'sound'], [3]],
    [['--max-count=1'], ['unverified', 'rotten'], []],
  ])('with %j of %j removes %j', async (limits, states, doomed) => {
    const offsite = new Offsite();
    const names = states.map((state, index) => place(offsite, 10 * (index + 1), state));
    const removed = doomed.map((index) => names[index]);
    const kept = offsite.names().filter((name) => !removed.flatMap(withSidecar).includes(name));
    expect(JSON.parse(succeeds(await run(offsite, 'prune', ...limits, '--json')))).toEqual({
      removed,
    });
    expect(offsite.names()).toEqual(kept);
  });

  it('neither counts nor removes bundles that are dated ahead of the clock', async () => {
    const offsite = new Offsite();
    const [, , , , oldest] = [-2, -1, 1, 2, 3].map((ageDays) => place(offsite, ageDays));
    expect(JSON.parse(succeeds(await run(offsite, 'prune', '--max-count=2', '--json')))).toEqual({
      removed: [oldest],
    });
  });

  it('spares the bundle just made, even where another is dated after it', async () => {
    const offsite = new Offsite();
    const [, justVerified, oldest] = [1, 2, 3].map((ageDays) => place(offsite, ageDays));
    const recovery = (await startCell(offsite.variables)).server.app.get(RecoveryService);
    expect(await recovery.prune({ maxCount: 1, maxAgeDays: 0, justVerified })).toEqual([oldest]);
  });

  it('takes direct-cell for local, and touches nothing of others', async () => {
    const offsite = new Offsite();
    place(offsite, 1);
    for (const age of [5, 6]) place(offsite, age, 'sound', 'local-2');
    offsite.write('notes.relay-recovery', '');
    const kept = offsite.names();
    place(offsite, 2, 'sound', 'direct-cell');
    succeeds(await run(offsite, 'prune', '--cell-id', 'local', '--max-count', '1'));
    expect(offsite.names()).toEqual(kept);
    expect(succeeds(await run(offsite, 'list')).match(/^relay-\S+/gm)).toHaveLength(3);
    expect(
      failure(await run(offsite, 'verify', '--bundle=latest', '--key-file', offsite.keyFile)),
    ).toBe('RECOVERY_INPUT_INVALID');
  });

  it.each([
    [[], 'RECOVERY_RETENTION_REQUIRED'],
    [['--max-count=0'], 'RECOVERY_RETENTION_INVALID'],
    [['--max-age-days=soon'], 'RECOVERY_RETENTION_INVALID'],
    [['--max-count=1', '--cell-id='], 'SETTING_INVALID'],
  ])('refuses %j', async (flags, code) => {
    expect(failure(await run(new Offsite(), 'prune', ...flags))).toBe(code);
  });
});

describe('the schedule', () => {
  const job = async (cell: TestCell, name: string) =>
    (await cell.server.app.get(JobScheduler).statuses()).find((status) => status.name === name);

  it('makes a bundle, prunes the old ones and drills the newest', async () => {
    const offsite = new Offsite();
    const [recent, other] = [place(offsite, 1), place(offsite, 9, 'sound', 'other')];
    place(offsite, 2);
    const cell = await startCell(offsite.variables);
    await cell.http.put('/api/recovery/settings', { enabled: 'TRUE', maxCount: 2 });
    await eventually(async () =>
      expect((await job(cell, 'bundle-drill')).lastSuccessAt).not.toBeNull(),
    );

    const [drill, create] = (await cell.http.get('/api/recovery')).body.receipts;
    expect(drill).toMatchObject({
      reasonCode: 'RECOVERY_DRILL_VERIFIED',
      bundleFile: create.bundleFile,
    });
    expect(offsite.names()).toEqual([recent, create.bundleFile, other].flatMap(withSidecar));
    await cell.http.put('/api/recovery/settings', { drillInterval: 'Off' });
    expect(await job(cell, 'bundle-drill')).toMatchObject({ enabled: false });
  });

  it('waits for its turn without a failure, and pauses between tries', async () => {
    const cell = await startCell(new Offsite().variables);
    const recovery = cell.server.app.get(RecoveryService);
    const create = recovery.create.bind(recovery);
    const tries: number[] = [];
    recovery.create = () => {
      tries.push(performance.now());
      return create();
    };
    const release = await recoveryLock(cellLayout(cell.root)).acquire();
    await cell.http.put('/api/recovery/settings', { enabled: true, drillInterval: 'off' });

    await eventually(() => expect(tries.length).toBeGreaterThanOrEqual(2));
    const { operations } = (await cell.http.get('/api/operations')).body;
    release();

    expect(operations).toEqual([]);
    expect(tries[1] - tries[0]).toBeGreaterThanOrEqual(5000);
    await eventually(async () => expect((await job(cell, 'bundle')).lastSuccessAt).not.toBeNull());
  });

  it('stores only valid settings, and fails aloud when it is on without a destination', async () => {
    const cell = await startCell();
    for (const bad of [{ interval: '5s' }, { maxAgeDays: -1 }, { drillInterval: 'often' }]) {
      const { status, body } = await cell.http.put('/api/recovery/settings', {
        enabled: true,
        ...bad,
      });
      expect([status, body.error]).toEqual([400, expect.stringContaining(Object.keys(bad)[0])]);
    }
    expect((await cell.http.get('/api/recovery/settings')).body).toEqual({
      enabled: 'false',
      interval: '1d',
      maxCount: '7',
      maxAgeDays: '0',
      drillInterval: '7d',
    });
    await cell.http.put('/api/recovery/settings', { enabled: true });
    await eventually(async () =>
      expect((await job(cell, 'bundle')).lastError?.message).toContain(
        'RELAY_RECOVERY_DESTINATION',
      ),
    );
  });
});

describeWithProgram('cc')('a destination that is full', () => {
  it('is pruned although the bundle fails, so that the retry finds room', async () => {
    const offsite = new Offsite();
    const [newest] = [1, 2, 3].map((ageDays) => place(offsite, ageDays));
    const shim = new Shim(tempDirectory(), offsite.destination);
    const { http } = await new CellFolder().serve({ ...offsite.variables, ...shim.variables });
    const latest = async () => (await http.get('/api/recovery')).body.latest;
    shim.arm({ effect: 'ENOSPC', nth: 1, among: 'create *' });

    await http.put('/api/recovery/settings', { enabled: true, maxCount: 1, drillInterval: 'off' });

    await eventually(() => expect(offsite.names()).toEqual(withSidecar(newest)));
    expect(await latest()).toMatchObject({ reasonCode: 'RECOVERY_DISK_FULL' });
    shim.disarm();
    await eventually(async () => expect(await latest()).toMatchObject({ status: 'ready' }));
  });
});
