import {
  type BeforeApplicationShutdown,
  Inject,
  Injectable,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
} from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import type { Release } from '../../engine/base/io/file-lock.js';
import type { Engine } from '../../engine/engine.js';
import { keeperLock } from '../../engine/store/index.js';
import { AppConfig } from '../config/app-config.js';
import { ENGINE } from '../engine.module.js';

/**
 * Makes the server the Cell's keeper, and ticks the engine for as long as it runs. A `run --follow`
 * gives way within seconds of the server's start, and a `run` is waited for.
 */
@Injectable()
export class JobTicker
  implements OnApplicationBootstrap, BeforeApplicationShutdown, OnApplicationShutdown
{
  private release?: Release;
  private isStopping = false;

  constructor(
    private readonly config: AppConfig,
    @Inject(ENGINE) private readonly engine: Engine,
  ) {}

  onApplicationBootstrap(): void {
    if (this.config.role === 'server') this.takeCharge();
  }

  @Interval(1000)
  tick(): void {
    if (this.release) void Promise.all([this.engine.keeper.noteTick(), this.engine.tick()]);
    else this.takeCharge();
  }

  async beforeApplicationShutdown(): Promise<void> {
    this.isStopping = true;
    await Promise.all([this.engine.scheduler.stop(), this.engine.timeline.stop()]);
  }

  onApplicationShutdown(): void {
    this.release?.();
  }

  private takeCharge(): void {
    const { cell, clock, keeper, timeline, alerter } = this.engine;
    if (this.isStopping || !(this.release = keeperLock(cell).tryAcquire())) return;
    void keeper.begin('server', clock.now());
    this.engine.start();
    timeline.start();
    // This comes before the first tick makes up for a run that was missed while the server was down.
    void alerter.tick();
  }
}
