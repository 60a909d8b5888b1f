import { open } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import type { CellLayout } from '../../../base/cell-layout.js';
import type { Clock } from '../../../base/clock.js';
import { hasCode } from '../../../base/errors.js';
import { Progress } from '../../../base/progress.js';
import type { Hold } from '../../../policy/copies.js';
import { writerOf } from '../../../policy/writer.js';
import { artifactDamaged } from '../../../snapshots/format/stored-snapshot.js';
import { type Chain, CHAIN_GONE, listChains, usingChain } from '../../../timeline/chains.js';
import { vaultError } from '../errors.js';
import { VaultHandle } from '../handle.js';
import type { VaultKey } from '../key.js';
import { assertUsable } from '../operations.js';
import { lineTag, type ListedPoint, listPoints, readPoints } from '../points.js';
import { LOCAL_DAMAGE, pushSnapshot } from '../push.js';
import { type Session, withSession } from '../session.js';
import { gapsIn, listSlices, MAX_SLICE_BYTES, sendSlice } from './slices.js';

export interface SenderOrder {
  cell: CellLayout;
  key: VaultKey;
  lineage: string;
  writer: number;
  /** The names of the objects and slices that a check found damaged. */
  badCopies: string[];
  /** The holds that a new chain carries. */
  holds(): Promise<Hold[]>;
}

/** Sends a Cell's chains to one vault. A new sender learns from the listing what the vault has. */
export class MomentSender {
  /** It is keyed by the chain's name. A chain with no base is not sent. */
  private readonly sent = new Map<string, { base?: ListedPoint; bytes: number }>();

  constructor(private readonly order: SenderOrder) {}

  hasWork(chains: Chain[]): boolean {
    return chains.some(
      ({ name, durableBytes }) => durableBytes > (this.sent.get(name)?.bytes ?? 0),
    );
  }

  /**
   * Resolves with whether a chain was begun in the vault.
   * @param chains Oldest first.
   * @param confirms Makes sure that the vault still has each chain's base.
   */
  async send(session: Session, chains: Chain[], confirms: boolean): Promise<boolean> {
    const hasNew = chains.some((chain) => !this.sent.has(chain.name));
    const bases = hasNew ? await this.basesOf(session, chains) : [];
    // The vault takes up the timeline where it left it, or else at the present. It never fills in the past.
    const lastKnown = bases.findLastIndex(Boolean);
    const firstToBegin = lastKnown < 0 ? chains.length - 1 : lastKnown + 1;
    let hasBegun = false;
    for (const [index, chain] of chains.entries()) {
      const known = this.sent.get(chain.name);
      let base = known ? known.base : bases[index];
      if (!base && (known ?? index < firstToBegin)) this.sent.set(chain.name, { bytes: Infinity });
      if (!this.hasWork([chain])) continue;
      try {
        await usingChain(this.order.cell, chain, async () => {
          hasBegun ||= !base;
          base ??= await this.begin(session, chain);
          if (confirms) await assertStored(session, base);
          await this.sendMoments(session, chain, base, known?.bytes);
          this.sent.set(chain.name, { base, bytes: chain.durableBytes });
        });
      } catch (error) {
        // An older chain that has expired, or is damaged, must not hold up the present one.
        if (chain === chains.at(-1) || !hasCode(error, CHAIN_GONE, ...LOCAL_DAMAGE)) throw error;
        this.sent.set(chain.name, { bytes: Infinity });
      }
    }
    return hasBegun;
  }

  /** Finds each chain's base in the vault, if that is readable and made with the present key. */
  private async basesOf(session: Session, chains: Chain[]): Promise<(ListedPoint | undefined)[]> {
    const { lineage, key, writer } = this.order;
    // A copy of the Cell has the start of the former writer's chain, and continues it differently.
    const isOf = (chain: Chain, base: ListedPoint) =>
      base.line === lineTag(lineage) &&
      writerOf(base) === writer &&
      base.createdAt === chain.spans[0]?.from;
    const listed = (await listPoints(session, 'chains/')).filter((base) =>
      chains.some((chain) => isOf(chain, base)),
    );
    const usable = (await readPoints(session, listed)).filter(
      ({ summary }) => summary?.key === key.fingerprint,
    );
    return chains.map((chain) => usable.find((base) => isOf(chain, base)));
  }

  private async begin(session: Session, { baseFolder, spans }: Chain): Promise<ListedPoint> {
    const order = { ...this.order, folder: baseFolder, cellRoot: this.order.cell.root };
    const holds = await this.order.holds();
    return (await pushSnapshot(session, { ...order, holds, chainFrom: spans[0]?.from ?? 0 })).point;
  }

  private async sendMoments(session: Session, chain: Chain, base: ListedPoint, sentBytes?: number) {
    const { key, badCopies } = this.order;
    const present = async () =>
      (await listSlices(session, base.id)).filter(({ name }) => !badCopies.includes(name));
    const gaps =
      sentBytes === undefined
        ? gapsIn(await present(), chain.durableBytes)
        : [{ start: sentBytes, end: chain.durableBytes }];
    const file = await open(chain.segmentFile);
    try {
      // The slices go one after another, so that a host that is lost midway leaves no gap.
      for (const { start, end } of gaps.flatMap(cut)) {
        const { buffer, bytesRead } = await file.read(Buffer.alloc(end - start), {
          position: start,
        });
        if (bytesRead < buffer.length) throw artifactDamaged('The timeline’s file of moments');
        await sendSlice(
          session,
          key,
          { chain: base.id, start, end, until: chain.lastMomentAt },
          buffer,
        );
      }
    } finally {
      await file.close();
    }
  }
}

async function assertStored(session: Session, base: ListedPoint): Promise<void> {
  if (await session.destination.stat(base.name)) return;
  await listPoints(session);
  throw vaultError('POINT_MISSING', 'the base of the timeline’s chain will be sent again.');
}

function cut({ start, end }: { start: number; end: number }) {
  return Array.from({ length: Math.ceil((end - start) / MAX_SLICE_BYTES) }, (_, index) => ({
    start: start + index * MAX_SLICE_BYTES,
    end: Math.min(start + (index + 1) * MAX_SLICE_BYTES, end),
  }));
}

/**
 * A store charges for each request, so between two looks at its claims and the chain's base a batch
 * is one upload. A folder is looked at for each batch, since it may have been unmounted.
 */
const CONFIRM_EVERY_MS = 60_000;

/** Keeps one vault up with the timeline. It runs every few seconds, so it is not listed among the operations. */
export class TimelineFeed {
  private readonly progress = new Progress();
  private sending?: { sender: MomentSender; madeFor: unknown; confirmedAt: number };
  /** When the oldest moment was recorded that no run has taken up. */
  private waitingSince?: number;
  /** When the oldest moment was recorded that the present run is sending. */
  private underWaySince?: number;
  /** It is undefined until the first run, which sends what an earlier process left. */
  private ranAt?: number;

  constructor(private readonly clock: Clock) {}

  noteMoment(): void {
    this.waitingSince ??= this.clock.now();
  }

  hasWork(intervalMs: number): boolean {
    if (this.ranAt === undefined) return true;
    return this.waitingSince !== undefined && this.clock.elapsed() >= this.ranAt + intervalMs;
  }

  /** When the oldest moment was recorded that the vault lacks. It is undefined if the vault has all. */
  unsentSince({ record }: VaultHandle): number | undefined {
    return record.get('unsentSince') ?? this.underWaySince ?? this.waitingSince;
  }

  /** Makes no request while the vault has every moment. Resolves with whether a chain was begun there. */
  async send(handle: VaultHandle): Promise<boolean> {
    const since = this.unsentSince(handle) ?? this.clock.now();
    [this.ranAt, this.underWaySince, this.waitingSince] = [this.clock.elapsed(), since, undefined];
    try {
      const hasBegun = await this.sendChains(handle);
      await handle.record.set('unsentSince', undefined);
      return hasBegun;
    } catch (error) {
      // The record keeps the lag across a restart.
      await handle.record.set('unsentSince', since);
      throw error;
    } finally {
      this.underWaySince = undefined;
    }
  }

  stop(): void {
    this.progress.cancel();
  }

  private async sendChains(handle: VaultHandle): Promise<boolean> {
    const { parts, vault, record, lineage } = handle;
    parts.writer.assertMayWrite(vault.location);
    const chains = await listChains(parts.cell);
    const order: SenderOrder = {
      cell: parts.cell,
      holds: async () => (await parts.snapshots.losses.forOffsite()).holds,
      key: vault.key,
      lineage,
      writer: parts.writer.number,
      badCopies: record.get('damage')?.badCopies ?? [],
    };
    // A new sender lists the vault, and so fills whatever a check has found lacking.
    const madeFor = [
      vault.location,
      vault.key.fingerprint,
      order.writer,
      record.get('checked')?.at,
    ];
    const known = isDeepStrictEqual(this.sending?.madeFor, madeFor) ? this.sending : undefined;
    const sending = known ?? { sender: new MomentSender(order), madeFor, confirmedAt: -Infinity };
    if (!sending.sender.hasWork(chains)) return false;

    // After a failure, only a listing can tell what the vault has.
    this.sending = undefined;
    const hasBegun = await withSession(
      vault,
      { ...parts, progress: this.progress },
      async (opened) => {
        if (!known) await assertUsable(handle, opened);
        const confirms =
          vault.address.kind === 'folder' ||
          this.clock.elapsed() - sending.confirmedAt >= CONFIRM_EVERY_MS;
        if (confirms) {
          await handle.confirmWriter(opened);
          sending.confirmedAt = this.clock.elapsed();
        }
        const session = { ...opened, holds: opened.holds ?? 'marker' };
        const began = await sending.sender.send(session, chains, confirms);
        if (began) await handle.noteInUse();
        if (began || !known) await handle.noteListing(session);
        return began;
      },
    );
    this.sending = sending;
    return hasBegun;
  }
}
