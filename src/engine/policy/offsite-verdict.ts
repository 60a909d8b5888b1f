import type { Address } from '../base/address.js';
import {
  type Acknowledged,
  awaitingRestore,
  type OrderedBundle,
  previousKeys,
} from './bundle-order.js';
import { addressFlags, commandText } from './command-text.js';
import { isPostdated } from './copies.js';
import { type Assessment, combine, type Reason, toReasons } from './reasons.js';
import { recipientCaveats, type RecipientKind, undrillable } from './recipients.js';
import { refusalReasons, type WriterRefusal } from './writer.js';

/** What is done with an off-site target. Each task has a job, and one outcome under the job's name. */
export const TASKS = ['push', 'prune', 'check', 'probe', 'timeline'] as const;
export type Task = (typeof TASKS)[number];

export const vaultJobName = (task: Task, vault: string) => `vault-${task}:${vault}`;
export const BUNDLE_JOBS = { push: 'bundle', check: 'bundle-drill', prune: 'bundle-prune' };

/** With the timeline, a lost host is to cost seconds, unless the moments are set to be sent seldom. */
const MAX_LAG_SECONDS = 60;
/** A schedule has its own reasons for lateness. Without one, an older copy no longer stands for the Cell. */
const MAX_UNSCHEDULED_LAG_SECONDS = 7 * 86_400;

/** What is known of a target in either format, from its last listing and its last check. */
interface TargetFacts {
  refusal?: WriterRefusal;
  /** The last attempt to list it failed, so the other facts are those of an earlier one. */
  isUnreachable?: boolean;
  isScheduled?: boolean;
  /** It has a good copy that this directory stored. */
  hasOwnCopy?: boolean;
  survivesDiskLoss?: boolean;
  keepsVersions?: boolean;
  /** What a check found in a copy that the Cell relies on. */
  damage?: string;
  /** The copy that this directory stored last, if it is gone. */
  missing?: string;
  /** Another server under the same claim stored the newest copy. */
  isOvertaken?: boolean;
}

type Finding = 'damaged' | 'missing' | 'overtaken' | 'unscheduled' | 'versioned';

/** The code and the text that a format gives to each failed task, and to each fact that the formats share. */
export type Wording = Record<Task | Finding, (detail: string) => Reason>;

const reason = (code: Reason['code'], message: string): Reason => ({ code, message });

export function vaultWording(name: string): Wording {
  const run = (command: string) => `Run: relay-ops vault ${command} ${name}`;
  return {
    push: (cause) => reason('VAULT_PUSH_FAILED', `The last push to vault ${name} failed. ${cause}`),
    prune: (cause) =>
      reason(
        'VAULT_PRUNE_FAILED',
        `The last prune of vault ${name} failed (${cause}). ${run('prune')}`,
      ),
    check: (cause) =>
      reason(
        'VAULT_CHECK_FAILED',
        `The last check of vault ${name} failed (${cause}). ${run('check')}`,
      ),
    probe: (cause) => reason('VAULT_UNREACHABLE', `Vault ${name} cannot be used. ${cause}`),
    timeline: (cause) =>
      reason(
        'VAULT_TIMELINE_FAILED',
        `The timeline’s moments do not reach vault ${name}. ${cause}`,
      ),
    damaged: (damage) =>
      reason(
        'VAULT_DAMAGED',
        `Vault ${name} is damaged, and the next push repairs what it can (${damage}). ${run('push')}`,
      ),
    missing: () =>
      reason('VAULT_POINT_MISSING', `The newest point of vault ${name} is gone. ${run('push')}`),
    overtaken: () =>
      reason(
        'VAULT_SECOND_SERVER',
        `Another server, such as one on a clone of this disk, made the newest point of vault ${name}. Stop it. ${run('push')}`,
      ),
    unscheduled: () =>
      reason(
        'VAULT_UNSCHEDULED',
        `Vault ${name} gets no scheduled pushes or checks. ${run('settings')} --enabled true`,
      ),
    versioned: () =>
      reason(
        'VAULT_VERSIONED',
        `The bucket of vault ${name} keeps versions, so pruning frees no space until a lifecycle rule expires them.`,
      ),
  };
}

const bundleFailed = (cause: string) =>
  reason('OFFSITE_FAILED', `Off-site recovery failed: ${cause}`);

export const BUNDLE_WORDING: Wording = {
  push: bundleFailed,
  prune: (cause) => reason('OFFSITE_PRUNE_FAILED', `Old bundles could not be removed: ${cause}`),
  check: bundleFailed,
  probe: (cause) => reason('OFFSITE_UNREACHABLE', `The bundles cannot be reached: ${cause}`),
  timeline: bundleFailed,
  damaged: (file) =>
    reason('OFFSITE_BUNDLE_DAMAGED', `The newest bundle, ${file}, is damaged. Make a new one.`),
  missing: (file) =>
    reason(
      'OFFSITE_BUNDLE_MISSING',
      `The newest bundle, ${file}, is no longer at the destination. Make a new one.`,
    ),
  overtaken: () =>
    reason(
      'OFFSITE_SECOND_SERVER',
      'Another server, such as one on a clone of this disk, made the newest bundle. Stop it. Run: relay-ops recovery create',
    ),
  unscheduled: () => reason('OFFSITE_UNSCHEDULED', 'Recovery bundles are not made on a schedule.'),
  versioned: () =>
    reason(
      'OFFSITE_VERSIONED',
      'The bundles’ bucket keeps versions, so a delete frees nothing. Add a lifecycle rule that expires old versions.',
    ),
};

/** These rules hold for both formats. Failures are not among them, since the jobs report those. */
function assessTarget(
  facts: TargetFacts,
  say: Wording,
  wantsSchedule: boolean,
  lagSeconds = Infinity,
): Assessment {
  if (facts.refusal) return { reasons: refusalReasons(facts.refusal), advice: [] };
  const { isUnreachable, damage, missing, survivesDiskLoss } = facts;
  const isRecent = facts.isScheduled === true || lagSeconds <= MAX_UNSCHEDULED_LAG_SECONDS;
  const isHeld = facts.hasOwnCopy === true && isRecent && !isUnreachable;
  return {
    reasons: [
      ...(damage ? [say.damaged(damage)] : []),
      ...(missing && !isUnreachable ? [say.missing(missing)] : []),
      ...(facts.isOvertaken ? [say.overtaken('')] : []),
    ],
    advice: [
      ...(wantsSchedule && !facts.isScheduled ? [say.unscheduled('')] : []),
      ...(facts.keepsVersions ? [say.versioned('')] : []),
    ],
    hasOffsiteCopy: isHeld && survivesDiskLoss === true,
    hasCopyOnSameDisk: isHeld && survivesDiskLoss === false,
  };
}

export interface VaultFacts extends TargetFacts {
  name: string;
  misconfigured?: string;
  address?: Address;
  /** The last run of one of its tasks failed, which accounts for a lag or a missing first copy. */
  isFailing?: boolean;
  /** It is meant to be append-only, and this host could destroy an object in this way. */
  destruction?: 'overwrite' | 'delete';
  newest?: { createdAt: number };
  getsMoments?: boolean;
  /** When the oldest moment was recorded that it lacks. */
  unsentSince?: number;
  sendIntervalMs?: number;
  /** It may be absent, and has then to catch up, so it never lags. */
  removable?: { awaySince?: number; maxAwayMs: number };
  /** It is to get the moments, but the Cell records none. */
  lacksTimeline?: boolean;
  /** How many older points a push could not repair. */
  lostPointCount?: number;
  pointCount?: number;
  otherPointCount?: number;
  /** This Cell's newest point has no files, and another Cell's has. */
  looksRebuilt?: boolean;
  isKeyProved?: boolean;
  recipients?: RecipientKind[];
}

export function assessVault(vault: VaultFacts, now: number): Assessment {
  const {
    name,
    misconfigured,
    destruction,
    getsMoments,
    pointCount,
    otherPointCount,
    lostPointCount,
  } = vault;
  if (misconfigured)
    return {
      reasons: [reason('VAULT_MISCONFIGURED', `Vault ${name}: ${misconfigured}`)],
      advice: [],
    };
  const shared = assessTarget(vault, vaultWording(name), true, vaultLagSeconds(vault, now));
  if (vault.refusal) return shared;

  const isSound = !vault.isFailing && !vault.looksRebuilt && shared.reasons.length === 0;
  const lag = vaultLagSeconds(vault, now) ?? 0;
  const noDrill = undrillable(vault.recipients ?? []);
  const caveats = noDrill ? '' : recipientCaveats(vault.recipients ?? []).join(' ');
  const { awaySince, maxAwayMs = 0 } = vault.removable ?? {};
  const isLongAway = awaySince !== undefined && now - awaySince > maxAwayMs;
  const away =
    awaySince !== undefined &&
    `Vault ${name} has been away since ${new Date(awaySince).toISOString().slice(0, 10)}, and lacks what has changed since. It is pushed to when it is plugged in.`;
  const reasons = toReasons({
    VAULT_AWAY: isLongAway && away,
    VAULT_NOT_RESTORABLE: noDrill && `Vault ${name} must be added again, since ${noDrill}`,
    VAULT_RESTORE_WANTED:
      vault.looksRebuilt &&
      `This Cell has no files, and vault ${name} holds another that has. If this host was rebuilt, you may want: ${remoteCommand('vault restore', vault, '--target-data-dir', 'NEW_DIR')}`,
    VAULT_NO_COPY:
      isSound &&
      (vault.isScheduled === true || getsMoments) &&
      !vault.hasOwnCopy &&
      `The first copy of this directory has not reached vault ${name} yet.`,
    VAULT_LAGGING:
      isSound &&
      getsMoments &&
      !vault.removable &&
      lag > Math.max(MAX_LAG_SECONDS, (2 * (vault.sendIntervalMs ?? 0)) / 1000) &&
      `Vault ${name} is ${lag} seconds behind, and the loss of this host would cost that much work. The Cell changes faster than it is uploaded.`,
    VAULT_NOT_APPEND_ONLY:
      destruction &&
      `Vault ${name} is meant to be append-only, but this host can ${destruction} its objects for good, and so could a thief. See "Against a thief of the host" in docs/vaults.md, and then run: relay-ops vault check ${name}`,
  });
  const advice = toReasons({
    VAULT_KEY_UNPROVED:
      Boolean(pointCount) &&
      !vault.isKeyProved &&
      `No drill has shown that your identity opens vault ${name}. Where the identity is, run: ${remoteCommand('vault check', vault)}`,
    VAULT_AWAY: !isLongAway && away,
    VAULT_RECIPIENTS_MIXED: caveats && `Vault ${name} has recipients of several kinds. ${caveats}`,
    VAULT_POINTS_LOST:
      Boolean(lostPointCount) &&
      `Vault ${name} has ${lostPointCount ?? 0} damaged older point(s) or chain(s) of the timeline that a push could not repair. Its newest point is whole.`,
    VAULT_OTHER_LINEAGE:
      Boolean(otherPointCount) &&
      !vault.looksRebuilt &&
      `Vault ${name} also has ${otherPointCount ?? 0} point(s) of another Cell, which this one never prunes. If this host was rebuilt, you may want to restore one.`,
    VAULT_TIMELINE_OFF:
      vault.lacksTimeline &&
      `Vault ${name} is to get the timeline’s moments, but the timeline is off.`,
  });
  const held = isLongAway ? { ...shared, hasOffsiteCopy: false } : shared;
  return combine([held, { reasons, advice }]);
}

/** How old the oldest change can be that the vault lacks. It is undefined while the vault has nothing of this directory. */
export function vaultLagSeconds(vault: VaultFacts, now: number): number | undefined {
  if (!vault.hasOwnCopy) return undefined;
  const momentsUntil = vault.getsMoments ? (vault.unsentSince ?? now) : 0;
  const heldUntil = Math.max(momentsUntil, vault.newest?.createdAt ?? 0);
  return heldUntil > 0 ? Math.max(Math.floor((now - heldUntil) / 1000), 0) : undefined;
}

/** The machine that has the identity knows the vault by its address, not by its name. */
function remoteCommand(words: string, { address }: VaultFacts, ...more: string[]): string {
  const flags = address ? addressFlags(address) : ['--destination', 'ADDRESS'];
  return commandText([words, ...flags, '--identity', 'KEY_FILE', ...more]);
}

export interface BundleFacts extends Omit<TargetFacts, 'hasOwnCopy' | 'damage' | 'isUnreachable'> {
  /** They come from the last listing, newest first. */
  bundles: OrderedBundle[];
  /** Why the last listing failed. */
  unreachable?: string;
  /** The Cell has stored a bundle there, or is set to. Until then, a destination out of reach is only advice. */
  isReliedOn: boolean;
  hasMadeOne: boolean;
  keyFingerprint: string | null;
  /** Why the configured key cannot be used. */
  keyProblem?: string;
  acknowledged: Acknowledged;
  /** A check found this damage, at any destination, and no newer bundle has passed since. */
  lastDamage?: string;
}

export function assessBundles(facts: BundleFacts, now: number): Assessment {
  const { bundles, unreachable, keyFingerprint, acknowledged, isScheduled, lastDamage } = facts;
  const own = bundles.filter((bundle) => bundle.own && bundle.verified);
  const [newest, ...older] = own;
  const target = {
    ...facts,
    isUnreachable: unreachable !== undefined,
    hasOwnCopy: own.some(({ damaged }) => !damaged),
    damage: newest?.damaged ? newest.bundleFile : undefined,
  };
  const lagSeconds = newest && (now - Date.parse(newest.createdAt)) / 1000;
  const shared = assessTarget(target, BUNDLE_WORDING, facts.hasMadeOne, lagSeconds);
  if (facts.refusal) return shared;

  const oldKeys = keyFingerprint ? previousKeys(bundles, keyFingerprint, acknowledged) : [];
  const [other] = awaitingRestore(bundles, acknowledged);
  const damaged = older.filter((bundle) => bundle.damaged).length;
  const postdated = own.some((one) => isPostdated({ createdAt: Date.parse(one.createdAt) }, now));
  const noKey = facts.keyProblem && `No bundle can be made or checked: ${facts.keyProblem}`;
  const reasons = toReasons({
    OFFSITE_KEY_UNUSABLE: isScheduled && noKey,
    OFFSITE_KEY_CHANGED:
      oldKeys.length > 0 &&
      `The recovery key is now ${keyFingerprint}, but bundles were made with ${oldKeys.join(', ')}, and are kept. Put that key back, or copy the new one to safety and run: relay-ops recovery key acknowledge`,
    OFFSITE_OTHER_LINEAGE:
      other &&
      `The destination has bundles that this Cell does not descend from, and they are kept. If this host was rebuilt, you may want to restore ${other.bundleFile}. If not, run: relay-ops recovery lineage acknowledge`,
  });
  const advice = toReasons({
    OFFSITE_OLD_BUNDLE_DAMAGED:
      damaged > 0 && `${damaged} older bundle(s) are damaged, and do not count as copies.`,
    OFFSITE_KEY_UNUSABLE: !isScheduled && noKey,
    OFFSITE_POSTDATED:
      postdated && 'Some bundles are dated in the future, and are not pruned. Check the clock.',
  });
  const ofLastUse = {
    reasons: lastDamage ? [bundleFailed(lastDamage)] : [],
    advice: unreachable && !facts.isReliedOn ? [BUNDLE_WORDING.probe(unreachable)] : [],
  };
  return combine([ofLastUse, shared, { reasons, advice }]);
}
