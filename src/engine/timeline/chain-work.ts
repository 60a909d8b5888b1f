import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { makeDirectory } from '../base/io/durable.js';
import { Progress } from '../base/progress.js';
import { snapshotFolderName } from '../snapshots/format/folders.js';
import type { SaveRules } from '../snapshots/format/rules.js';
import { databaseUnusable } from '../snapshots/live-database.js';
import type { ChainStore } from './chain-store.js';
import { BASE_DIRECTORY, type ChainLocation, listChains, usingChain } from './chains.js';
import { type TimelineContext, timelineTasks } from './context.js';
import type { FollowerOrder } from './follow/follower.js';

/** What the `Supervisor` needs the whole engine for. Under `run --follow` that is in another process. */
export type ChainWork = Pick<LocalChainWork, 'tidy' | 'assertDatabaseSound' | 'takeBase'>;

export class LocalChainWork {
  constructor(
    private readonly context: TimelineContext,
    private readonly store: ChainStore,
  ) {}

  tidy(): Promise<void> {
    return this.store.tidy();
  }

  async assertDatabaseSound(): Promise<void> {
    const { cell, workers } = this.context;
    const damage = await timelineTasks(workers)('findDatabaseDamage', cell, { thorough: true });
    if (damage) throw databaseUnusable(cell, damage);
  }

  /**
   * Takes the hidden snapshot that a new chain continues from. It holds no lock that a backup, a
   * restore or a write would wait for.
   */
  async takeBase(
    location: ChainLocation,
    rules: SaveRules,
    progress = new Progress(),
  ): Promise<FollowerOrder> {
    const { cell, cellId, snapshots, workers } = this.context;
    const [id, time, into] = [randomUUID(), new Date(), join(location.folder, BASE_DIRECTORY)];
    const provenance = snapshots.maker.provenance('moment');
    const identity = {
      id,
      time,
      cellId,
      provenance,
      label: 'Timeline base',
      type: 'auto',
    } as const;
    await makeDirectory(into, 0o700);
    await this.withBases((bases) =>
      timelineTasks(workers)(
        'createSnapshot',
        { ...identity, cell, into, rules, bases },
        progress.handle,
      ),
    );
    return { ...location, cell, baseId: id, baseFolder: join(into, snapshotFolderName(time, id)) };
  }

  /** A new base builds on the last chain's base. The first one builds on the newest backup. */
  private async withBases<T>(work: (folders: string[]) => Promise<T>): Promise<T> {
    const { cell, snapshots } = this.context;
    const last = (await listChains(cell)).at(-1);
    if (last) return usingChain(cell, last, () => work([last.baseFolder]));
    const backup = await snapshots.latest();
    return backup ? snapshots.using(backup.id, (folder) => work([folder])) : work([]);
  }
}
