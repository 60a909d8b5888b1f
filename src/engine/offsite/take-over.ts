import { z } from 'zod';
import type { Address } from '../base/address.js';
import { describeError } from '../base/errors.js';
import { writerOf } from '../policy/writer.js';
import type { RepairedPaths } from '../snapshots/inspect/root-paths.js';
import type * as InspectTasks from '../snapshots/inspect/tasks.js';
import type { Claimable, DestinationView, OffsiteParts } from './target.js';
import { lineTag, listLineage } from './vault/points.js';
import { locationOf } from './vault/registry.js';
import { type Vault, withSession } from './vault/session.js';

/** In the state: the root that a copy's rows were last given. */
const PATHS_REPAIRED = 'writer.paths-repaired';

export interface TakeOverReport {
  /** The new claim's number. */
  writer: number;
  destinations: DestinationView[];
  rootPaths?: RepairedPaths;
  warnings: string[];
}

export interface TakeOverOrder {
  /** The path under which Relay will see the Cell. */
  rootAs?: string;
  /** A restore has just made the Cell, and given its rows their paths. */
  isRestored?: boolean;
  /** The vault that the Cell has just come from, which only variables may have defined. */
  restoredFrom?: Address;
}

export function claimableVault(
  parts: Pick<OffsiteParts, 'writer' | 'workers' | 'clock'>,
  vault: Vault,
  { name, keyFingerprint }: Pick<DestinationView, 'name' | 'keyFingerprint'>,
): Claimable {
  const line = lineTag(parts.writer.lineage);
  const destination = locationOf(vault.address);
  return {
    describe: () => Promise.resolve({ kind: 'vault', name, destination, keyFingerprint }),
    use: (work) =>
      withSession(vault, parts, async (session) =>
        work(session.destination, await listLineage(session, line)),
      ),
  };
}

/** Makes this directory the one that writes the Cell's off-site copies. */
export class TakeOver {
  constructor(
    private readonly parts: Pick<
      OffsiteParts,
      'cell' | 'settings' | 'state' | 'snapshots' | 'writer' | 'workers' | 'clock'
    >,
    private readonly configured: () => Claimable[],
  ) {}

  /** Where the Cell would write, and under which keys. A restored Cell has them from its copy. */
  preview(): Promise<DestinationView[]> {
    return Promise.all(this.configured().map((target) => target.describe()));
  }

  /** A destination that is out of reach gets its claim before the first write to it. */
  async run({ rootAs, isRestored, restoredFrom }: TakeOverOrder = {}): Promise<TakeOverReport> {
    const { writer } = this.parts;
    const rootPaths = isRestored ? undefined : await this.repairPaths(rootAs);
    await writer.leaveBranch();
    const destinations = await this.preview();
    const targets = this.configured();
    if (
      restoredFrom &&
      !destinations.some(({ destination }) => destination === locationOf(restoredFrom))
    )
      targets.push(
        claimableVault(
          this.parts,
          { address: restoredFrom, holds: 'points' },
          { name: null, keyFingerprint: null },
        ),
      );

    const seen = await Promise.allSettled(
      targets.map((target) =>
        target.use(async (destination, copies) => {
          const highest = await writer.readClaims(destination);
          return copies.reduce(
            (most, copy) => Math.max(most, writerOf(copy)),
            highest?.number ?? 0,
          );
        }),
      ),
    );
    await writer.takeOver(seen.map((result) => (result.status === 'fulfilled' ? result.value : 0)));
    if (restoredFrom) await writer.allow(locationOf(restoredFrom));

    const warnings: string[] = [];
    for (const target of targets) {
      const { kind, destination } = await target.describe();
      const location = kind === 'vault' ? destination : undefined;
      // What a branch has inherited stays the original's.
      if (writer.refusal(location) === 'NOT_THE_WRITER') continue;
      try {
        // A folder without the Cell's copies may be an empty mount point.
        await target.use(
          async (store, copies) => copies.length > 0 && writer.confirm(store, location),
        );
      } catch (error) {
        warnings.push(
          `No claim was stored at ${destination}, so the former writer goes on there until this Cell first writes to it. ${describeError(error)}`,
        );
      }
    }
    return { writer: writer.number, destinations, rootPaths, warnings };
  }

  /** Whether this is a copy whose rows may still name the original's files, which Relay would delete. */
  get hasOriginalsPaths(): boolean {
    const { cell, state, writer } = this.parts;
    return writer.copiedFrom !== undefined && state.get(PATHS_REPAIRED, z.string()) !== cell.root;
  }

  /** A copy that is served gets its own paths, whether or not it ever takes over. */
  async separateFromOriginal(): Promise<void> {
    await this.repairPaths();
    await this.parts.state.set(PATHS_REPAIRED, this.parts.cell.root);
  }

  private repairPaths(rootAs?: string): Promise<RepairedPaths> {
    const { cell, snapshots, workers, writer } = this.parts;
    const { roots = [] } = snapshots.maker.provenance('backup');
    const formerRoots = [...roots, writer.copiedFrom ?? cell.root];
    const run = workers.tasks<typeof InspectTasks>('engine/snapshots/inspect/tasks.js');
    return snapshots.exclusively(() =>
      run('repairRootPaths', cell.database, { root: cell.root, formerRoots, rootAs }),
    );
  }
}
