import { createHash, randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { isReadIn } from '../../src/engine/policy/vault-amounts.js';
import { Operations } from '../../src/engine/store/operations.js';
import { Timeline } from '../../src/engine/timeline/timeline.js';
import { MemoryStore } from '../support/memory-store.js';
import type { TestCell } from '../support/test-cell.js';
import { cellWithVault, check, newKey, pointsOf, push, ROUTES, verdictOf } from './support.js';

const DAY = 86_400_000;

describe('the turns in which objects are read', () => {
  const ids = Array.from({ length: 500 }, (_, n) => createHash('md5').update(`${n}`).digest('hex'));
  const readBy = (everyMs: number, days: number) =>
    Array.from({ length: (days * DAY) / everyMs }, (_, n) => 1.9e12 + n * everyMs).flatMap((from) =>
      ids.filter((id) => isReadIn({ from, to: from + everyMs, periodMs: 45 * DAY }, id)),
    );

  it.each([DAY / 4, DAY, 9 * DAY, 45 * DAY])('give each one a period, checked every %i ms', (ms) =>
    expect(readBy(ms, 45).sort()).toEqual(ids.toSorted()),
  );

  it('read each only once after a long pause, and none after the clock was set back', () => {
    expect(readBy(200 * DAY, 200)).toEqual(ids);
    expect(ids.filter((id) => isReadIn({ from: 9 * DAY, to: 0, periodMs: DAY }, id))).toEqual([]);
  });
});

describe('a vault on S3', () => {
  let store: MemoryStore, cell: TestCell;
  const configure = async (changes) =>
    expect((await cell.http.put(`${ROUTES}/settings`, changes)).status).toBe(200);
  const keysOf = (kind: string, folder: string) =>
    store.requests
      .filter((request) => request.kind === kind && request.key.startsWith(folder))
      .map(({ key }) => key);

  beforeAll(async () => {
    store = await new MemoryStore().start();
    cell = await cellWithVault('s3://traffic', await newKey());
  });

  it('shows the bytes of an object as sent before the store has answered', async () => {
    const readings = [];
    store.refuse = ({ kind, headers }) => {
      if (kind === 'PUT' && Number(headers['content-length']) > 600_000)
        readings.push(cell.server.app.get(Operations).list()[0]);
      return undefined;
    };
    await push(cell);
    store.refuse = undefined;
    expect(readings[0]).toMatchObject({ kind: 'vault-push', phase: 'uploading' });
    expect(readings[0].bytesDone).toBeGreaterThan(600_000);
  });

  it('has each object downloaded once in its readInterval, or never', async () => {
    await configure({ enabled: true, interval: '1y', readInterval: '4d' });
    await cell.runJobs();
    await cell.runJobs();
    store.takeCounts();
    for (let day = 0; day < 4; day++) await cell.runJobs(DAY);
    const stored = [...store.objects.keys()].filter((key) => key.startsWith('objects/'));
    expect(keysOf('GET', 'objects/').sort()).toEqual(stored.sort());

    await configure({ readInterval: 'off' });
    store.takeCounts();
    await cell.runJobs(5 * DAY);
    // The newest point is read by each check, since a restore would take it.
    expect([keysOf('GET', 'objects/'), new Set(keysOf('GET', 'points/')).size]).toEqual([[], 1]);
    expect(
      Date.parse((await cell.http.get('/api/vaults')).body.vaults[0].lastCheck.at),
    ).toBeGreaterThan(cell.clock.now() - DAY);
  });

  it('prunes by its copies of the points, which hide no damage', async () => {
    const { id } = await push(cell);
    await push(cell);
    const prune = async () => {
      store.takeCounts();
      const { warnings } = (await cell.http.post(`${ROUTES}/prune`)).body;
      return [keysOf('GET', 'points/').length, warnings.length];
    };
    expect([await prune(), await prune()]).toEqual([
      [2, 0],
      [1, 0],
    ]);

    const folder = '.relay-ops/vault-points/default';
    cell.write(
      `${folder}/${readdirSync(cell.path(folder)).find((name) => name.startsWith(id))}`,
      'torn',
    );
    expect(await prune()).toEqual([2, 0]);

    const [name, { bytes }] = [...store.objects].find(([key]) => key.endsWith(id));
    bytes[bytes.length - 1] ^= 1;
    await configure({ readInterval: '1d' });
    await cell.runJobs(DAY);
    expect((await verdictOf(cell)).reasons).toEqual(['VAULT_DAMAGED']);
    expect(await prune()).toEqual([2, 1]);

    bytes[bytes.length - 1] ^= 1;
    expect((await check(cell)).ok).toBe(true);
    store.objects.get(name).storedAt = new Date();
    expect(await prune()).toEqual([2, 0]);
    expect(readdirSync(cell.path(folder))).toHaveLength((await pointsOf(cell)).length);
  });

  describe('that gets the timeline', () => {
    /** Resolves once the timeline has recorded a change, which the vault then lacks. */
    async function change(): Promise<void> {
      const recorded = new Promise((resolve) => (onMoment = resolve));
      cell.sql(
        "INSERT OR REPLACE INTO settings VALUES ('state', ?, 0)",
        randomBytes(8).toString('hex'),
      );
      await recorded;
    }
    let onMoment;

    beforeAll(async () => {
      cell.server.app.get(Timeline).onMoment(() => onMoment?.());
      await cell.http.put('/api/timeline/settings', { enabled: true });
      await configure({ enabled: false, timeline: true, timelineInterval: '30s' });
      await change();
      await cell.runJobs(600_000);
      await cell.runJobs();
    });

    it('costs one request for a batch, and a look at the claims and the base each minute', async () => {
      const batch = async (afterMs: number) => {
        await cell.runJobs(afterMs);
        store.takeCounts();
        await change();
        await cell.runJobs();
        return store.takeCounts();
      };
      expect(await batch(60_000)).toEqual({ LIST: 1, HEAD: 1, PUT: 1 });
      expect(await batch(30_000)).toEqual({ PUT: 1 });
      expect(await batch(3_000)).toEqual({});
    });

    it('is not lagging while it waits for a long interval', async () => {
      await configure({ timelineInterval: '10m' });
      await cell.runJobs(120_000);
      expect([keysOf('PUT', 'moments/'), (await verdictOf(cell)).reasons]).toEqual([[], []]);
    });
  });

  it.each(['0s', '0.5s', '2h', '* * * * *'])('refuses a timelineInterval of %s', async (text) =>
    expect((await cell.http.put(`${ROUTES}/settings`, { timelineInterval: text })).status).toBe(
      400,
    ),
  );
});
