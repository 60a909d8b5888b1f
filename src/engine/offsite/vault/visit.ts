import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Address } from '../../base/address.js';
import { SCRATCH_PREFIX } from '../../base/cell-layout.js';
import type { Progress } from '../../base/progress.js';
import type { WorkerPool } from '../../base/workers/worker-pool.js';
import { leaveProof } from './drill.js';
import { readIdentityFile } from './identity-file.js';
import { type CheckReport, inspect, list, type Listing, toReport } from './inspection.js';
import { trustingUntil } from './points.js';
import { type Pruned, type PruneOrder, pruneVault } from './prune.js';
import { type Restored, restoreFromVault, type RestoreOrder } from './restore.js';
import { type Session, type Vault, vaultTasks, withSession } from './session.js';

/** A vault as it is used from another machine: by its address, with no Cell and no record. */
export class VaultVisit {
  constructor(
    private readonly address: Address,
    private readonly means: { workers: WorkerPool; progress: Progress },
  ) {}

  points(trustUntil?: number): Promise<Listing> {
    const { workers, progress } = this.means;
    const vault: Vault = { address: this.address, holds: 'marker' };
    return withSession(vault, { workers, signal: progress.signal }, (session) =>
      list(session, { trustUntil }),
    );
  }

  /** With an identity it is a drill, and reads everything. */
  check({
    share = 0,
    identityFile,
  }: {
    share?: number;
    identityFile?: string;
  }): Promise<CheckReport> {
    return this.use(async (session) => {
      // It starts at a random object, since nothing here remembers where the last check ended.
      const cursor = randomUUID();
      if (!identityFile) return toReport(session, await inspect(session, { share, cursor }));
      const identity = await readIdentityFile(session.run, identityFile);
      const scratch = join(tmpdir(), `${SCRATCH_PREFIX}drill-${randomUUID()}`);
      const found = await inspect(session, { share: 1, drill: { identity, scratch } });
      const proved = found.restored?.summary?.key;
      // The drill holds good with credentials that can only read, too.
      if (proved) await leaveProof(session, identity, proved).catch(() => undefined);
      return toReport(session, found);
    });
  }

  prune(order: PruneOrder): Promise<Pruned> {
    return this.use((session) => pruneVault(session, order));
  }

  restore({
    identityFile,
    trustUntil,
    ...order
  }: Omit<RestoreOrder, 'identity'> & {
    identityFile: string;
    trustUntil?: number;
  }): Promise<Restored> {
    // A thread starts and reads the identity while this one loads the store's client.
    const reading = readIdentityFile(vaultTasks(this.means.workers), identityFile);
    reading.catch(() => undefined);
    return this.use(async (session) => {
      const identity = await reading;
      const trusted = await trustingUntil(session, trustUntil);
      const restored = await restoreFromVault(trusted.session, { ...order, identity });
      return { ...restored, warnings: [...restored.warnings, ...trusted.warnings] };
    });
  }

  private use<T>(work: (session: Session) => Promise<T>): Promise<T> {
    return withSession({ address: this.address, holds: 'points' }, this.means, work);
  }
}
