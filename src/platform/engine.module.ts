import {
  type BeforeApplicationShutdown,
  Inject,
  Logger,
  Module,
  type OnApplicationShutdown,
  type OnModuleDestroy,
  type Provider,
} from '@nestjs/common';
import { AlertChannel } from '../engine/alerts/index.js';
import { type Engine, openEngine } from '../engine/engine.js';
import { Bundles, Vaults } from '../engine/offsite/index.js';
import { Protection } from '../engine/protection.js';
import { Restores } from '../engine/restore/index.js';
import { Scheduler } from '../engine/scheduler.js';
import {
  Coverage,
  DatabaseWatch,
  Retention,
  SnapshotReader,
  Snapshots,
} from '../engine/snapshots/index.js';
import { Operations, Settings, StateStore } from '../engine/store/index.js';
import { Timeline } from '../engine/timeline/index.js';
import { CellEvents } from './cell-events.js';
import { AppConfig } from './config/app-config.js';
import { DatabaseModule } from './database/database.module.js';
import { HeldDatabase } from './database/held-database.js';
import { WriteGate } from './database/write-gate.js';
import { engineOptions } from './engine-options.js';
import { EngineWorkers } from './engine-workers.js';

export const ENGINE = Symbol('engine');

/** Each part of the engine is injected by its class. */
const PARTS = {
  alertChannel: AlertChannel,
  coverage: Coverage,
  bundles: Bundles,
  databaseWatch: DatabaseWatch,

  operations: Operations,
  protection: Protection,
  reader: SnapshotReader,
  restores: Restores,
  retention: Retention,
  scheduler: Scheduler,
  settings: Settings,
  snapshots: Snapshots,
  state: StateStore,
  timeline: Timeline,
  vaults: Vaults,
} satisfies { [Part in keyof Engine]?: abstract new (...args: never[]) => Engine[Part] };

const parts = Object.entries(PARTS).map(([part, provide]): Provider => ({
  provide,
  inject: [ENGINE],
  useFactory: (engine: Engine) => engine[part as keyof typeof PARTS],
}));

function openServedEngine(
  config: AppConfig,
  workers: EngineWorkers,
  gate: WriteGate,
  events: CellEvents,
  database: HeldDatabase,
): Promise<Engine> {
  const options = engineOptions(config, workers, new Logger('Engine'));
  return openEngine({
    ...options,
    assertDatabaseInPlace: () => database.assertNotReplaced(),
    host: {
      ...options.host,
      pauseWrites: (reason, work) => gate.closeFor(reason, work),
      refuseWrites: (reason) => void gate.closeForGood(reason),
      announceRestore: (extent) =>
        events.announceReplaced(extent === 'whole' ? 'restore' : 'items'),
    },
  });
}

@Module({
  imports: [DatabaseModule],
  providers: [
    CellEvents,
    EngineWorkers,
    {
      provide: ENGINE,
      inject: [AppConfig, EngineWorkers, WriteGate, CellEvents, HeldDatabase],
      useFactory: openServedEngine,
    },
    ...parts,
  ],
  exports: [ENGINE, CellEvents, EngineWorkers, ...Object.values(PARTS)],
})
export class EngineModule
  implements OnModuleDestroy, BeforeApplicationShutdown, OnApplicationShutdown
{
  private stopping?: Promise<void>;

  constructor(
    @Inject(ENGINE) private readonly engine: Engine,
    events: CellEvents,
  ) {
    events.onReplaced(() => engine.databaseWatch.forgetCheck());
  }

  /** In the first phase, so that no module waits in the second for work that nothing has cancelled yet. */
  onModuleDestroy(): void {
    this.stopping = this.engine.stop();
  }

  async beforeApplicationShutdown(): Promise<void> {
    await this.stopping;
  }

  onApplicationShutdown(): Promise<void> {
    return this.engine.close();
  }
}
