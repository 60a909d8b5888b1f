import type { CellLayout } from '../base/cell-layout.js';
import type { Clock } from '../base/clock.js';
import type { Log } from '../base/log.js';
import type { WorkerPool } from '../base/workers/worker-pool.js';
import { Catalogue } from '../snapshots/catalogue/catalogue.js';
import { Snapshots } from '../snapshots/snapshots.js';
import type { Keeper } from '../store/keeper.js';
import { Operations } from '../store/operations.js';
import { Settings } from '../store/settings.js';
import { StateStore } from '../store/state-store.js';
import type * as TimelineTasks from './tasks.js';

/** What the timeline uses of the open Cell. */
export interface TimelineContext {
  cell: CellLayout;
  cellId: string;
  workers: WorkerPool;
  operations: Operations;
  settings: Settings;
  state: StateStore;
  keeper: Keeper;
  catalogue: Catalogue;
  snapshots: Snapshots;
  clock: Clock;
  log: Log;
}

export const timelineTasks = (workers: WorkerPool) =>
  workers.tasks<typeof TimelineTasks>('engine/timeline/tasks.js');
