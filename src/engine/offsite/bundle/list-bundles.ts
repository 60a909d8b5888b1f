import { text } from 'node:stream/consumers';
import { forEachLimited } from '../../concurrency.js';
import { parseJson } from '../../io/json-file.js';
import { type BundleIdentity, isSameCell, parseBundleName, sidecarName } from './bundle-name.js';
import type { Address, Destination } from '../destinations/destination.js';
import { withDestination } from '../destinations/with-destination.js';
import { type Receipt, receiptSchema } from './receipt.js';
import { recoveryError } from './recovery-errors.js';

const MAX_SIDECAR_BYTES = 64 * 1024;
const READS_IN_FLIGHT = 8;

export interface ListedBundle extends BundleIdentity {
  bundleFile: string;
  sizeBytes: number;
  /** It has the receipt that is written once the stored copy has passed its check. */
  verified: boolean;
  bundleSha256: string | null;
  keyFingerprint: string | null;
}

/** Newest first. Without `cellId`, those of every Cell. */
export function listBundles(address: Address, cellId?: string): Promise<ListedBundle[]> {
  return withDestination(address, async (destination) => {
    const objects = await destination.list();
    const sizes = new Map(objects.map(({ name, sizeBytes }) => [name, sizeBytes]));
    const bundles: ListedBundle[] = [];
    await forEachLimited(objects, READS_IN_FLIGHT, async ({ name, sizeBytes }) => {
      const identity = parseBundleName(name);
      if (!identity || !isSameCell(identity.cellId, cellId ?? identity.cellId)) return;
      const hasSidecar = (sizes.get(sidecarName(name)) ?? Infinity) <= MAX_SIDECAR_BYTES;
      const receipt = hasSidecar ? await readSidecar(destination, name) : undefined;
      bundles.push({
        bundleFile: name,
        ...identity,
        sizeBytes,
        verified: receipt?.status === 'ready',
        bundleSha256: receipt?.bundleSha256 ?? null,
        keyFingerprint: receipt?.keyFingerprint ?? null,
      });
    });
    return bundles.sort((a, b) => b.createdAt.localeCompare(a.createdAt));
  });
}

/** The newest verified bundle; or the newest of all, where they were copied without their receipts. */
export async function findLatest(address: Address, cellId?: string): Promise<string> {
  const bundles = await listBundles(address, cellId);
  const latest = bundles.find(({ verified }) => verified) ?? bundles[0];
  if (!latest) throw recoveryError('BUNDLE_NOT_FOUND', 'the destination has none of this Cell.');
  if (bundles.some((bundle) => !isSameCell(bundle.cellId, latest.cellId)))
    throw recoveryError('INPUT_INVALID', 'the destination has several Cells, so give --cell-id.');
  return latest.bundleFile;
}

export async function readSidecar(
  destination: Destination,
  bundleFile: string,
): Promise<Receipt | undefined> {
  const sidecar = await destination.read(sidecarName(bundleFile));
  return sidecar && receiptSchema.safeParse(parseJson(await text(sidecar.content))).data;
}
