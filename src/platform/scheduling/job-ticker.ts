import {
  type BeforeApplicationShutdown,
  Inject,
  Injectable,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import type { Engine } from '../../engine/engine.js';
import { AppConfig } from '../config/app-config.js';
import { ENGINE } from '../engine.module.js';

/** Ticks the engine's scheduler and its alerter for as long as the server runs. */
@Injectable()
export class JobTicker implements OnApplicationBootstrap, BeforeApplicationShutdown {
  constructor(
    private readonly config: AppConfig,
    @Inject(ENGINE) private readonly engine: Engine,
  ) {}

  onApplicationBootstrap(): void {
    if (this.config.role !== 'server') return;
    this.engine.scheduler.start();
    // This comes before the first tick makes up for a run that was missed while the server was down.
    void this.engine.alerter.tick();
  }

  @Interval(1000)
  tick(): void {
    void this.engine.scheduler.tick();
    void this.engine.alerter.tick();
  }

  beforeApplicationShutdown(): Promise<void> {
    return this.engine.scheduler.stop();
  }
}
