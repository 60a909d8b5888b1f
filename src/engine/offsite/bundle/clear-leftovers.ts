import type { CellLayout } from '../../cell-layout.js';
import { sweepScratch } from '../../io/durable.js';
import { sidecarName } from './bundle-name.js';
import { type Candidate, DestinationLog } from './destination-log.js';
import type { Address } from '../destinations/destination.js';
import { withDestination } from '../destinations/with-destination.js';
import { readSidecar } from './list-bundles.js';
import { receiptsFolder, recoveryFolder } from './workspace.js';

/** Removes the plaintext and the candidates of operations that died. The caller holds the lock. */
export async function clearLeftovers(cell: CellLayout, current?: Address): Promise<void> {
  await sweepScratch(recoveryFolder(cell));
  await sweepScratch(receiptsFolder(cell));
  const log = new DestinationLog(cell);
  for (const candidate of await log.candidates(current)) await clearCandidate(log, candidate);
}

/** A candidate that got as far as its receipt is a finished bundle, and stays. */
export async function clearCandidate(log: DestinationLog, candidate: Candidate): Promise<void> {
  try {
    await withDestination(candidate.address, async (destination) => {
      if (await readSidecar(destination, candidate.name)) return log.end(candidate, 'stored');
      await destination.discard(candidate.name);
      await destination.discard(sidecarName(candidate.name));
      // A destination with nothing in it may just not be mounted yet.
      if ((await destination.list()).length > 0) await log.end(candidate, 'removed');
    });
  } catch {
    // The destination is out of reach. The candidate stays in the log, for the next operation.
  }
}
