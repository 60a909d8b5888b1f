// An incident is the trouble of one subject, from its first sign until the subject has stayed well
// for a while. It costs one alert when it begins and one when it ends. A subject is a vault, the
// bundles, another job, or a reason that no job accounts for. So a store that takes five jobs down
// with it is one incident, and a standing incident never hides a different one.

import { z } from 'zod';
import { isTroubled, type JobStatus } from './jobs.js';
import type { Reason } from './reasons.js';
import { VERDICTS, type Verdict } from './verdict.js';

const MINUTE = 60_000;
/** How long a subject must stay well. Each relapse doubles that, so one that flaps is not announced again. */
const [FIRST_CALM_MS, LONGEST_CALM_MS] = [MINUTE, 30 * MINUTE];
/** Trouble that returns within this time of an incident's end counts as a relapse. */
const REMEMBERED_MS = 60 * MINUTE;
/** After sleep the network needs a moment, and the jobs one to catch up. */
const WAKING_MS = 90_000;

/** These reasons come and go by themselves. Any other ends at once, since someone has put it right. */
const PASSING = /_(LAGGING|FAILING|FAILED|UNREACHABLE|UNSAVED)$|^LOW_DISK$/;

const incidentSchema = z.object({
  /** The job whose alert began it. */
  job: z.string().optional(),
  relapses: z.number(),
  wellSince: z.number().optional(),
  endedAt: z.number().optional(),
});
type Incident = z.infer<typeof incidentSchema>;

/** What the receiver of the alerts knows. */
export interface Told {
  verdict?: Verdict;
  incidents: Record<string, Incident>;
}

/** Earlier releases stored the names of the jobs and the codes of the reasons. */
export const toldSchema = z
  .object({
    verdict: z.enum(VERDICTS).optional(),
    incidents: z.record(z.string(), incidentSchema).optional(),
    troubledJobs: z.array(z.string()).default([]),
    reasons: z.array(z.string()).default([]),
  })
  .transform(({ verdict, incidents, troubledJobs, reasons }): Told => {
    const earlier = [
      ...troubledJobs.map((job) => [targetOf(job), { job, relapses: 0 }] as const),
      ...reasons.map((code) => [code, { relapses: 0 }] as const),
    ];
    // Of several jobs of one target, the first names the incident.
    return { verdict, incidents: incidents ?? Object.fromEntries<Incident>(earlier.reverse()) };
  });

export interface Picture {
  jobs: readonly JobStatus[];
  /** It is undefined while it cannot be read. The jobs are reported all the same. */
  status?: { verdict: Verdict; reasons: Reason[] };
  /** When the machine last woke or started, if it is one that sleeps. */
  wokeAt?: number;
}

export interface News {
  /** What to send: the state of a job, or the verdict. */
  about?: { job: string } | 'verdict';
  /** What the receiver knows once that has arrived. */
  told: Told;
  /** When time alone may make news. */
  nextAt: number;
}

/** Gives at most one alert. Once that has arrived, ask again. */
export function nextNews(before: Told, picture: Picture, now: number): News {
  const { status, wokeAt = -Infinity } = picture;
  const troubles = troublesOf(picture);
  const incidents = follow(before.incidents, troubles, status !== undefined, now);
  const open = () => Object.entries(incidents).filter(([, { endedAt }]) => endedAt === undefined);
  const begin = (subject: string, job?: JobStatus) => {
    const relapses = (incidents[subject]?.relapses ?? -1) + 1;
    incidents[subject] = { ...(job && { job: job.name }), relapses };
  };

  const untold = [...troubles].filter(([subject]) => !open().some(([name]) => name === subject));
  const isWaking = now >= wokeAt && now < wokeAt + WAKING_MS;
  const fresh = untold.filter(([subject, job]) => !isWaking || !mayComeOfSleep(subject, job));
  const isHeldBack = fresh.length < untold.length;

  const news = (about?: News['about']): News => {
    const isEarly = status?.verdict === 'protected' ? open().length > 0 : isHeldBack && !about;
    const verdict = isEarly ? before.verdict : (status?.verdict ?? before.verdict);
    const isChange = before.verdict !== undefined && verdict !== before.verdict;
    const ends = open().map(([subject, incident]) => endOf(subject, incident, picture));
    return {
      about: about ?? (isChange ? 'verdict' : undefined),
      told: { verdict, incidents },
      nextAt: Math.min(...ends, isHeldBack ? wokeAt + WAKING_MS : Infinity),
    };
  };

  const reasons = fresh.flatMap(([subject, job]) => (job ? [] : subject));
  // A first verdict is no news, unless it is the first because the record of the others was lost.
  const isFirst = before.verdict === undefined && !reasons.includes('CATALOGUE_DAMAGED');
  const [subject, job] = fresh.find(([, one]) => one) ?? [];
  if (isFirst || !job) for (const code of reasons) begin(code);
  if (subject && job) {
    begin(subject, job);
    return news({ job: job.name });
  }
  if (reasons.length > 0 && !isFirst) return news('verdict');

  const over = open().filter(([name, incident]) => now >= endOf(name, incident, picture));
  const ofJob = over.find(([, incident]) => incident.job);
  for (const [name, { job: opener, relapses }] of over)
    if (!opener || name === ofJob?.[0]) incidents[name] = { relapses, endedAt: now };
  return news(ofJob?.[1].job ? { job: ofJob[1].job } : undefined);
}

/** Each subject that is in trouble, with the job to name for it, if a job is. */
function troublesOf({ jobs, status }: Picture): Map<string, JobStatus | undefined> {
  const codes: string[] = status?.reasons.map(({ code }) => code) ?? [];
  const troubled = jobs.filter((job) => job.watched && isTroubled(job));
  const troubles = new Map<string, JobStatus | undefined>();
  for (const job of troubled) {
    // A job that only runs into a reason, such as a damaged snapshot, shares that reason's incident.
    const reason = !job.reason && codes.find((code) => code === job.failure?.code);
    const subject = reason || targetOf(job.name);
    if (!troubles.get(subject)?.failure) troubles.set(subject, job);
  }
  const accountedFor = [
    'OVERDUE',
    'JOB_FAILED',
    ...troubled.flatMap(({ reason }) => reason?.code ?? []),
  ];
  for (const code of codes)
    if (!accountedFor.includes(code) && !troubles.has(code)) troubles.set(code, undefined);
  return troubles;
}

function mayComeOfSleep(subject: string, job?: JobStatus): boolean {
  return /^(vault:|bundles$)|_LAGGING$/.test(subject) || (job !== undefined && !job.failure);
}

function targetOf(job: string): string {
  return job.replace(/^vault-\w+:/, 'vault:').replace(/^bundle(-\w+)?$/, 'bundles');
}

/** Notes which subjects have got well or have relapsed, and forgets old incidents. */
function follow(
  incidents: Told['incidents'],
  troubles: Map<string, unknown>,
  areReasonsKnown: boolean,
  now: number,
): Told['incidents'] {
  const entries = Object.entries(incidents).flatMap(([subject, incident]): [string, Incident][] => {
    const { wellSince, endedAt, ...rest } = incident;
    if (endedAt !== undefined) return now - endedAt < REMEMBERED_MS ? [[subject, incident]] : [];
    if (!incident.job && !areReasonsKnown) return [[subject, incident]];
    if (!troubles.has(subject))
      return [[subject, { ...rest, wellSince: Math.min(wellSince ?? now, now) }]];
    return [[subject, { ...rest, relapses: rest.relapses + Number(wellSince !== undefined) }]];
  });
  // A vault that is catching up after an outage lags, which is part of the same incident.
  if (entries.some(([subject, { endedAt }]) => subject.startsWith('vault:') && !endedAt))
    troubles.delete('VAULT_LAGGING');
  return Object.fromEntries(entries);
}

function endOf(subject: string, { job, relapses, wellSince }: Incident, { jobs }: Picture): number {
  if (wellSince === undefined) return Infinity;
  const mayReturn = job
    ? jobs.some(({ name, enabled }) => name === job && enabled)
    : PASSING.test(subject);
  return wellSince + (mayReturn ? Math.min(FIRST_CALM_MS * 2 ** relapses, LONGEST_CALM_MS) : 0);
}
