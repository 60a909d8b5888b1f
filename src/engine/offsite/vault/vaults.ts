import type { Address } from '../../base/address.js';
import { TASKS, vaultJobName } from '../../policy/offsite-verdict.js';
import type { Texts } from '../../policy/setting-types.js';
import { settingsOf, VAULT_SETTINGS, type VaultSettings } from '../../policy/settings.js';
import type { OffsiteParts } from '../target.js';
import { vaultError } from './errors.js';
import { type FetchOrder, fetchPoint, type FetchReport } from './fetch.js';
import { type VaultHandle, VaultRecord } from './handle.js';
import { readIdentityFile } from './identity-file.js';
import { type CheckReport, list, type Listing } from './inspection.js';
import { assertUsable, check, push, type PushReport } from './operations.js';
import { PointCache } from './point-cache.js';
import { lineTag, listLineage } from './points.js';
import type { Pruned } from './prune.js';
import { type Definition, Registry, type VaultVariables } from './registry.js';
import { type Session, vaultTasks, withSession } from './session.js';
import { type PruneOptions, VaultTarget, type VaultView } from './target.js';

export interface CheckOptions {
  /** How much of the data is read, from 0 to 1. */
  share?: number;
  /** With it the check is a drill, which reads everything. */
  identityFile?: string;
}

/** The Cell's vaults, for the routes and the commands. Where `name` may be left out, it means the only one. */
export class Vaults {
  private readonly registry: Registry;
  private readonly known = new Map<string, VaultTarget>();

  constructor(
    private readonly parts: OffsiteParts,
    variables: VaultVariables,
  ) {
    this.registry = new Registry(parts.settings, variables);
  }

  names(): string[] {
    return this.registry.names();
  }

  targets(): VaultTarget[] {
    return this.names().map((name) => this.named(name));
  }

  /** It includes the vaults that have been removed, and answers even while the settings cannot be read. */
  targetsSinceStart(): VaultTarget[] {
    try {
      this.targets();
    } catch {
      // The jobs that are known report that their schedules cannot be read.
    }
    return [...this.known.values()];
  }

  /** It answers from the record, and asks no destination. */
  list(): { vaults: VaultView[] } {
    return { vaults: this.targets().map((target) => target.view()) };
  }

  view(name?: string): VaultView {
    return this.target(name).view();
  }

  address(name?: string): Address | undefined {
    return this.target(name).address();
  }

  /** Records a vault, once its destination has been listed and written to. */
  async add(name: string, definition: Definition, { removable = false } = {}): Promise<VaultView> {
    const vault = this.registry.draft(name, definition);
    if (removable) assertRemovable(vault.address);
    const handle = new VaultTarget(this.parts, this.registry, vault.name).open(vault);
    await withSession(vault, this.parts, async (session) => {
      await assertUsable(handle, session);
      await this.registry.add(vault, definition);
      await allowIfOwn(handle, session);
      await handle.noteListing(session);
      await handle.testAppendOnly(session);
    });
    if (removable) await this.configure(name, { removable });
    return this.view(name);
  }

  /** Lets a copy write to a vault that it has not added, as one that variables name, if the original has nothing there. */
  async adopt(name: string): Promise<void> {
    const handle = this.target(name).open();
    if (this.parts.writer.refusal(handle.vault.location) === 'NOT_THE_WRITER')
      await handle.reach((session) => allowIfOwn(handle, session));
  }

  /** The tag under which this directory's points are listed. */
  line(): string {
    return lineTag(this.parts.writer.lineage);
  }

  /** Forgets a vault, and leaves its data. */
  async remove(typed: string): Promise<{ name: string }> {
    const { state, jobs, outcomes } = this.parts;
    const name = this.registry.resolveName(typed);
    await this.registry.remove(name);
    await VaultRecord.forget(state, name);
    await PointCache.of(this.parts.cell, name).keepOnly([]);
    for (const job of TASKS.map((task) => vaultJobName(task, name))) {
      await jobs.set(job, {});
      await outcomes.forget(job);
    }
    return { name };
  }

  settings(name?: string): VaultSettings {
    return this.target(name).settings();
  }

  settingTexts(name?: string): Texts<typeof VAULT_SETTINGS> {
    return this.parts.settings.readTexts(settingsOf(this.registry.resolveName(name)));
  }

  async configure(name: string | undefined, changes: Partial<VaultSettings>): Promise<void> {
    if (String(changes.removable) === 'true') assertRemovable(this.address(name));
    await this.parts.settings.write(settingsOf(this.registry.resolveName(name)), changes);
  }

  async push(name?: string, { allowEmptyDestination = false } = {}): Promise<PushReport> {
    return push(this.target(name).open(), { allowEmptyDestination, requested: true });
  }

  async points(name?: string, trustUntil?: number): Promise<Listing> {
    const handle = this.target(name).open();
    const damaged = handle.record.get('damage')?.faults.map(({ point }) => point);
    return handle.reach((session) =>
      list(session, { ownLineage: handle.line, damaged, trustUntil }),
    );
  }

  async check(name?: string, { share = 0, identityFile }: CheckOptions = {}): Promise<CheckReport> {
    const handle = this.target(name).open();
    if (!identityFile) return check(handle, { share });
    return check(
      handle,
      { share: 1 },
      await readIdentityFile(vaultTasks(this.parts.workers), identityFile),
    );
  }

  async prune(name?: string, options: PruneOptions = {}): Promise<Pruned> {
    return this.target(name).prune(options);
  }

  /** @param source One of this Cell's vaults, or the address of any. */
  async fetch(source: string | Address | undefined, order: FetchOrder): Promise<FetchReport> {
    if (typeof source === 'object') this.registry.assertOthersAllowed();
    const vault =
      typeof source === 'object'
        ? { address: source, holds: 'points' as const }
        : this.registry.get(source);
    return fetchPoint(this.parts, vault, order);
  }

  /** What a keeper that sleeps must stay or wake for: moments to send, or a vault that appears. */
  expectations(): { sendsMoments: boolean; hasUnsent: boolean; awaited: string[] } {
    const targets = this.targetsSinceStart();
    const fed = targets.filter((target) => target.applies('timeline'));
    return {
      sendsMoments: fed.length > 0,
      hasUnsent: fed.some(
        (target) => !target.failure('timeline') && target.moments.unsentSince(target.open()),
      ),
      awaited: targets.flatMap((target) => target.awaited() ?? []),
    };
  }

  /** The timeline has recorded a moment, which each vault lacks from now on. */
  noteMoment(): void {
    for (const target of this.targets()) target.moments.noteMoment();
  }

  private target(typed?: string): VaultTarget {
    return this.named(this.registry.resolveName(typed));
  }

  private named(name: string): VaultTarget {
    const target = this.known.get(name) ?? new VaultTarget(this.parts, this.registry, name);
    this.known.set(name, target);
    return target;
  }
}

function assertRemovable(address: Address | undefined): void {
  if (address?.kind === 's3') throw vaultError('MISCONFIGURED', 'only a folder can be removable.');
}

/** The points of a branch are the directory's own, under whatever address it meets them. */
async function allowIfOwn(handle: VaultHandle, session: Session): Promise<void> {
  const { writer } = handle.parts;
  if (writer.hasBranched || (await listLineage(session, handle.line)).length === 0)
    await writer.allow(handle.vault.location);
}
