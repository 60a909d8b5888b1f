import { isDeepStrictEqual } from 'node:util';
import { withSession } from '../offsite/vault/session.js';
import { MomentSender, type SenderOrder } from '../offsite/vault/timeline/moment-sender.js';
import { Progress } from '../progress.js';
import { listChains } from '../timeline/chains.js';
import type { VaultHandle } from './vault-handle.js';
import { assertUsable } from './vault-push.js';

/** Sends the timeline to the vaults. It runs every few seconds, so it is not listed among the operations. */
export class VaultMoments {
  private readonly senders = new Map<string, { sender: MomentSender; madeFor: unknown }>();
  private readonly progress = new Progress();

  /** Makes no request while the vault has every moment. Resolves with whether a chain was begun there. */
  async send(handle: VaultHandle): Promise<boolean> {
    const { core, vault, record, lineage } = handle;
    const chains = await listChains(core.cell);
    const order: SenderOrder = {
      cell: core.cell,
      key: vault.key,
      lineage,
      badCopies: record.get('damage')?.badCopies ?? [],
    };
    // A new sender lists the vault, and so fills whatever a check has found lacking.
    const madeFor = [vault.place, vault.key.fingerprint, record.get('checked')?.at];
    const known = this.senders.get(vault.name);
    const isKnown = known && isDeepStrictEqual(known.madeFor, madeFor);
    const sender = isKnown ? known.sender : new MomentSender(order);
    if (!sender.hasWork(chains)) return false;

    this.senders.delete(vault.name);
    const hasBegun = await handle.recording('timelineFailure', () =>
      withSession(vault, { workers: core.workers, progress: this.progress }, async (session) => {
        if (!isKnown) await assertUsable(handle, session);
        const began = await sender.send({ ...session, holds: session.holds ?? 'marker' }, chains);
        if (began) await handle.noteInUse();
        return began;
      }),
    );
    this.senders.set(vault.name, { sender, madeFor });
    return hasBegun;
  }

  stop(): void {
    this.progress.cancel();
  }
}
