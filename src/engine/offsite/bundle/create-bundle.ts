import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { CellLayout } from '../../cell-layout.js';
import { ignoring } from '../../errors.js';
import { Progress, type ProgressHandle } from '../../progress.js';
import { openSnapshot } from '../../format/stored-snapshot.js';
import { type BundleIdentity, bundleName, parseBundleName, sidecarName } from './bundle-name.js';
import { found } from './check-bundle.js';
import { clearCandidate } from './clear-leftovers.js';
import { DestinationLog } from './destination-log.js';
import type { Address } from '../destinations/destination.js';
import { withDestination } from '../destinations/with-destination.js';
import { seal } from './envelope.js';
import { openBundle } from './open-bundle.js';
import { SECRET_ROOT_FILE } from './payload-format.js';
import { planPayload } from './payload-plan.js';
import { assertRoomToCreate } from './plaintext-room.js';
import { type Findings, type Receipt, succeeded } from './receipt.js';
import { recoveryError } from './recovery-errors.js';
import { withPlaintextFolder } from './workspace.js';
import { PayloadWriter } from './write-payload.js';

export interface BundleOrder {
  cell: CellLayout;
  address: Address;
  key: Uint8Array;
  identity: BundleIdentity;
  snapshotFolder: string;
  relayCompatible: boolean;
  draft: Receipt;
}

/** An empty folder where bundles were is most likely a mount point, and so on this very machine. */
export function prepareDestination(cell: CellLayout, address: Address, allowEmpty: boolean) {
  return withDestination(address, async (destination) => {
    const isEmpty = !(await destination.list()).some(({ name }) => parseBundleName(name));
    if (isEmpty && !allowEmpty && (await new DestinationLog(cell).hasUsed(address)))
      throw recoveryError('DESTINATION_EMPTY');
    await destination.prepare();
  });
}

/** Stores a snapshot as a bundle, reads it back, and only then stores the receipt beside it. */
export async function createBundle(order: BundleOrder, handle: ProgressHandle): Promise<Receipt> {
  const { cell, address, key, identity, relayCompatible } = order;
  const progress = new Progress(handle);
  const plan = await planPayload(await openSnapshot(order.snapshotFolder), relayCompatible);
  await assertRoomToCreate(cell, address, plan);
  const secretRoot = await readFile(join(cell.root, SECRET_ROOT_FILE)).catch(ignoring('ENOENT'));
  const payload = new PayloadWriter(plan, identity, progress).write(secretRoot);
  const candidate = { name: bundleName(identity), address };
  const log = new DestinationLog(cell);

  await log.begin(candidate);
  try {
    const receipt = await withDestination(address, async (destination) => {
      const findings: Findings = {
        restoredFileCount: plan.fileCount,
        ...(relayCompatible && { leftOut: plan.leftOut }),
      };
      progress.begin(address.kind === 's3' ? 'uploading' : 'encrypting', plan.sizeBytes);
      await destination.store(candidate.name, seal(identity, key, payload), (stored) =>
        withPlaintextFolder(cell, async (folder) => {
          Object.assign(findings, await openBundle(found(stored), { key, folder, progress }));
        }),
      );
      const ready = succeeded(order.draft, findings);
      const sidecar = Buffer.from(`${JSON.stringify(ready, null, 2)}\n`);
      await destination.store(sidecarName(candidate.name), [sidecar]);
      return ready;
    });
    await log.end(candidate, 'stored');
    return receipt;
  } catch (error) {
    await clearCandidate(log, candidate);
    throw error;
  }
}
