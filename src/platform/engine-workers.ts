import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { WorkerPool } from '../engine/base/workers/worker-pool.js';
import { AppConfig } from './config/app-config.js';

/** All modules share this pool, which closes with the application. A command needs no second process. */
@Injectable()
export class EngineWorkers extends WorkerPool implements OnApplicationShutdown {
  constructor({ cell, role }: AppConfig) {
    super({ processFor: role === 'server' ? cell : undefined });
  }

  onApplicationShutdown(): Promise<void> {
    return this.close();
  }
}
