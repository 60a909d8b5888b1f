import { type Assessment, type Reason, toReasons } from './reasons.js';

const MAX_LAG_SECONDS = 10;
/** Files change without a commit, so silence counts even while the database is idle. */
const MAX_SILENCE_SECONDS = 60;
/** How long the first base may take before it counts as lag. */
const STARTING_MS = 60_000;
/** Nothing repairs a lost stretch, so after this long it is advice. A new chain protects meanwhile. */
const DAMAGE_ALARM_MS = 3600_000;

const NOT_RECORDED: Reason = {
  code: 'TIMELINE_NOT_RECORDED',
  message:
    'No timeline is recorded, so only the times of the snapshots can be restored. To record one, keep this running: relay-ops run --follow',
};

export interface TimelineFacts {
  enabled: boolean;
  /** `run` keeps the Cell, so nothing is expected to follow it. */
  hasNoRecorder?: boolean;
  /** The last time at which the newest chain held the Cell's state, if there is one. */
  followedUntil?: number;
  /** This comes from the database's own files, and not from the follower. */
  lastCommitAt: number;
  /** When this server set out to follow, while it has yet to record a moment. */
  startingSince?: number;
  failure?: string;
  damage: { foundAt: number; problem: string }[];
  unwatchedDirectories: number;
  /** How many paths the follower cannot read. */
  unsavedCount: number;
  /** The cap has cost moments that the window would have kept, or is exceeded. */
  capTooSmall: boolean;
}

/** At most how old the oldest commit is that no moment holds. */
export function lagSeconds(facts: TimelineFacts, now: number): number {
  const { lastCommitAt, followedUntil = facts.startingSince ?? lastCommitAt - 1 } = facts;
  return lastCommitAt > followedUntil ? Math.max(now - followedUntil, 0) / 1000 : 0;
}

export function assessTimeline(facts: TimelineFacts, now: number): Assessment {
  if (facts.hasNoRecorder) return { reasons: [], advice: [NOT_RECORDED] };
  if (!facts.enabled) return { reasons: [], advice: [] };
  const { failure, startingSince, followedUntil, unwatchedDirectories } = facts;
  const starting = !failure && startingSince !== undefined && now - startingSince < STARTING_MS;
  const silence = (now - (followedUntil ?? startingSince ?? now)) / 1000;
  const behind = lagSeconds(facts, now) > MAX_LAG_SECONDS || silence > MAX_SILENCE_SECONDS;
  const howLong =
    followedUntil === undefined
      ? 'yet'
      : `for ${Math.round(Math.max(silence, lagSeconds(facts, now)))} seconds`;
  const damage = facts.damage.toSorted((a, b) => b.foundAt - a.foundAt)[0];
  const damaged =
    damage && `A stretch of the timeline can no longer be restored. ${damage.problem}`;
  const isNew = damage && now - damage.foundAt < DAMAGE_ALARM_MS;
  return {
    reasons: toReasons({
      TIMELINE_FAILING: failure && `The timeline is not recording. ${failure}`,
      TIMELINE_LAGGING:
        !failure && !starting && behind && `The timeline has recorded nothing ${howLong}.`,
      TIMELINE_DAMAGED: isNew && damaged,
      TIMELINE_FILES_UNSAVED:
        facts.unsavedCount > 0 &&
        `The timeline cannot read ${facts.unsavedCount} file(s) or folder(s). Take a snapshot, whose warnings name them.`,
    }),
    advice: toReasons({
      TIMELINE_STARTING: starting && 'The timeline is starting, and records nothing yet.',
      TIMELINE_DAMAGED: !isNew && damaged,
      TIMELINE_UNWATCHED:
        unwatchedDirectories > 0 &&
        `The system has no watch left for ${unwatchedDirectories} folder(s), so the timeline keeps rereading them. Raise fs.inotify.max_user_watches.`,
      TIMELINE_CAP_TOO_SMALL:
        facts.capTooSmall &&
        'The timeline does not reach as far back as it should. Allow it more disk.',
    }),
  };
}
