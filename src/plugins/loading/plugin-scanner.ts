import { Injectable } from '@nestjs/common';
import { listDirectory } from '../../engine/io/durable.js';
import { AppConfig } from '../../platform/config/app-config.js';
import { EngineWorkers } from '../../platform/engine-workers.js';
import { type Plugin, pluginsDirectory } from './plugin.js';
import type * as ScanTasks from './scan-plugins.js';

/** Scans in a worker, since a large table takes seconds to parse. */
@Injectable()
export class PluginScanner {
  constructor(
    private readonly config: AppConfig,
    private readonly workers: EngineWorkers,
  ) {}

  async scan(): Promise<Plugin[]> {
    const { cell } = this.config;
    // Spares a Cell without plugins the start of a thread.
    if ((await listDirectory(pluginsDirectory(cell))).length === 0) return [];
    return this.workers.tasks<typeof ScanTasks>('plugins/loading/scan-plugins.js')(
      'scanPlugins',
      cell,
    );
  }
}
