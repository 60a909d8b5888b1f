import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { WorkerPool } from '../engine/workers/worker-pool.js';

/**
 * The threads that run engine operations, each from its start to its end. There are enough for a
 * snapshot, a bundle and a verification to leave room for browsing.
 */
@Injectable()
export class EngineWorkers extends WorkerPool implements OnApplicationShutdown {
  constructor() {
    super({ threads: 5, resourceLimits: { maxYoungGenerationSizeMb: 8 } });
  }

  onApplicationShutdown(): Promise<void> {
    return this.close();
  }
}
