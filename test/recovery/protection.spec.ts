import { randomBytes } from 'node:crypto';
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import { cellLayout } from '../../src/engine/base/cell-layout.js';
import { recoveryLock } from '../../src/engine/base/cell-locks.js';
import { draftReceipt, failed } from '../../src/engine/offsite/bundle/receipts.js';
import { StateStore } from '../../src/engine/store/state-store.js';
import { CellFolder } from '../support/cell-folder.js';
import { eventually } from '../support/eventually.js';
import { startCell, TestCell } from '../support/test-cell.js';
import {
  createBundle,
  failure,
  Offsite,
  offsiteReasons,
  place,
  succeeds,
  withSidecar,
} from './support.js';

async function cellWithBundles(count: number) {
  const offsite = new Offsite();
  const cell = await startCell(offsite.variables);
  cell.write('uploads/ledger.txt', 'paid in full');
  const names: string[] = [];
  while (names.length < count) names.push((await createBundle(cell)).bundleFile);
  return { cell, offsite, names };
}

const prune = async ({ http }: TestCell, maxCount = 1) =>
  (await http.post('/api/recovery/prune', { maxCount })).body.removed;
const status = async ({ http }: TestCell) => (await http.get('/api/snapshots/status')).body;

describe('a host that is rebuilt with an empty Cell', () => {
  it('prunes nothing of the lost one, and the Cell that is recovered continues its line', async () => {
    const offsite = new Offsite();
    const lost = new TestCell();
    const early = place(offsite, 9, { maker: lost });
    lost.write('uploads/ledger.txt', 'paid in full');
    await lost.start(offsite.variables);
    await lost.http.put('/api/recovery/settings', { maxCount: 5, keepYearly: 0, interval: '3d' });
    await lost.http.put('/api/snapshots/settings', { keepDaily: 12 });
    const real = (await createBundle(lost)).bundleFile;
    await lost.stop();

    const rebuilt = await startCell(offsite.variables);
    await eventually(async () =>
      expect(await offsiteReasons(rebuilt)).toEqual(['OFFSITE_OTHER_LINEAGE']),
    );
    expect(JSON.stringify((await status(rebuilt)).reasons)).toContain(`restore ${real}`);
    const empty = [await createBundle(rebuilt), await createBundle(rebuilt)].map(
      ({ bundleFile }) => bundleFile,
    );
    expect(await prune(rebuilt)).toEqual([empty[0]]);

    const target = new TestCell();
    const restored = succeeds(
      await rebuilt.run([
        'recovery',
        'restore',
        '--bundle=latest',
        '--take-over',
        '--target-data-dir',
        target.root,
      ]),
    );
    expect(restored).toContain(`Bundle: ${real}`);
    expect(restored).toContain(`Warning: ${empty[1]} was passed over`);
    expect((await rebuilt.http.post('/api/recovery/lineage/acknowledge')).body).toEqual({
      bundles: 2,
    });
    expect([await offsiteReasons(rebuilt), await prune(rebuilt)]).toEqual([[], []]);
    await rebuilt.stop();

    await target.start(offsite.variables);
    expect((await target.http.get('/api/recovery/settings')).body).toMatchObject({
      maxCount: '5',
      interval: '3d',
    });
    expect((await target.http.get('/api/snapshots/settings')).body.keepDaily).toBe('12');
    expect(await offsiteReasons(target)).toEqual([]);
    await createBundle(target);
    expect(await prune(target)).toEqual([real, early]);
  });
});

describe('retention', () => {
  it('spares the last copy of a directory that is now empty, and can be tried out', async () => {
    const { cell, offsite, names } = await cellWithBundles(2);
    rmSync(cell.path('uploads/ledger.txt'));
    const { bundleFile } = await createBundle(cell);
    const before = offsite.names();
    const plan = {
      keep: [
        { id: bundleFile, reasons: expect.arrayContaining(['daily', 'newest good copy']) },
        { id: names[1], reasons: expect.arrayContaining(['last copy with files in uploads']) },
      ],
      remove: [{ id: names[0] }],
    };
    expect((await cell.http.get('/api/recovery/retention?maxCount=1&keepDaily=1')).body).toEqual(
      plan,
    );
    expect(
      JSON.parse(
        succeeds(
          await cell.run(['recovery', 'retention', '--max-count=1', '--keep-daily=1', '--json']),
        ),
      ),
    ).toEqual(plan);
    expect((await cell.http.get('/api/recovery/retention')).body.remove).toEqual([]);
    expect((await cell.http.get('/api/recovery/retention?keepDaily=many')).status).toBe(400);
    expect(offsite.names()).toEqual(before);
    expect(
      (await cell.http.put('/api/recovery/settings', { keepDialy: 3, maxCount: 1 })).body,
    ).toEqual({ success: true, ignored: ['keepDialy'] });
    expect((await cell.http.post('/api/recovery/prune')).body).toEqual({ removed: [names[0]] });
  });

  it('does not count a bundle that has failed its verification', async () => {
    const { cell, offsite, names } = await cellWithBundles(3);
    const rotten = offsite.read(names[1]);
    rotten[rotten.length - 99] ^= 1;
    offsite.write(names[1], rotten);
    await cell.http.post('/api/recovery/verify', { bundleFile: names[1] });
    expect(await prune(cell, 2)).toEqual([]);
    expect((await cell.http.get('/api/recovery/bundles')).body.bundles[1]).toMatchObject({
      damaged: true,
      lastFailure: { reason: 'The key is wrong, or the bundle is damaged.' },
    });
    await createBundle(cell);
    expect([await offsiteReasons(cell), await offsiteReasons(cell, 'advice')]).toEqual([
      [],
      expect.arrayContaining(['OFFSITE_OLD_BUNDLE_DAMAGED']),
    ]);
  });
});

describe('the status', () => {
  it('tells of another key, whose predecessor’s bundles stay until that is acknowledged', async () => {
    const { cell, offsite, names } = await cellWithBundles(1);
    const old = (await status(cell)).offsite.keyFingerprint;
    writeFileSync(offsite.keyFile, randomBytes(32));
    expect(await offsiteReasons(cell)).toEqual(['OFFSITE_KEY_CHANGED']);
    const refused = await cell.http.post('/api/recovery/verify', { bundleFile: names[0] });
    expect(refused.body.detail).toContain(`made with the key ${old}`);

    const { keyFingerprint } = await createBundle(cell);
    expect((await status(cell)).offsite).toMatchObject({
      keyFingerprint,
      previousKeyFingerprints: [old],
    });
    expect([await offsiteReasons(cell), await prune(cell)]).toEqual([['OFFSITE_KEY_CHANGED'], []]);
    const stale = await cell.http.post('/api/recovery/key/acknowledge', { keyFingerprint: old });
    expect([stale.status, stale.body.error]).toEqual([409, 'RECOVERY_KEY_MISMATCH']);

    expect(succeeds(await cell.run(['recovery', 'key', 'acknowledge']))).toContain(old);
    expect([await offsiteReasons(cell), await prune(cell)]).toEqual([[], names]);
  });

  it('is at risk without its key, once bundles are scheduled', async () => {
    const { cell, offsite } = await cellWithBundles(1);
    rmSync(offsite.variables.RELAY_RECOVERY_KEY_FILE);
    expect(await offsiteReasons(cell)).toEqual([]);

    await cell.http.put('/api/recovery/settings', { enabled: true, interval: '0 0 29 2 *' });
    expect(await offsiteReasons(cell)).toContain('OFFSITE_KEY_UNUSABLE');
  });

  it('sees at once that the destination or its newest bundle is gone or cut', async () => {
    const { cell, offsite, names } = await cellWithBundles(2);
    // Not due during the test, since a bundle is refused while a scheduled backup runs.
    await cell.http.put('/api/snapshots/settings', { enabled: true, interval: '0 0 29 2 *' });
    await eventually(async () => expect((await status(cell)).verdict).toBe('protected'));
    const away = `${new CellFolder().root}/away`;
    renameSync(offsite.destination, away);
    expect((await status(cell)).verdict).toBe('at_risk');
    mkdirSync(offsite.destination);
    expect(await offsiteReasons(cell)).toEqual(['OFFSITE_UNREACHABLE']);
    expect((await cell.http.get('/api/recovery/bundles')).body.error).toBe(
      'RECOVERY_DESTINATION_EMPTY',
    );
    renameSync(away, offsite.destination);
    expect((await status(cell)).verdict).toBe('protected');

    truncateSync(offsite.path(names[1]), 1000);
    expect(await offsiteReasons(cell)).toEqual(['OFFSITE_BUNDLE_DAMAGED']);
    for (const name of withSidecar(names[1])) rmSync(offsite.path(name));
    expect(await offsiteReasons(cell)).toEqual(['OFFSITE_BUNDLE_MISSING']);
    await createBundle(cell);
    expect(await offsiteReasons(cell)).toEqual([]);
  });

  it('keeps a failed verification, also over a restart, until that bundle passes', async () => {
    const { cell, offsite, names } = await cellWithBundles(2);
    renameSync(offsite.keyFile, `${offsite.keyFile}.away`);
    await cell.http.post('/api/recovery/verify', { bundleFile: names[1] });
    renameSync(`${offsite.keyFile}.away`, offsite.keyFile);
    expect((await cell.http.post('/api/recovery/drill', { bundleFile: names[0] })).status).toBe(
      200,
    );
    await cell.restart();
    expect(await offsiteReasons(cell)).toEqual(['OFFSITE_FAILED']);
    expect((await status(cell)).offsite.lastError.message).toContain('RECOVERY_KEY_NOT_FOUND');
    await cell.http.post('/api/recovery/verify', { bundleFile: 'latest' });
    expect(await offsiteReasons(cell)).toEqual([]);
  });

  it('notices a server on a clone of its disk, until it has made the newest bundle again', async () => {
    const { cell } = await cellWithBundles(1);
    // A clone has the directory's mark, and this host's state as it was.
    await cell.stop();
    const clone = readFileSync(cell.path('relay-ops.db'));
    await createBundle(await cell.start());
    expect(await offsiteReasons(cell)).toEqual([]);
    await cell.stop();
    writeFileSync(cell.path('relay-ops.db'), clone);
    await cell.start();

    expect(await offsiteReasons(cell)).toEqual(['OFFSITE_SECOND_SERVER']);
    await createBundle(cell);
    expect(await offsiteReasons(cell)).toEqual([]);
  });

  it('drops the schedule’s failures once their work has succeeded by hand', async () => {
    const cell = await startCell(new Offsite().variables);
    const hasRun = { enabledAt: Date.now(), succeededAt: Date.now() };
    for (const job of ['bundle', 'bundle-drill']) {
      await cell.server.app.get(StateStore).set(`job.${job}`, hasRun);
      await cell.server.app.get(StateStore).set(`outcome.${job}`, {
        at: Date.now(),
        failure: { at: Date.now(), count: 20, code: 'FAILED', message: 'It failed.' },
      });
    }
    await cell.http.put('/api/recovery/settings', { enabled: true });
    expect(await offsiteReasons(cell)).toEqual(['OFFSITE_FAILED']);
    await createBundle(cell);
    expect(await offsiteReasons(cell)).toEqual(['OFFSITE_FAILED']);
    await cell.http.post('/api/recovery/drill', { bundleFile: 'latest' });
    expect(await offsiteReasons(cell)).toEqual([]);
  });
});

describe('receipts', () => {
  it('come in the order in which they were made, even after one from a wrong clock', async () => {
    const { cell, offsite } = await cellWithBundles(0);
    const ahead = place(offsite, -400, { maker: cell });
    const { bundleFile } = await createBundle(cell);

    const { latest, receipts } = (await cell.http.get('/api/recovery')).body;
    expect([latest, ...receipts].map((one) => one.bundleFile)).toEqual([
      bundleFile,
      bundleFile,
      ahead,
    ]);
  });

  it('always name a Cell, as Relay demands, also those of earlier releases', async () => {
    const [cell, offsite] = [new TestCell(), new Offsite()];
    const old = {
      ...failed(draftReceipt('verify', 'local'), 'RECOVERY_KEY_NOT_FOUND'),
      cellId: null,
    };
    cell.write('recovery/receipts/0.json', JSON.stringify(old));
    await cell.start();
    expect(await offsiteReasons(cell)).toEqual(['OFFSITE_FAILED']);
    expect(
      failure(await cell.run(['recovery', 'verify', '--bundle=latest'], offsite.variables)),
    ).toBe('RECOVERY_BUNDLE_NOT_FOUND');
    const stored = readdirSync(cell.path('recovery/receipts')).map((name) =>
      JSON.parse(cell.read('recovery/receipts/' + name)),
    );
    expect(stored.map(({ cellId }) => cellId)).toEqual(['local', 'local']);
    expect(stored.map(Object.keys)).toEqual([Object.keys(old), Object.keys(old)]);
  });
});

describe('a command beside a server', () => {
  it('uses its key, destination and Cell id, and waits if told to', async () => {
    const offsite = new Offsite();
    const cell = await startCell({ ...offsite.variables, RELAY_CELL_ID: 'bakery' });
    const release = await recoveryLock(cellLayout(cell.root)).acquire();
    const waiting = cell.run(['recovery', 'create', '--json', '--wait']);
    expect(failure(await cell.run(['recovery', 'create', '--wait=1s']).finally(release))).toBe(
      'RECOVERY_BUSY',
    );
    const { bundleFile, cellId } = JSON.parse(succeeds(await waiting)).receipt;
    expect([cellId, offsite.names()]).toEqual(['bakery', withSidecar(bundleFile)]);

    const other = new Offsite();
    succeeds(await cell.run(['recovery', 'create', '--destination', other.destination]));
    expect(other.names()).toEqual([expect.stringContaining('-bakery-'), expect.any(String)]);
    await cell.stop();
    expect(failure(await cell.run(['recovery', 'list']))).toBe('RECOVERY_DESTINATION_REQUIRED');
  });
});
