import { cpSync, existsSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, it, jest } from '@jest/globals';
import { CellFolder } from '../support/cell-folder.js';
import { cleanUp, tempDirectory } from '../support/cleanup.js';
import { eventually } from '../support/eventually.js';
import { runCommand } from '../support/process.js';
import type { TestCell } from '../support/test-cell.js';
import {
  cellWithVault,
  check,
  codesOf,
  Elsewhere,
  filesIn,
  flipByte,
  type Key,
  newKey,
  push,
  ROUTES,
  verdictOf,
} from './support.js';

describe('a vault that gets the timeline', () => {
  let key: Key, elsewhere: Elsewhere, vault: string, cell: TestCell, afterFirst: number;
  const slicesIn = (root: string) => filesIn(root, 'moments').sort();

  function write(state: string): void {
    cell.write('outputs/state.txt', state);
    cell.sql(
      "INSERT OR REPLACE INTO settings (key, value, updated_at) VALUES ('state', ?, 0)",
      state,
    );
  }

  function stateIn(root: string) {
    const restored = new CellFolder(root);
    return [
      restored.read('outputs/state.txt'),
      restored.sql("SELECT value FROM settings WHERE key = 'state'")[0]?.value,
    ];
  }

  const restoredState = async (order = {}, from = vault) =>
    stateIn((await elsewhere.restore(from, key, order)).target);

  async function arrives(state: string): Promise<void> {
    await eventually(async () => {
      await sleep(500);
      expect(await restoredState()).toEqual([state, state]);
    });
  }

  beforeAll(async () => {
    [key, elsewhere, vault] = [await newKey(), new Elsewhere(), tempDirectory()];
    cell = await cellWithVault(vault, key);
    write('first');
    await cell.http.put('/api/timeline/settings', { enabled: true });
    await cell.http.put(`${ROUTES}/settings`, { timeline: true, timelineInterval: '1s' });
    await arrives('first');
    afterFirst = Date.now();
    write('second');
    await arrives('second');
  });

  it('restores the last moment with no point at all, and any earlier time', async () => {
    expect(existsSync(join(vault, 'points'))).toBe(false);
    const target = join(tempDirectory(), 'cell');
    const source = ['--destination', vault, '--identity', key.identityFile];
    const at = new Date(afterFirst).toISOString();
    const { stdout } = await runCommand([
      'vault',
      'restore',
      ...source,
      '--target-data-dir',
      target,
      '--at',
      at,
      '--json',
    ]);
    expect(Date.parse(JSON.parse(stdout).momentAt)).toBeLessThanOrEqual(afterFirst);
    expect(stateIn(target)).toEqual(['first', 'first']);
    expect(existsSync(join(target, '.keyfile'))).toBe(true);
    await expect(restoredState({ at: afterFirst - 3600_000 })).rejects.toMatchObject({
      code: 'VAULT_OUT_OF_RANGE',
    });
  });

  it('is checked on a schedule, although it has no point', async () => {
    await eventually(async () =>
      expect((await cell.http.get('/api/vaults')).body.vaults).toMatchObject([
        { pointCount: 0, lastCheck: { ok: true } },
      ]),
    );
  });

  it('lists how far its moments reach', async () => {
    const { points, chains } = await elsewhere.visit(vault).points();
    expect(points).toEqual([]);
    expect(chains).toMatchObject([{ whole: true }]);
    expect(chains[0].from.getTime()).toBeLessThan(afterFirst);
    expect(chains[0].to.getTime()).toBeGreaterThan(afterFirst);
    const { stdout } = await runCommand(['vault', 'list', '--destination', vault]);
    expect(stdout).toContain(chains[0].id);
  });

  it('refuses damaged moments, and still gives those before them', async () => {
    const copy = tempDirectory();
    cpSync(vault, copy, { recursive: true });
    flipByte(slicesIn(copy).at(-1));
    await expect(restoredState({}, copy)).rejects.toMatchObject({ code: 'VAULT_MOMENTS_DAMAGED' });
    expect(codesOf((await elsewhere.visit(copy).check({ share: 1 })).problems)).toEqual([
      'VAULT_MOMENTS_DAMAGED',
    ]);
    const { detail } = await restoredState({}, copy).catch((error) => error);
    expect(await restoredState({ at: Date.parse(/--at (\S+Z)/.exec(detail)[1]) }, copy)).toEqual([
      'first',
      'first',
    ]);
  });

  it('is at risk while they cannot be sent, and then gets what it missed and what it lost', async () => {
    const away = join(tempDirectory(), 'away');
    renameSync(vault, away);
    write('third');
    await eventually(async () =>
      expect((await verdictOf(cell)).reasons).toContain('VAULT_TIMELINE_FAILED'),
    );
    expect(existsSync(vault)).toBe(false);
    rmSync(slicesIn(away)[0]);
    renameSync(away, vault);
    write('fourth');
    await arrives('fourth');
    expect((await check(cell, true)).problems).toEqual([]);
    expect((await verdictOf(cell)).reasons).toEqual([]);
  });

  it('loses whole chains to the window', async () => {
    await cell.restart();
    await eventually(() =>
      expect(
        new Set(readdirSync(join(vault, 'moments')).map((name) => name.slice(0, 16))).size,
      ).toBe(2),
    );
    await arrives('fourth');
    expect((await cell.http.post(`${ROUTES}/prune`)).body.removedObjects).toBe(0);

    const [, newer] = readdirSync(join(vault, 'chains')).sort();
    await elsewhere.prune(vault, {}, { timeline: { windowMs: 1 }, damaged: [newer.slice(-16)] });
    expect(readdirSync(join(vault, 'chains'))).toHaveLength(2);

    await elsewhere.prune(vault, {}, { timeline: { windowMs: 1 } });
    const left = readdirSync(join(vault, 'chains'));
    expect(left).toEqual([expect.stringMatching(/^00000002-/)]);
    expect(readdirSync(join(vault, 'moments'))).toEqual([
      expect.stringMatching(left[0].slice(-16)),
    ]);
    expect(await restoredState()).toEqual(['fourth', 'fourth']);
  });

  it('restores the last moment rather than a point that is dated in the future', async () => {
    await cell.restart();
    const { createdAt } = await push(cell);
    await cell.stop();
    const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.parse(createdAt) - 1);
    cleanUp(() => clock.mockRestore());

    const { warnings } = await elsewhere.restore(vault, key);

    expect(warnings).toEqual([expect.stringMatching(/dated in the future, so the last moment/)]);
  });

  it('restores a point rather than a moment that is dated in the future, and says so', async () => {
    await cell.restart();
    const { id, createdAt } = await push(cell);
    write('ahead');
    await arrives('ahead');
    await cell.stop();
    const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.parse(createdAt));
    cleanUp(() => clock.mockRestore());

    expect(await elsewhere.restore(vault, key)).toMatchObject({
      id,
      warnings: [expect.stringMatching(/last moment is dated in the future.*--at/)],
    });
  });

  it('restores the last moment by a clock that is a little behind, not a much older point', async () => {
    await cell.restart();
    await push(cell);
    write('in time');
    await arrives('in time');
    const now = Date.now();
    write('ahead');
    await arrives('ahead');
    await cell.stop();
    const clock = jest.spyOn(Date, 'now').mockReturnValue(now);
    cleanUp(() => clock.mockRestore());

    const { target, warnings } = await elsewhere.restore(vault, key);

    expect(stateIn(target)).toEqual(['in time', 'in time']);
    expect(warnings).toEqual([expect.stringMatching(/last moment is dated in the future.*--at/)]);
  });

  it('restores a point that is later than its last moment', async () => {
    await cell.restart();
    await cell.http.put(`${ROUTES}/settings`, { timeline: false });
    write('fifth');
    await push(cell);
    expect(await restoredState()).toEqual(['fifth', 'fifth']);
  });
});
