import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Address } from '../../base/address.js';
import { isCell } from '../../base/cell-layout.js';
import { recoveryLock } from '../../base/cell-locks.js';
import { describeError, toCodedError } from '../../base/errors.js';
import { sha256Hex } from '../../base/io/blocks.js';
import {
  type BundleDamage,
  bundleDamageSchema,
  damageAfterPass,
  showsDamage,
  withDamage,
} from '../../policy/bundle-damage.js';
import {
  type Acknowledged,
  type FoundBundle,
  foundBundleSchema,
  orderBundles,
  type OrderedBundle,
} from '../../policy/bundle-order.js';
import { isOvertaken, nextSequence } from '../../policy/writer.js';
import {
  Destination,
  type DestinationOptions,
  withDestination,
} from '../destinations/destination.js';
import { survivesDiskLoss } from '../destinations/same-disk.js';
import type { OffsiteParts } from '../target.js';
import { clearCandidates, clearScratch, DestinationLog, stateKeyOf } from './destination-log.js';
import { recoveryBusy, recoveryError, rethrow, toRecoveryError } from './errors.js';
import { isSameCell, parseBundleName, relayCellId } from './name.js';
import { failed, type Receipt, ReceiptStore } from './receipts.js';
import { describeBundles } from './sidecar.js';

/** In the state: the damage that checks have found. */
export const BUNDLE_DAMAGE = 'bundles.damage';

/** These lists have commas. They are settings, so that a recovered Cell does not ask again. */
const ACKNOWLEDGED = {
  keys: { key: 'recovery.acknowledged.keys', fallback: '' },
  lineages: { key: 'recovery.acknowledged.lineages', fallback: '' },
};

const listingSchema = z.object({
  /** While this hash of the names, sizes and times stays the same, no receipt needs to be read again. */
  signature: z.string(),
  found: z.array(foundBundleSchema),
  /** The names of the bundles without a provenance that the Cell's receipts claim. */
  made: z.array(z.string()),
  missing: z.string().optional(),
  keepsVersions: z.boolean().optional(),
  survivesDiskLoss: z.boolean().optional(),
});
export type BundleListing = z.infer<typeof listingSchema>;

const NOTHING: BundleListing = { signature: '', found: [], made: [] };

const newestSchema = z.object({ bundleFile: z.string(), sequence: z.number() });

interface ListingOptions extends DestinationOptions {
  /** A destination that has lost its bundles is no error. */
  allowEmpty?: boolean;
  onlyIfChanged?: boolean;
}

/** A command may name any destination, and that one's absence says nothing of the server's. */
export const probeJobOf = (address: Address) =>
  `bundle-probe:${sha256Hex(stateKeyOf(address)).slice(0, 8)}`;

/**
 * All that a Cell keeps about its bundles: the receipts, the last listing of each destination, and the
 * damage that checks have found. The receipts and the damage change only under the recovery lock.
 */
export class BundleRecords {
  readonly receipts: ReceiptStore;

  constructor(
    private readonly parts: Pick<
      OffsiteParts,
      'cell' | 'cellId' | 'settings' | 'state' | 'outcomes' | 'writer' | 'clock' | 'log'
    >,
  ) {
    this.receipts = new ReceiptStore(parts.cell);
  }

  /** Runs `work` as the only bundle operation of any process. No error that leaves it names a path. */
  exclusively<T>(address: Address | undefined, work: () => Promise<T>): Promise<T> {
    const { cell, writer } = this.parts;
    return recoveryLock(cell)
      .hold('exclusive', recoveryBusy, async () => {
        await clearScratch(cell);
        // A copy's log names the bundle that the original may be storing just now.
        if (!writer.refusal()) await clearCandidates(cell, address);
        return work();
      })
      .catch(rethrow);
  }

  /** Works like `exclusively`, and keeps the receipt: that of `work`, or `draft` if it fails. */
  withReceipt(address: Address, draft: Receipt, work: () => Promise<Receipt>): Promise<Receipt> {
    return this.exclusively(address, async () => {
      const receipt = await work().catch(async (error: unknown) => {
        const failure = failureOf(draft, error);
        // On a full disk the first error is the one to report.
        if (failure) await this.addReceipt(failure, address).catch(() => undefined);
        throw error;
      });
      await this.addReceipt(receipt, address);
      return receipt;
    });
  }

  /** Gives `work` the destination and a fresh listing of it. Whether it could be listed is the probe's outcome. */
  withListing<T>(
    address: Address,
    options: ListingOptions,
    work: (listing: BundleListing, destination: Destination) => Promise<T>,
  ): Promise<T> {
    let isListed = false;
    const listAndWork = async (destination: Destination) => {
      const listing = await this.list(destination, address, options);
      isListed = true;
      await this.remember(address, listing);
      return work(listing, destination);
    };
    return this.parts.outcomes.record(
      probeJobOf(address),
      () =>
        withDestination(address, listAndWork, { ...options, clock: this.parts.clock }).catch(
          (error: unknown) => {
            throw isListed ? error : toRecoveryError(error);
          },
        ),
      () => !isListed && !options.signal?.aborted,
    );
  }

  lastListing(address: Address): BundleListing {
    return this.parts.state.get(this.keyOf('survey', address), listingSchema) ?? NOTHING;
  }

  /**
   * Returns the bundles of one Cell id, newest first.
   * @param asNewcomer Sees them as a machine with no Cell does.
   */
  ordered(
    address: Address,
    listing = this.lastListing(address),
    { cellId = this.parts.cellId, asNewcomer = !isCell(this.parts.cell) } = {},
  ): OrderedBundle[] {
    const owner = {
      lineage: this.parts.settings.lineage(),
      made: ({ bundleFile }: FoundBundle) => listing.made.includes(bundleFile),
    };
    const found = listing.found.filter((bundle) => isSameCell(bundle.cellId, cellId));
    const damaged = this.damageAt(address).map(({ bundleFile }) => bundleFile);
    return orderBundles(found, asNewcomer ? undefined : owner, damaged, this.parts.clock.now());
  }

  /** Whether this Cell has had a bundle there. */
  async hasUsed(address: Address): Promise<boolean> {
    if (await new DestinationLog(this.parts.cell).hasUsed(address)) return true;
    return this.ordered(address, undefined, { asNewcomer: false }).some(({ own }) => own);
  }

  /** The number is noted before its bundle is stored, so that a killed run leaves none that seems another server's. */
  async takeSequence(address: Address, listed: OrderedBundle[]): Promise<number> {
    const highest = Math.max(
      listed[0]?.sequence ?? 0,
      this.newestStored(address)?.sequence ?? 0,
      0,
    );
    const sequence = nextSequence(this.parts.writer.number, highest);
    await this.save(this.keyOf('taken', address), sequence);
    return sequence;
  }

  isOvertaken(address: Address, listed: OrderedBundle[]): boolean {
    const newest = listed.find(({ own, provenance }) => own && provenance);
    const taken = this.parts.state.get(this.keyOf('taken', address), z.number());
    return isOvertaken(
      newest,
      taken ?? this.newestStored(address)?.sequence,
      this.parts.writer.number,
    );
  }

  async noteStored(address: Address, bundle: FoundBundle, sequence: number): Promise<void> {
    const { found, made, keepsVersions } = this.lastListing(address);
    const others = found.filter(({ bundleFile }) => bundleFile !== bundle.bundleFile);
    await this.remember(address, {
      signature: '',
      found: [...others, bundle],
      made,
      keepsVersions,
      survivesDiskLoss: await survivesDiskLoss(address, this.parts.cell.root),
    });
    await this.save(this.keyOf('newest', address), { bundleFile: bundle.bundleFile, sequence });
  }

  async noteRemoved(address: Address, removed: string[]): Promise<void> {
    const isLeft = ({ bundleFile }: { bundleFile: string }) => !removed.includes(bundleFile);
    const last = this.lastListing(address);
    await this.remember(address, { ...last, found: last.found.filter(isLeft) });
    await this.setDamage(this.damage().filter(isLeft));
  }

  /** It covers every destination, newest first. */
  damage(): BundleDamage[] {
    return this.parts.state.get(BUNDLE_DAMAGE, z.array(bundleDamageSchema)) ?? [];
  }

  damageAt(address: Address): BundleDamage[] {
    return this.damage().filter(
      ({ place }) => place === undefined || place === stateKeyOf(address),
    );
  }

  noteDamage(address: Address, found: Omit<BundleDamage, 'place' | 'superseded'>): Promise<void> {
    return this.setDamage(withDamage(this.damage(), { ...found, place: stateKeyOf(address) }));
  }

  /** Returns the fingerprint of the bundle's key if the check used another. The cipher cannot tell that from damage. */
  otherKeyOf(address: Address, { bundleFile, keyFingerprint }: Receipt): string | undefined {
    const listed = this.lastListing(address).found.find((one) => one.bundleFile === bundleFile);
    const madeWith = listed?.keyFingerprint ?? undefined;
    return keyFingerprint && madeWith !== keyFingerprint ? madeWith : undefined;
  }

  /** Whether the receipt of a failed check shows that a stored bundle is bad. */
  isOfDamage(address: Address, receipt: Receipt): boolean {
    const isOfStored =
      receipt.operation !== 'create' && parseBundleName(receipt.bundleFile) !== undefined;
    return isOfStored && showsDamage(receipt.reasonCode) && !this.otherKeyOf(address, receipt);
  }

  acknowledged(): Acknowledged {
    const { keys, lineages } = this.parts.settings.read(ACKNOWLEDGED);
    return { keys: keys.split(',').filter(Boolean), lineages: lineages.split(',').filter(Boolean) };
  }

  acknowledge(what: keyof Acknowledged, names: string[]): Promise<void> {
    return this.parts.settings.write(ACKNOWLEDGED, { [what]: [...new Set(names)].join() });
  }

  private async addReceipt(receipt: Receipt, address: Address): Promise<void> {
    const { operation, bundleFile, reasonCode, completedAt: at } = receipt;
    if (receipt.status !== 'failed') {
      const order = this.ordered(address).map((bundle) => bundle.bundleFile);
      await this.setDamage(
        damageAfterPass(
          this.damage(),
          { operation, bundleFile, place: stateKeyOf(address) },
          order,
        ),
      );
    } else if (this.isOfDamage(address, receipt)) {
      await this.noteDamage(address, { operation, bundleFile, reasonCode, at });
    }
    await this.receipts.add(receipt);
  }

  private async setDamage(damage: BundleDamage[]): Promise<void> {
    if (!isDeepStrictEqual(damage, this.damage()))
      await this.parts.state.set(BUNDLE_DAMAGE, damage);
  }

  private async list(
    destination: Destination,
    address: Address,
    options: ListingOptions,
  ): Promise<BundleListing> {
    // These are read first, so that a bundle which is finished meanwhile does not pass for a lost one.
    const [newest, hasUsed] = [this.newestStored(address), await this.hasUsed(address)];
    const objects = await destination.list();
    // An empty folder where bundles were is most likely a mount point, and so on this very machine.
    if (hasUsed && !options.allowEmpty && !objects.some(({ name }) => parseBundleName(name)))
      throw recoveryError('DESTINATION_EMPTY');

    const [signature, last] = [sha256Hex(JSON.stringify(objects)), this.lastListing(address)];
    if (options.onlyIfChanged && signature === last.signature) return last;

    const found = await describeBundles(destination, objects);
    const unmarked = found.filter(({ provenance }) => !provenance);
    const made = unmarked.filter(await this.receipts.evidence(unmarked));
    const lineage = this.parts.settings.lineage();
    const isThere = found.some(
      ({ provenance }) =>
        provenance?.lineage === lineage && provenance.sequence >= (newest?.sequence ?? 0),
    );
    return {
      signature,
      found: found.sort((a, b) => (a.bundleFile < b.bundleFile ? -1 : 1)),
      made: made.map(({ bundleFile }) => bundleFile).sort(),
      missing: isThere ? undefined : newest?.bundleFile,
      keepsVersions: await destination.keepsVersions(),
      survivesDiskLoss: await survivesDiskLoss(address, this.parts.cell.root),
    };
  }

  private newestStored(address: Address) {
    return this.parts.state.get(this.keyOf('newest', address), newestSchema);
  }

  private async remember(address: Address, listing: BundleListing): Promise<void> {
    const stored: unknown = JSON.parse(JSON.stringify(listing));
    if (!isDeepStrictEqual(stored, this.lastListing(address)))
      await this.save(this.keyOf('survey', address), listing);
  }

  /** A full disk must not stop the pruning that would end it. */
  private async save(key: string, value: unknown): Promise<void> {
    await this.parts.state.set(key, value).catch((error: unknown) => {
      this.parts.log.warn(`What the destination holds was not noted: ${describeError(error)}`);
    });
  }

  private keyOf(what: 'survey' | 'newest' | 'taken', address: Address): string {
    return `bundles.${what}.${relayCellId(this.parts.cellId)}.${stateKeyOf(address)}`;
  }
}

/** An operation that was told to wait or to stop has learnt nothing about the bundles, and gets no receipt. */
export function failureOf(draft: Receipt, error: unknown): Receipt | undefined {
  return toCodedError(error).isTransient ? undefined : failed(draft, toRecoveryError(error).code);
}
