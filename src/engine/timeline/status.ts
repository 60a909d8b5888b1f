import { CodedError } from '../base/errors.js';
import { statDatabase } from '../base/sqlite/side-files.js';
import { TIMELINE_SETTINGS } from '../policy/settings.js';
import { endOf, rangesOf, sharesOf } from '../policy/timeline-ranges.js';
import { limitsOf } from '../policy/timeline-retention.js';
import { lagSeconds, type TimelineFacts } from '../policy/timeline-verdict.js';
import type { ActivityBucket } from './activity.js';
import type { ChainStore } from './chain-store.js';
import { listChains } from './chains.js';
import { type TimelineContext, timelineTasks } from './context.js';
import type { FollowerState } from './supervisor.js';

export interface TimelineStatus {
  enabled: boolean;
  /** Whether a follower is at work. */
  following: boolean;
  ranges: { from: Date; to: Date }[];
  lagSeconds: number | null;
  bytes: number;
  lastMomentAt: Date | null;
  error: string | null;
  /** `after` is null where none of the chain is left. */
  damage: { after: Date | null; foundAt: Date; problem: string }[];
}

/** What people are shown, and what the verdict rests on. */
export async function readStatus(
  { cell, settings, keeper }: Pick<TimelineContext, 'cell' | 'settings' | 'keeper'>,
  store: ChainStore,
  follower: FollowerState | undefined,
  now: number,
): Promise<{ status: TimelineStatus; facts: TimelineFacts }> {
  const current = settings.read(TIMELINE_SETTINGS);
  const { windowMs, maxBytes } = limitsOf(current);
  const chains = await store.list();
  const newest = chains.findLast(({ spans }) => spans.length > 0);
  const bytes = chains.reduce((sum, chain) => sum + chain.bytes, 0);
  const damage = chains.flatMap((chain) => chain.damage ?? []);
  const facts: TimelineFacts = {
    enabled: current.enabled,
    hasNoRecorder: keeper.current()?.kind === 'run',
    followedUntil: newest && endOf(newest),
    lastCommitAt: lastWriteTo(cell.database),
    startingSince: follower?.startingSince,
    failure: follower?.failure,
    damage,
    unwatchedDirectories: newest?.unwatchedDirectories ?? 0,
    unsavedCount: newest?.unsavedCount ?? 0,
    capTooSmall: maxBytes > 0 && (bytes > maxBytes || store.wasCutSince(now - windowMs)),
  };
  const status = {
    enabled: current.enabled,
    following: follower?.isFollowing ?? false,
    ranges: rangesOf(chains).map(({ from, to }) => ({ from: new Date(from), to: new Date(to) })),
    lagSeconds: current.enabled ? lagSeconds(facts, now) : null,
    bytes,
    lastMomentAt: newest ? new Date(newest.lastMomentAt) : null,
    error: facts.failure ?? null,
    damage: damage.map(({ lastGood, foundAt, problem }) => ({
      after: lastGood && new Date(lastGood.at),
      foundAt: new Date(foundAt),
      problem,
    })),
  };
  return { status, facts };
}

/** This reads the files' times, so that it does not depend on the follower. */
function lastWriteTo(database: string): number {
  // A reader alone makes an empty log.
  const times = Object.values(statDatabase(database)).map((file) =>
    file?.size ? file.mtimeMs : 0,
  );
  return Math.floor(Math.max(...times));
}

/** In seconds. */
const BUCKET_SIZES = [1, 5, 10, 30, 60, 300, 600, 1800, 3600, 21_600, 86_400];
const [USUAL_BUCKETS, MAX_BUCKETS] = [300, 10_000];

export interface ActivityQuery {
  from?: Date;
  to?: Date;
  bucketSeconds?: number;
}

export interface Activity extends Required<ActivityQuery> {
  buckets: (Omit<ActivityBucket, 'at'> & { at: Date })[];
}

export async function readActivity(
  { cell, workers, clock }: Pick<TimelineContext, 'cell' | 'workers' | 'clock'>,
  query: ActivityQuery,
): Promise<Activity> {
  const chains = await listChains(cell);
  const ranges = rangesOf(chains);
  const [first = clock.now(), last = first] = [ranges[0]?.from, ranges.at(-1)?.to];
  const from = query.from?.getTime() ?? Math.min(first, query.to?.getTime() ?? first);
  const to = query.to?.getTime() ?? Math.max(last, from);
  if (from > to) throw new CodedError('invalid', 'INVALID_REQUEST', 'from must not be after to');

  const seconds = Math.max(Math.min(to, last) - Math.max(from, first), 0) / 1000;
  const fitting = BUCKET_SIZES.find((size) => seconds / size <= USUAL_BUCKETS) ?? 7 * 86_400;
  const { bucketSeconds = fitting } = query;
  if (seconds / bucketSeconds > MAX_BUCKETS) {
    const least = Math.ceil(seconds / MAX_BUCKETS);
    throw new CodedError(
      'invalid',
      'INVALID_REQUEST',
      `bucketSeconds must be at least ${least} for so long a time`,
    );
  }
  const shares = sharesOf(chains, { from, to });
  const buckets = await timelineTasks(workers)('sumActivity', shares, bucketSeconds * 1000);
  return {
    from: new Date(from),
    to: new Date(to),
    bucketSeconds,
    buckets: buckets.map((bucket) => ({ ...bucket, at: new Date(bucket.at) })),
  };
}
