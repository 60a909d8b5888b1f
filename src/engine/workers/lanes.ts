import { availableParallelism } from 'node:os';
import { type TaskRunner, WorkerPool } from './worker-pool.js';
import type * as LaneTasks from './lane-tasks.js';

/** Past this many, the disk is the limit and further threads only cost memory. */
const MAX_LANES = 4;
const LANES = Math.min(availableParallelism(), MAX_LANES);
const TASKS_PER_LANE = 2;

/** How many tasks to keep in flight so that no lane waits for its next one. */
export const LANE_CAPACITY = LANES * TASKS_PER_LANE;

let pool: WorkerPool | undefined;

/** The threads under an operation's own thread. They end with it. */
export function lanePool(): WorkerPool {
  pool ??= new WorkerPool({
    threads: LANES,
    tasksPerThread: TASKS_PER_LANE,
    // Every engine thread has lanes of its own, so idle ones would add up.
    idleMs: 4000,
    resourceLimits: { maxYoungGenerationSizeMb: 4 },
  });
  return pool;
}

export const inLane: TaskRunner<typeof LaneTasks> = (name, ...args) =>
  lanePool().tasks<typeof LaneTasks>('engine/workers/lane-tasks.js')(name, ...args);

/** Starts the lanes that are not running yet, so that they load while this thread plans their work. */
export function startLanes(): void {
  // A lane that cannot start fails its first real task as well.
  for (let lane = 1; lane < LANES; lane++) inLane('warmUp').catch(() => undefined);
}

/** Gives the lanes' memory back at once, before work that needs it and not them. */
export async function closeLanes(): Promise<void> {
  const closing = pool?.close();
  pool = undefined;
  await closing;
}
