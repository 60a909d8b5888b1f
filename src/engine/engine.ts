import { z } from 'zod';
import { AlertChannel, type AlertOptions } from './alerts/alert-channel.js';
import { Alerter } from './alerts/alerter.js';
import { MonitoringWatch } from './alerts/monitoring-watch.js';
import { type CellLayout, isCell } from './base/cell-layout.js';
import { retentionLock } from './base/cell-locks.js';
import { type Clock, SYSTEM_CLOCK } from './base/clock.js';
import { describeError, hasCode } from './base/errors.js';
import type { Log } from './base/log.js';
import { WorkerPool } from './base/workers/worker-pool.js';
import { localJobs } from './jobs.js';
import type { BundleSetup } from './offsite/bundle/setup.js';
import { Offsite } from './offsite/offsite.js';
import type { VaultVariables } from './offsite/vault/registry.js';
import { Writer } from './offsite/writer.js';
import { Protection } from './protection.js';
import { settleInWorker } from './restore/history.js';
import { Restores } from './restore/restores.js';
import type { Host } from './restore/run.js';
import { Scheduler } from './scheduler.js';
import { Adoption } from './snapshots/catalogue/adoption.js';
import { Catalogue } from './snapshots/catalogue/catalogue.js';
import { EntryTable } from './snapshots/catalogue/entry-table.js';
import { LAST_SEQUENCE, seedIfNew } from './snapshots/catalogue/seed.js';
import { Coverage } from './snapshots/coverage.js';
import { DatabaseWatch } from './snapshots/database-watch.js';
import { SnapshotReader } from './snapshots/reader.js';
import { Retention } from './snapshots/retention.js';
import { Snapshots } from './snapshots/snapshots.js';
import { JobHistories } from './store/job-histories.js';
import { Keeper } from './store/keeper.js';
import { Operations } from './store/operations.js';
import { OpsDatabase } from './store/ops-database.js';
import { Outcomes } from './store/outcomes.js';
import { Settings } from './store/settings.js';
import { StateStore } from './store/state-store.js';
import { LossMoments } from './timeline/loss-moments.js';
import { Timeline } from './timeline/timeline.js';
import { upgrade } from './upgrade.js';

export interface EngineOptions extends AlertOptions {
  workers: WorkerPool;
  log: Log;
  clock?: Clock;
  host: Host;
  /** Throws once another program has replaced the database that this process holds open. */
  assertDatabaseInPlace?: () => void;
  dataOperationsAllowed: boolean;
  recovery: BundleSetup;
  vault: VaultVariables;
  verifyInterval: string;
}

/** An open Cell. Each of its features owns whole operations, and the server and the commands both call them. */
export type Engine = Awaited<ReturnType<typeof assemble>>;

export async function openEngine(options: EngineOptions): Promise<Engine> {
  const { cell } = options;
  const store = isCell(cell) ? await OpsDatabase.open(cell) : OpsDatabase.inMemory();
  try {
    await seedIfNew(store, cell);
    const engine = await assemble(store, options);
    if (isCell(cell)) {
      await upgrade(engine);
      await closeAbandonedSnapshots(cell, engine.snapshots, engine.log);
    }
    return engine;
  } catch (error) {
    store.close();
    throw error;
  }
}

/** Builds the features from the lowest up. The type of each constructor names the parts that it uses. */
async function assemble(store: OpsDatabase, options: EngineOptions) {
  const { cell, cellId, workers, log, assertDatabaseInPlace, clock = SYSTEM_CLOCK } = options;
  const [settings, state] = [new Settings(store), new StateStore(store)];
  const table = new EntryTable(store, log);
  const adoption = new Adoption(cell, table, settings, workers, log);
  const stores = {
    ...{ cell, cellId, workers, log, clock, assertDatabaseInPlace, settings, state, adoption },
    catalogue: new Catalogue(cell, table, adoption, log),
    jobs: new JobHistories(state, log),
    outcomes: new Outcomes(state, clock, log),
    operations: new Operations(log),
    keeper: new Keeper(cell, state, log),
  };
  const writer = await Writer.open(stores, () => lastBackupAt(state, stores.catalogue));
  const snapshots = new Snapshots(stores, {
    settleRestore: () => settleInWorker(cell, workers),
    timelineStates: (maker, arrivals) => new LossMoments(stores, maker, arrivals),
  });

  const parts = { ...stores, writer, snapshots };
  const [coverage, retention] = [new Coverage(parts), new Retention(parts)];
  const databaseWatch = new DatabaseWatch(parts);
  const timeline = new Timeline(parts, databaseWatch);
  const offsite = new Offsite(parts, options);
  const { bundles, vaults, takeOver } = offsite;
  timeline.onMoment(() => vaults.noteMoment());

  const features = {
    ...parts,
    coverage,
    retention,
    databaseWatch,
    timeline,
    bundles,
    vaults,
    takeOver,
  };
  const local = localJobs({ ...features, verifyInterval: options.verifyInterval });
  const scheduler = new Scheduler(
    () => [...local, ...offsite.jobs()],
    parts.jobs,
    parts.outcomes,
    clock,
    log,
    parts.keeper,
  );
  const protection = new Protection({
    ...features,
    scheduler,
    safeguards: [
      snapshots.losses,
      databaseWatch,
      offsite,
      timeline,
      new MonitoringWatch(cell, state),
    ],
    dataOperationsAllowed: options.dataOperationsAllowed,
  });
  const alertChannel = new AlertChannel(options, state);
  const alerter = new Alerter(options, { ...stores, channel: alertChannel, scheduler, protection });

  /** Refuses new work, gives what is running `graceMs` to finish, and then cancels it. */
  const stop = async (graceMs?: number) => {
    await Promise.all([
      parts.operations.windDown(graceMs),
      snapshots.checks.stop(),
      offsite.stop(),
      alerter.stop(),
    ]);
  };
  return {
    ...features,
    restores: new Restores(parts, options.host, timeline),
    reader: new SnapshotReader(parts, timeline),
    scheduler,
    protection,
    alertChannel,
    alerter,
    /** From now on `tick` runs the jobs, and each scheduled success sends the heartbeat. */
    start() {
      scheduler.onSuccess(({ heartbeat }) => {
        if (heartbeat) void alerter.sendHeartbeat();
      });
      scheduler.start();
    },
    /** Starts the jobs that are due, and sends what is news. It resolves when they have ended. */
    tick: () => Promise.all([scheduler.tick(), alerter.tick()]),
    stop,
    close: () => stop().finally(() => store.close()),
  };
}

/** A full disk must not keep the Cell from opening, since deleting snapshots is the way out. */
async function closeAbandonedSnapshots(
  cell: CellLayout,
  snapshots: Snapshots,
  log: Log,
): Promise<void> {
  await snapshots
    .exclusively(() => {
      // This makes the lock's file, for which a disk that needs pruning may have no room.
      retentionLock(cell).tryAcquire('shared')?.();
      return snapshots.maker.closeAbandoned();
    })
    .catch((error: unknown) => {
      if (hasCode(error, 'RESTORE_UNFINISHED')) throw error;
      if (!hasCode(error, 'SNAPSHOT_BUSY'))
        log.warn(`The list of snapshots was not checked: ${describeError(error)}`);
    });
}

/** Undefined if this program has never taken a snapshot of the Cell, and zero if none is left. */
async function lastBackupAt(state: StateStore, catalogue: Catalogue): Promise<number | undefined> {
  if (!state.get(LAST_SEQUENCE, z.int())) return undefined;
  const entries = await catalogue.entries('newest');
  return entries.reduce((last, { createdAt }) => Math.max(last, createdAt), 0);
}
