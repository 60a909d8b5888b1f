import { type Assessment, toReasons } from './reasons.js';

export const VAULT_TASKS = ['push', 'check', 'prune', 'probe', 'timeline'] as const;
export type VaultTask = (typeof VAULT_TASKS)[number];

export const vaultJobName = (task: VaultTask, vault: string) => `vault-${task}:${vault}`;

/** What is known of one vault. Each failure is one that no success has followed. */
export interface VaultSituation {
  name: string;
  misconfigured?: string;
  unreachable?: string;
  pushFailure?: string;
  checkFailure?: string;
  pruneFailure?: string;
  timelineFailure?: string;
  /** It is to get the moments, but the Cell records none. */
  lacksTimeline?: boolean;
  /** What a check found, and no push has tried to mend. */
  damage?: string;
  isNewestMissing?: boolean;
  /** The newest point of its line came from another server. */
  isOvertaken?: boolean;
  /** Older points that a push could not mend. */
  lostPointCount?: number;
  pointCount?: number;
  otherPointCount?: number;
  looksRebuilt?: boolean;
  isScheduled?: boolean;
  isKeyProved?: boolean;
  keepsVersions?: boolean;
}

export function assessVaults(vaults: VaultSituation[]): Assessment {
  return {
    reasons: vaults.flatMap(reasonsOf),
    advice: vaults.filter(({ misconfigured }) => !misconfigured).flatMap(adviceOf),
    hasOffsiteCopy: vaults.some(({ pointCount }) => pointCount),
    explainedJobs: vaults
      .filter((vault) => reasonsOf(vault).length > 0)
      .flatMap(({ name }) => VAULT_TASKS.map((task) => vaultJobName(task, name))),
  };
}

function reasonsOf(vault: VaultSituation) {
  const { name, misconfigured, unreachable, pushFailure, checkFailure, pruneFailure, damage } =
    vault;
  const push = `Run: relay-ops vault push ${name}`;
  return toReasons({
    VAULT_MISCONFIGURED: misconfigured && `Vault ${name}: ${misconfigured}`,
    VAULT_UNREACHABLE: unreachable && `Vault ${name} cannot be used. ${unreachable}`,
    VAULT_PUSH_FAILED: pushFailure && `The last push to vault ${name} failed. ${pushFailure}`,
    VAULT_CHECK_FAILED:
      checkFailure &&
      `The last check of vault ${name} failed (${checkFailure}). Run: relay-ops vault check ${name}`,
    VAULT_PRUNE_FAILED:
      pruneFailure &&
      `The last prune of vault ${name} failed (${pruneFailure}). Run: relay-ops vault prune ${name}`,
    VAULT_TIMELINE_FAILED:
      vault.timelineFailure &&
      `The timeline’s moments do not reach vault ${name}. ${vault.timelineFailure}`,
    VAULT_DAMAGED:
      damage &&
      `Vault ${name} is damaged, and the next push mends what it can (${damage}). ${push}`,
    VAULT_POINT_MISSING:
      vault.isNewestMissing && `The newest point of vault ${name} is gone. ${push}`,
    VAULT_SECOND_SERVER:
      vault.isOvertaken &&
      `Another server, such as one on a restored copy of this Cell, made the newest point of vault ${name}. Stop it. ${push}`,
    VAULT_RESTORE_WANTED:
      vault.looksRebuilt &&
      `This Cell has no files, and vault ${name} holds another that has. If this host was rebuilt, you may want: relay-ops vault restore`,
  });
}

function adviceOf(vault: VaultSituation) {
  const { name, pointCount, otherPointCount, lostPointCount } = vault;
  return toReasons({
    VAULT_UNSCHEDULED:
      !vault.isScheduled &&
      `Vault ${name} gets no scheduled pushes or checks. Run: relay-ops vault settings ${name} --enabled true`,
    VAULT_KEY_UNPROVED:
      Boolean(pointCount) &&
      !vault.isKeyProved &&
      `No drill has shown that your identity opens vault ${name}. Where the identity is, run: relay-ops vault check --destination ADDRESS --identity FILE`,
    VAULT_POINTS_LOST:
      Boolean(lostPointCount) &&
      `Vault ${name} has ${lostPointCount ?? 0} damaged older point(s) or chain(s) of the timeline that a push could not mend. Its newest point is whole.`,
    VAULT_OTHER_LINEAGE:
      Boolean(otherPointCount) &&
      !vault.looksRebuilt &&
      `Vault ${name} also has ${otherPointCount ?? 0} point(s) of another Cell, which this one never prunes. If this host was rebuilt, you may want to restore one.`,
    VAULT_TIMELINE_OFF:
      vault.lacksTimeline &&
      `Vault ${name} is to get the timeline’s moments, but the timeline is off.`,
    VAULT_VERSIONED:
      vault.keepsVersions &&
      `The bucket of vault ${name} keeps versions, so pruning frees no space until a lifecycle rule expires them.`,
  });
}
