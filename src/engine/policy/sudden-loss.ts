// A backup of a Cell that has just been wiped is as sound as any other, and a few of them push out
// every copy that is worth having. So each new state of the Cell is compared with those of the last
// day. Where much has gone, the state from before is held and the Cell is at risk.
//
// Comparing with a whole day of states at every backup would be slow. What went since an old state
// is at most the sum of what went in each step since. So a state is compared with the one before
// it, the steps are added up in a trend, and the day is searched only once that sum could matter.
import { z } from 'zod';
import { commandText } from './command-text.js';
import type { Hold } from './copies.js';

const [HOUR_MS, DAY_MS] = [3600_000, 86_400_000];
const HELD_MS = 30 * DAY_MS;

/** Less than this is no loss, whatever share of the whole it is. */
export const LEAST_GONE = { files: 20, rows: 100, values: 100, documents: 1, database: 1 };
const SUDDEN_SHARE = 0.5;
/** From this share on a loss may be under way, so the backup from before stays for a day. */
const TREND_SHARE = 0.05;
const MAX_TRENDS_HELD = 3;
/** A state is still good while it has this share of what the fullest state has of all that went. */
const GOOD_SHARE = 0.95;
/** Users go on working, so a restored directory or table need not be exactly as it was. */
const RESTORED_SHARE = 0.9;
/** Besides these newest states, the first of each hour is compared. */
const NEWEST_COMPARED = 8;
const MAX_NAMED = 5;
/** Moments that each change so many files, with no longer a pause between them, are one burst. */
const [BURST_FILES, BURST_PAUSE_MS] = [5, 30_000];
/** A burst may have begun at the end of the moment before, if that came this shortly before. */
const BURST_LEAD_MS = 2000;
/** The timeline records a large change within this time. */
const TIMELINE_LAG_MS = 10 * 60_000;

/** Programs rotate and rewrite the files in these all the time. */
export const UNWATCHED_DIRS: readonly string[] = ['logs', 'sessions'];

/** A saved state of the live Cell: a backup, or a base or a moment of the timeline. */
export interface State {
  id: string;
  /** Epoch milliseconds, as all times here. */
  at: number;
  /** A backup's sequence number. A state of the timeline lies halfway between two backups. */
  order: number;
  isBackup: boolean;
}

/** What an earlier state had of one subject and a later one lacks. */
const dropSchema = z.object({
  kind: z.enum(['files', 'rows', 'values', 'documents', 'database']),
  /** The name of the top-level directory or the table, or the path of another database than `relay.db`. */
  name: z.string(),
  gone: z.number(),
  total: z.number(),
});
export type Drop = z.infer<typeof dropSchema>;

/** Names a directory, a table's rows or their values, the documents or a database. */
export const subjectOf = ({ kind, name }: Pick<Drop, 'kind' | 'name'>) => `${kind} ${name}`;

export interface Comparison {
  baseline: State;
  drops: Drop[];
}

/** What this program has removed on request, which is no loss. */
const excuseSchema = z.object({
  at: z.number(),
  /** It was done after the backup with the first sequence number, and before that with the second. */
  after: z.number(),
  before: z.number(),
  /** How much went, by subject. Without it, the whole Cell was replaced. */
  gone: z.record(z.string(), z.number()).optional(),
  /** The id of the snapshot that replaced it. */
  restored: z.string().optional(),
});
export type Excuse = z.infer<typeof excuseSchema>;

const trendSchema = z.object({
  /** No state of the last day has lost more than this. */
  gone: z.number(),
  /** The backup that has lost most, once that is a noticeable share. */
  from: z.object({ at: z.number(), total: z.number() }).optional(),
});
type Trend = z.infer<typeof trendSchema>;

/** What one comparison leaves for the next. Without it, the whole day is compared again. */
export const memorySchema = z.object({
  /** The sequence number of the last backup that was compared, and the ids of the bases that were. */
  lastBackup: z.number(),
  bases: z.array(z.string()),
  trends: z.record(z.string(), trendSchema),
});
export type Memory = z.infer<typeof memorySchema>;
export const excusesSchema = z.array(excuseSchema);

const findingSchema = dropSchema.extend({
  /** Without an id, only the timeline has it. */
  lastGood: z.object({ id: z.string().optional(), at: z.number() }),
  /** The time of the state that has most of what went. */
  fullestAt: z.number(),
  restored: z.boolean().optional(),
});
export type Finding = z.infer<typeof findingSchema>;

export const lossSchema = z.object({
  noticedAt: z.number(),
  /** The state in which it showed. */
  seen: z.object({ at: z.number(), order: z.number() }),
  findings: z.array(findingSchema).min(1),
  /** The time of the last state that had been compared when it was acknowledged. */
  acknowledgedUpTo: z.number().optional(),
});
export type Loss = z.infer<typeof lossSchema>;

export interface History {
  trends: Memory['trends'];
  excuses: Excuse[];
  losses: Loss[];
}

export const isCompared = ({ id, order, isBackup }: State, memory: Memory): boolean =>
  isBackup ? order <= memory.lastBackup : memory.bases.includes(id);

/** The memory once `state` has been compared. Earlier states that were passed over count as compared. */
export function afterComparing(state: State, states: State[], memory: Memory): Memory {
  const done = states.filter(
    (other, index) => index <= states.indexOf(state) || isCompared(other, memory),
  );
  return {
    ...memory,
    lastBackup: Math.max(memory.lastBackup, done.findLast(({ isBackup }) => isBackup)?.order ?? 0),
    bases: done.filter(({ isBackup }) => !isBackup).map(({ id }) => id),
  };
}

export const openFindings = ({ findings, acknowledgedUpTo }: Loss): Finding[] =>
  acknowledgedUpTo === undefined ? findings.filter(({ restored }) => !restored) : [];

export const isOpen = (loss: Loss): boolean => openFindings(loss).length > 0;

/**
 * The states to compare `state` with, newest first: those of its last day, and the one before it
 * however old. After a whole restore, the restored snapshot stands for all that came before.
 * @param earlier Oldest first.
 */
export function baselinesFor(state: State, earlier: State[], history: History): State[] {
  const replaced = history.excuses.findLast(({ gone, after }) => !gone && state.order > after);
  const usable = earlier.filter(({ order }) => order >= (replaced?.before ?? -Infinity));
  if (replaced?.restored && state.order >= replaced.before)
    usable.unshift({
      id: replaced.restored,
      at: replaced.at,
      order: replaced.before,
      isBackup: true,
    });

  const day = usable.filter((other) => other === usable.at(-1) || state.at - other.at <= DAY_MS);
  const trending = Object.values(history.trends).map(({ from }) => from?.at);
  const hourOf = (other?: State) => other && Math.floor(other.at / HOUR_MS);
  return day
    .filter(
      (other, index) =>
        index >= day.length - NEWEST_COMPARED ||
        hourOf(other) !== hourOf(day[index - 1]) ||
        trending.includes(other.at),
    )
    .reverse();
}

/** The time just before the timeline's largest burst of removed and changed files, if that could be a loss. */
export function eveOfBurst(
  moments: { at: number; filesChanged: number; filesRemoved: number }[],
): number | undefined {
  const bursts: { from: number; to: number; gone: number }[] = [];
  let lastTouched = -Infinity;
  for (const { at, filesChanged, filesRemoved } of moments) {
    const [gone, burst] = [filesChanged + filesRemoved, bursts.at(-1)];
    if (gone >= BURST_FILES) {
      if (burst && at - burst.to <= BURST_PAUSE_MS)
        Object.assign(burst, { to: at, gone: burst.gone + gone });
      else
        bursts.push({ from: at - lastTouched <= BURST_LEAD_MS ? lastTouched : at, to: at, gone });
    }
    if (filesRemoved > 0) lastTouched = at;
  }
  const largest = mostGone(bursts.filter(({ gone }) => gone >= LEAST_GONE.files));
  return largest && largest.from - 1;
}

/** Whether a burst since `previous` may only be the timeline's late record of what is accounted for. */
export function mayBeEcho(previous: State, { excuses, losses }: History): boolean {
  const touchesFiles = ({ gone }: Excuse) =>
    !gone || Object.keys(gone).some((subject) => subject.startsWith('files '));
  return [
    ...excuses.filter(touchesFiles).map(({ at }) => at),
    ...losses.map(({ seen, acknowledgedUpTo = seen.at }) => acknowledgedUpTo),
  ].some((at) => at > previous.at - TIMELINE_LAG_MS);
}

/** Leaves out what this program removed itself, and what an earlier loss has accounted for. */
export function unexplained(
  state: State,
  { baseline, drops }: Comparison,
  { excuses, losses }: History,
  now: number,
): Comparison {
  const between = excuses.filter(
    ({ after, before }) => state.order > after && baseline.order < before,
  );
  const accounted = losses.filter(({ seen, acknowledgedUpTo = seen.at }) => {
    // A time in the future was left by a wrong clock, and would hide every loss until then.
    return baseline.at < acknowledgedUpTo && acknowledgedUpTo <= now;
  });
  const known = accounted.flatMap(({ findings }) => findings.map(subjectOf));
  const rest = drops.map((drop) => {
    const ours = between.reduce((sum, { gone }) => sum + (gone?.[subjectOf(drop)] ?? 0), 0);
    return { ...drop, gone: known.includes(subjectOf(drop)) ? 0 : drop.gone - ours };
  });
  return { baseline, drops: rest.filter(({ gone }) => gone > 0) };
}

/** Adds the step from the state before to the trends, and names the subjects whose day must be searched. */
export function addStep(state: State, step: Drop[], before: Memory['trends']) {
  const trends = { ...before };
  const toSearch: string[] = [];
  for (const drop of step.filter(({ kind }) => kind !== 'documents')) {
    const { gone: earlier = 0, from } = trends[subjectOf(drop)] ?? {};
    const gone = earlier + drop.gone;
    trends[subjectOf(drop)] = { gone, from };
    const enough =
      from && state.at - from.at <= DAY_MS
        ? SUDDEN_SHARE * Math.min(from.total, drop.total)
        : TREND_SHARE * drop.total;
    if (gone >= enough) toSearch.push(subjectOf(drop));
  }
  return { trends, toSearch };
}

export const isSudden = ({ kind, gone, total }: Drop): boolean =>
  gone >= LEAST_GONE[kind] && (kind === 'documents' || gone >= SUDDEN_SHARE * total);

/**
 * The rule: what `state` has suddenly lost, and the trends from here on.
 * @param comparisons Newest baseline first, with only what is `unexplained`.
 * @param searched The subjects that every baseline was compared for; by default, all.
 */
export function findLoss(
  state: State,
  comparisons: Comparison[],
  history: History,
  now: number,
  searched?: string[],
): { loss?: Loss; trends: Memory['trends'] } {
  const bySubject = new Map<string, (Drop & { baseline: State })[]>();
  for (const { baseline, drops } of comparisons) {
    for (const drop of drops)
      bySubject.set(subjectOf(drop), [
        ...(bySubject.get(subjectOf(drop)) ?? []),
        { ...drop, baseline },
      ]);
  }
  // A loss that goes on is still the same loss, so one subject adds at most one hold a day.
  const ongoing = history.losses
    .filter(({ seen }) => state.at - seen.at <= DAY_MS)
    .flatMap((loss) => openFindings(loss).map(subjectOf));

  const isSearched = (subject: string) => searched?.includes(subject) ?? true;
  const trends = new Map(Object.entries(history.trends).filter(([key]) => !isSearched(key)));
  const findings: Finding[] = [];
  for (const [subject, drops] of bySubject) {
    if (ongoing.includes(subject)) continue;
    const fullest = mostGone(drops.filter(isSudden));
    if (fullest) {
      const { baseline, ...drop } =
        drops.find(({ gone }) => gone >= GOOD_SHARE * fullest.gone) ?? fullest;
      const { id, at, isBackup } = baseline;
      findings.push({
        ...drop,
        lastGood: { id: isBackup ? id : undefined, at },
        fullestAt: fullest.baseline.at,
      });
    } else if (isSearched(subject)) trends.set(subject, trendOf(drops));
  }
  const seen = { at: state.at, order: state.order };
  return {
    loss: findings.length > 0 ? { noticedAt: now, seen, findings } : undefined,
    trends: Object.fromEntries(trends),
  };
}

function trendOf(drops: (Drop & { baseline: State })[]): Trend {
  const from = mostGone(
    drops.filter(({ baseline, gone, total }) => baseline.isBackup && gone >= TREND_SHARE * total),
  );
  return {
    gone: mostGone(drops)?.gone ?? 0,
    from: from && { at: from.baseline.at, total: from.total },
  };
}

/** The first of equal drops wins. */
const mostGone = <T extends { gone: number }>(drops: T[]) =>
  drops.reduce<T | undefined>((a, b) => (a && a.gone >= b.gone ? a : b), undefined);

export const cameAfter = (state: State, { seen }: Loss): boolean =>
  state.order > seen.order || state.at > seen.at;

/** A finding as it stands once its last good state has been compared with a later one. */
export function revised(finding: Finding, drops: Drop[]): Finding {
  const gone = drops.find((drop) => subjectOf(drop) === subjectOf(finding))?.gone ?? 0;
  const isBack =
    finding.kind === 'documents'
      ? gone === 0
      : finding.gone - gone >= RESTORED_SHARE * finding.gone;
  return isBack
    ? { ...finding, restored: true }
    : { ...finding, gone: Math.max(finding.gone, gone) };
}

/** After a whole restore of the state of `time`: whatever went later is back. */
export function rolledBack(loss: Loss, time: number): Loss {
  const findings = loss.findings.map((finding) =>
    time <= finding.lastGood.at ? { ...finding, restored: true } : finding,
  );
  return { ...loss, findings };
}

/** A loss counts for 30 days, even if it is over. The first that nobody has seen to counts until they do. */
export function currentLosses(losses: Loss[], now: number): Loss[] {
  return losses.filter((loss) => now < heldUntil(loss) || loss === losses.find(isOpen));
}

export const heldUntil = ({ noticedAt }: Loss): number => noticedAt + HELD_MS;

/** An acknowledgement ends no hold, since whoever caused the loss may be able to give it. */
export function lossHolds(losses: Loss[], now: number): Hold[] {
  return currentLosses(losses, now).flatMap((loss) => {
    const times = loss.findings.flatMap(({ lastGood, fullestAt }) => [lastGood.at, fullestAt]);
    const until = Math.max(heldUntil(loss), isOpen(loss) ? now + DAY_MS : 0);
    const reason = 'from before a sudden loss';
    return [...new Set(times)].map((at) => ({ at, through: loss.seen.at, until, reason }));
  });
}

/** Keeps what a loss that is spread over several backups would be measured against. */
export function trendHolds(trends: Memory['trends'], now: number): Hold[] {
  const times = Object.values(trends)
    .flatMap(({ gone, from }) => (from ? { at: from.at, share: gone / from.total } : []))
    .filter(({ at }) => now - at < DAY_MS)
    .sort((a, b) => b.share - a.share)
    .map(({ at }) => at);
  return [...new Set(times)]
    .slice(0, MAX_TRENDS_HELD)
    .map((at) => ({ at, until: at + DAY_MS, reason: 'has files or rows that went today' }));
}

/** Adds to the last excuse where it is of the same gap between backups, as log retention's are. */
export function withExcuse(excuses: Excuse[], next: Excuse, lastBackup: number): Excuse[] {
  const isSpent = ({ at, before }: Excuse) => before <= lastBackup && next.at - at > 2 * DAY_MS;
  const kept = excuses.filter((excuse) => !isSpent(excuse));
  const last = kept.at(-1);
  if (!last?.gone || !next.gone || last.after !== next.after || last.before !== next.before)
    return [...kept, next];
  const gone = { ...last.gone };
  for (const [subject, count] of Object.entries(next.gone))
    gone[subject] = (gone[subject] ?? 0) + count;
  return kept.with(-1, { ...next, gone });
}

export function describeDrops(drops: Drop[]): string {
  const named = drops.slice(0, MAX_NAMED).map(({ kind, name, gone, total }) => {
    if (kind === 'documents') return `${gone} of ${total} documents lost their files`;
    if (kind === 'files') return `${gone} of ${total} files in ${name}/ were removed or rewritten`;
    const holder = kind === 'database' ? 'database' : 'table';
    return `${gone} of ${total} rows of the ${holder} ${name} ${kind === 'values' ? 'were overwritten' : 'went'}`;
  });
  const more = drops.length - MAX_NAMED;
  return [...named, ...(more > 0 ? [`${more} more directories or tables lost as much`] : [])].join(
    '; ',
  );
}

/** The state to go back to: a snapshot, or without an id a moment of the timeline. */
export interface WayBack {
  at: number;
  snapshotId?: string;
}

export function describeLoss(
  loss: Loss,
  { wayBack, hasMoments, dataDir }: { wayBack?: WayBack; hasMoments: boolean; dataDir: string },
): string {
  const iso = (time: number) => new Date(time).toISOString();
  const findings = openFindings(loss);
  // Rows have no restore that is sure to keep later work, and logins none but the whole one.
  const arePaths = findings.every(
    ({ kind, name }) => kind === 'files' || (kind === 'database' && name.includes('/')),
  );
  const restore = ({ at, snapshotId }: WayBack) =>
    commandText(
      [
        'snapshot restore',
        ...(snapshotId ? [snapshotId] : ['--at', iso(at)]),
        ...(arePaths ? findings.flatMap(({ name }) => ['--path', name]) : []),
      ],
      dataDir,
    );
  const how = arePaths
    ? 'restore only what went'
    : 'go back to it, which also takes back later work';
  return [
    `Sudden loss: by ${iso(loss.seen.at)}, ${describeDrops(findings)}.`,
    hasMoments &&
      `To find the moment in the timeline and revert only that, run: ${commandText(['timeline moments'], dataDir)}.`,
    `If it was meant, run: ${commandText(['acknowledge-loss'], dataDir)}.`,
    wayBack
      ? `The state of ${iso(wayBack.at)} is kept. To ${how}, run: ${restore(wayBack)}`
      : 'No snapshot from before is left here, but an off-site copy may be.',
  ]
    .filter(Boolean)
    .join(' ');
}
