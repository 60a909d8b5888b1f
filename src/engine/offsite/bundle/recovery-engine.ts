import { type CellLayout, SCRATCH_PREFIX } from '../../cell-layout.js';
import { ignoring } from '../../errors.js';
import { listDirectory } from '../../io/durable.js';
import { pathExists } from '../../io/path-exists.js';
import type { Progress } from '../../progress.js';
import type { TaskRunner, WorkerPool } from '../../workers/worker-pool.js';
import { bundleName, relayCellId } from './bundle-name.js';
import type * as BundleTasks from './bundle-tasks.js';
import type { BundleSource } from './check-bundle.js';
import { liesIn, liesInCell } from './containment.js';
import { DestinationLog } from './destination-log.js';
import type { Address } from '../destinations/destination.js';
import { fingerprintOf, readKeyFile } from './key-file.js';
import type { ListedBundle } from './list-bundles.js';
import type { PruneRequest } from './prune-bundles.js';
import { draftReceipt, failed, type Receipt, succeeded } from './receipt.js';
import { ReceiptStore } from './receipt-store.js';
import { recoveryBusy, recoveryError, toRecoveryError } from './recovery-errors.js';
import { recoveryFolder, recoveryLock } from './workspace.js';

export interface BundleRequest {
  address: Address;
  /** The latest, if left out. */
  bundleFile?: string;
  keyFile: string;
  /** The Cell that the bundle must belong to; any, if left out. */
  cellId?: string;
}

export type SnapshotUse = (id: string, folder: string) => Promise<Receipt>;

export interface CreateRequest {
  address: Address;
  keyFile: string;
  cellId: string;
  relayCompatible: boolean;
  allowEmptyDestination: boolean;
  /** Takes a snapshot, and keeps it from being deleted while `use` runs. */
  withSnapshot: (use: SnapshotUse) => Promise<Receipt>;
}

/**
 * Recovery for one Cell, for the server and the command line alike: it takes the lock, hands the
 * work to a thread and keeps the receipt. No error that leaves it names a path.
 */
export class RecoveryEngine {
  private readonly run: TaskRunner<typeof BundleTasks>;

  constructor(
    private readonly cell: CellLayout,
    workers: WorkerPool,
  ) {
    this.run = workers.tasks('engine/offsite/bundle/bundle-tasks.js');
  }

  create(request: CreateRequest, progress: Progress): Promise<Receipt> {
    const { cell } = this;
    const { address, relayCompatible } = request;
    const cellId = relayCompatible ? relayCellId(request.cellId) : request.cellId;
    const draft = draftReceipt('create', cellId);
    return this.recorded(address, draft, async () => {
      if (address.kind === 'folder' && (await liesInCell(address.path, cell)))
        throw recoveryError('DESTINATION_INSIDE_CELL');
      const key = await this.readKey(request, draft);
      await this.run('prepareDestination', cell, address, request.allowEmptyDestination);
      return request.withSnapshot((snapshotId, snapshotFolder) => {
        const identity = { cellId, snapshotId, createdAt: draft.startedAt };
        Object.assign(draft, { snapshotId, bundleFile: bundleName(identity) });
        const order = { cell, address, key, identity, snapshotFolder, relayCompatible, draft };
        return this.run('createBundle', order, progress.handle);
      });
    });
  }

  check(
    operation: 'verify' | 'drill',
    request: BundleRequest,
    progress: Progress,
  ): Promise<Receipt> {
    const draft = draftReceipt(operation, request.cellId);
    return this.recorded(request.address, draft, async () => {
      const source = await this.sourceOf(request, draft);
      return succeeded(
        draft,
        await this.run(`${operation}Bundle`, this.cell, source, progress.handle),
      );
    });
  }

  /** The receipt goes to the new Cell. That of a failure goes to this one, if it is a Cell apart. */
  async restore(target: CellLayout, request: BundleRequest, progress: Progress): Promise<Receipt> {
    const draft = draftReceipt('restore', request.cellId);
    try {
      const source = await this.sourceOf(request, draft);
      const receipt = succeeded(
        draft,
        await this.run('restoreBundle', target, source, progress.handle),
      );
      // The Cell is whole by now, so a receipt that finds no room must not call the restore a failure.
      await new ReceiptStore(target).add(receipt).catch(ignoring('ENOSPC', 'EDQUOT'));
      return receipt;
    } catch (error) {
      if (pathExists(this.cell.database) && !(await liesIn(this.cell.root, target.root)))
        await this.recordFailure(draft, error);
      throw toRecoveryError(error);
    }
  }

  list(address: Address, cellId?: string): Promise<ListedBundle[]> {
    return this.run('listBundles', address, cellId).catch(rethrow);
  }

  prune(request: PruneRequest): Promise<string[]> {
    return this.exclusively(request.address, () => this.run('pruneBundles', request));
  }

  /** Clears up after an operation that died. One that is running has done so already. */
  async clearUp(address?: Address): Promise<void> {
    // Looked at first, so that an ordinary start needs no thread.
    const names = await listDirectory(recoveryFolder(this.cell));
    const candidates = await new DestinationLog(this.cell).candidates(address);
    if (candidates.length === 0 && !names.some((name) => name.startsWith(SCRATCH_PREFIX))) return;
    await this.exclusively(address, () => Promise.resolve()).catch(ignoring('RECOVERY_BUSY'));
  }

  private async exclusively<T>(address: Address | undefined, work: () => Promise<T>): Promise<T> {
    return recoveryLock(this.cell)
      .hold('exclusive', recoveryBusy, async () => {
        await this.run('clearLeftovers', this.cell, address);
        return work();
      })
      .catch(rethrow);
  }

  private recorded(address: Address, draft: Receipt, work: () => Promise<Receipt>) {
    return this.exclusively(address, async () => {
      const receipt = await work().catch(async (error: unknown) => {
        await this.recordFailure(draft, error);
        throw error;
      });
      await new ReceiptStore(this.cell).add(receipt);
      return receipt;
    });
  }

  private async recordFailure(draft: Receipt, error: unknown): Promise<void> {
    const { kind, code } = toRecoveryError(error);
    // Being told to wait, or to stop, says nothing about the bundles.
    if (code === 'RECOVERY_BUSY' || kind === 'unavailable') return;
    // On a full disk the first error is the one to report.
    await new ReceiptStore(this.cell).add(failed(draft, code)).catch(() => undefined);
  }

  private async sourceOf(request: BundleRequest, draft: Receipt): Promise<BundleSource> {
    const { address, cellId } = request;
    draft.bundleFile = request.bundleFile ?? (await this.run('findLatest', address, cellId));
    return {
      address,
      cellId,
      bundleFile: draft.bundleFile,
      key: await this.readKey(request, draft),
    };
  }

  private async readKey({ keyFile, address }: BundleRequest, draft: Receipt): Promise<Buffer> {
    const key = await readKeyFile(keyFile, this.cell, address);
    draft.keyFingerprint = fingerprintOf(key);
    return key;
  }
}

function rethrow(error: unknown): never {
  throw toRecoveryError(error);
}
