import { basename, dirname } from 'node:path';
import type { Command } from 'commander';
import { type BundleRequest, RecoveryEngine } from '../../engine/offsite/bundle/recovery-engine.js';
import { pathExists } from '../../engine/io/path-exists.js';
import { Progress } from '../../engine/progress.js';
import { WorkerPool } from '../../engine/workers/worker-pool.js';
import type { AppConfig } from '../../platform/config/app-config.js';
import { badSetting } from '../../platform/config/load-config.js';
import {
  cellIdOf,
  destinationOf,
  keyFileOf,
  parseAddress,
} from '../../recovery/recovery-config.js';
import { commandConfig, environmentOf } from '../command-config.js';
import { withProgressBar } from '../output.js';

export interface RecoveryFlags {
  destination?: string;
  keyFile?: string;
  cellId?: string;
  relayCompatible?: boolean;
  json?: boolean;
}

/** A recovery command's flags, laid over the environment. */
export class RecoveryContext {
  readonly config: AppConfig;
  private readonly cellIdGiven: boolean;

  constructor(command: Command, flags: RecoveryFlags) {
    // Usually an unset shell variable. Falling back would act on something that was not meant.
    const blank = command.options.find(
      (option) => command.getOptionValue(option.attributeName()) === '',
    );
    if (blank) throw badSetting(`--${blank.name()} is empty`);
    const variables = {
      RELAY_RECOVERY_DESTINATION: flags.destination,
      RELAY_RECOVERY_KEY_FILE: flags.keyFile,
      RELAY_RECOVERY_COMPATIBLE: flags.relayCompatible?.toString(),
      RELAY_CELL_ID: flags.cellId,
    };
    this.config = commandConfig(command, variables);
    this.cellIdGiven = environmentOf(command, variables).RELAY_CELL_ID !== undefined;
  }

  /** Undefined unless one was named: a new machine does not know which Cell it is about to be. */
  get namedCellId(): string | undefined {
    return this.cellIdGiven ? cellIdOf(this.config) : undefined;
  }

  /** @param bundle A path, an `s3://` address, a name at the destination, or `latest`. */
  bundleRequest(bundle: string): BundleRequest {
    const { config } = this;
    const access = { keyFile: keyFileOf(config), cellId: this.namedCellId };
    if (bundle === 'latest') return { ...access, address: destinationOf(config) };
    const isName = !bundle.includes('/') && !pathExists(bundle) && config.recovery.destination;
    return {
      ...access,
      bundleFile: basename(bundle),
      address: isName
        ? destinationOf(config)
        : parseAddress(dirname(bundle), config.recovery.s3PathStyle),
    };
  }

  async withEngine<T>(work: (engine: RecoveryEngine) => Promise<T>): Promise<T> {
    const workers = new WorkerPool({ threads: 1, resourceLimits: { maxYoungGenerationSizeMb: 8 } });
    try {
      return await work(new RecoveryEngine(this.config.cell, workers));
    } finally {
      await workers.close();
    }
  }

  /** An interrupt stops `work` at its next step, so that it still removes its plaintext. */
  withProgress<T>(work: (engine: RecoveryEngine, progress: Progress) => Promise<T>): Promise<T> {
    const progress = new Progress();
    onInterrupt(() => progress.cancel());
    return withProgressBar(
      () => progress.read(),
      () => this.withEngine((engine) => work(engine, progress)),
    );
  }
}

/** A second signal ends the process at once. */
export function onInterrupt(stop: () => void): void {
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, stop);
}
