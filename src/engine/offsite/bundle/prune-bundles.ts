import { sha256Of } from '../../io/hashing.js';
import { sidecarName } from './bundle-name.js';
import type { Address, Destination } from '../destinations/destination.js';
import { withDestination } from '../destinations/with-destination.js';
import { listBundles, type ListedBundle } from './list-bundles.js';

const DAY_MS = 24 * 3600_000;

export interface PruneRequest {
  address: Address;
  cellId: string;
  /** 0 turns a limit off. */
  maxCount: number;
  maxAgeDays: number;
  /** A bundle that has just been read back, and need not be read again. It is never removed. */
  justVerified?: string;
}

/** Removes only bundles older than one that is verified and still whole. Returns their names. */
export async function pruneBundles(request: PruneRequest): Promise<string[]> {
  const listed = await listBundles(request.address, request.cellId);
  const now = Date.now();
  // After the clock was set back, those dated ahead would pass for newer than all that follow them.
  const bundles = listed.filter(({ createdAt }) => Date.parse(createdAt) <= now);
  return withDestination(request.address, async (destination) => {
    for (const [position, keeper] of bundles.entries()) {
      if (!keeper.verified) continue;
      const doomed = pastLimits(bundles.slice(position + 1), request, now);
      if (doomed.length === 0) break;
      if (keeper.bundleFile !== request.justVerified && !(await isWhole(destination, keeper)))
        continue;
      for (const name of doomed) {
        // The receipt goes first: a bundle that a crash leaves behind is found again.
        await destination.remove(sidecarName(name));
        await destination.remove(name);
      }
      return doomed;
    }
    return [];
  });
}

/** @param older Newest first. The keeper is the first copy, and only verified bundles are further ones. */
function pastLimits(older: ListedBundle[], limits: PruneRequest, now: number): string[] {
  const { maxCount, maxAgeDays, justVerified } = limits;
  const doomed = [];
  let copies = 1;
  for (const { bundleFile, createdAt, verified } of older) {
    const tooMany = maxCount > 0 && copies >= maxCount;
    const tooOld = maxAgeDays > 0 && now - Date.parse(createdAt) > maxAgeDays * DAY_MS;
    if ((tooMany || tooOld) && bundleFile !== justVerified) doomed.push(bundleFile);
    if (verified) copies++;
  }
  return doomed;
}

async function isWhole(destination: Destination, bundle: ListedBundle): Promise<boolean> {
  const stored = await destination.read(bundle.bundleFile);
  return stored !== undefined && (await sha256Of(stored.content)) === bundle.bundleSha256;
}
