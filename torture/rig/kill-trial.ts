import { type Backups, examineBackups, listBackups } from './backups.js';
import { about, type Content, departures, type Facts } from './content.js';
import { leftovers } from './leftovers.js';
import type { Operation } from './operations.js';
import type { Random } from './random.js';
import type { Rig } from './rig.js';
import type { Fault, FaultReport } from './shim.js';
import { Traffic, type Write } from './traffic.js';
import { until } from './until.js';

export interface KillPlan extends Omit<Fault, 'effect'> {
  /** Runs while the server is dead. */
  meddle?: () => void;
}

export interface KillResult extends FaultReport {
  /** The server died before the operation had answered. */
  inside: boolean;
  /** Which state the next start showed. */
  state: 'old' | 'new';
  writes: Write[];
  violations: string[];
}

/** All that the clients know once the server is dead. */
interface History {
  operation: Operation;
  before: Facts;
  backups: Backups;
  traffic: Traffic;
  sentAt: number;
  /** Infinity if it never answered. */
  answeredAt: number;
}

/**
 * Runs an operation under traffic, kills the server at the planned step, or soon after the answer
 * if there are fewer steps, and checks what the next start shows.
 */
export async function killTrial(
  rig: Rig,
  operation: Operation,
  plan: KillPlan,
  random: Random,
): Promise<KillResult> {
  const { facts: before, documents } = rig.content();
  const backups = await listBackups(rig);
  const traffic = new Traffic(rig, documents, random);
  const acknowledgedSince = (time: number) =>
    until('a write to be acknowledged', () =>
      traffic.writes.some(({ sentAt, outcome }) => outcome === 'acknowledged' && sentAt > time),
    );

  await acknowledgedSince(0);
  rig.shim.arm({ effect: 'kill', nth: plan.nth, among: plan.among ?? operation.among });
  const sentAt = performance.now();
  const answer = await operation.run().catch(() => undefined);
  const answeredAt = answer ? performance.now() : Infinity;
  const report = rig.shim.disarm();
  if (answer && !report.struck) await acknowledgedSince(answeredAt);
  await Promise.all([traffic.stop(), rig.kill()]);
  plan.meddle?.();
  await rig.start();
  await operation.finish?.();

  const violations = [...traffic.problems];
  if (!answer && !report.struck)
    violations.push('the operation ended without an answer, and not by the kill');
  if (answer && answer.status >= 300)
    violations.push(`the operation failed: ${answer.bytes.toString()}`);
  const { state, problems } = await examine(rig, {
    operation,
    before,
    backups,
    traffic,
    sentAt,
    answeredAt,
  });
  return {
    ...report,
    inside: !answer,
    state,
    writes: traffic.writes,
    violations: [...violations, ...problems],
  };
}

async function examine(rig: Rig, history: History) {
  const { operation, traffic, sentAt, answeredAt } = history;
  const litter = await leftovers(rig);
  const unfinished = (await rig.snapshots()).filter(({ status }) => status === 'in_progress');
  const live = rig.content();
  const { state, problems } = judgeCell(live, history);
  const backups = await examineBackups(rig, {
    operation,
    before: history.backups,
    succeeded: state === 'new' || answeredAt < Infinity,
    facts: traffic.applyTo(history.before, (write) => write.answeredAt < sentAt || undefined),
  });
  return {
    state,
    problems: [
      ...about('the Cell', problems),
      ...backups.problems,
      ...(backups.safety ? writesInNeither(traffic.writes, live.facts, backups.safety) : []),
      ...unfinished.map(({ id }) => `snapshot ${id} is still in progress`),
      ...litter,
    ],
  };
}

/** All old or all new, each with the writes that belong to it. Once acknowledged, it has to be new. */
function judgeCell(live: Content, { operation, before, traffic, sentAt, answeredAt }: History) {
  const asOld = departures(live, ...traffic.applyTo(before, () => true));
  if (!operation.replaces) return { state: 'old', problems: asOld } as const;

  const outlivesIt = (write: Write) =>
    write.answeredAt < sentAt ? false : write.sentAt > answeredAt || undefined;
  const asNew = departures(live, ...traffic.applyTo(operation.replaces(before), outlivesIt));
  return answeredAt === Infinity && asOld.length < asNew.length
    ? ({ state: 'old', problems: asOld } as const)
    : ({ state: 'new', problems: asNew } as const);
}

/** A write that overlaps a restore may fall on either side of it, but not between. */
function writesInNeither(writes: Write[], live: Facts, safety: Facts): string[] {
  const shows = ({ facts, effect }: Write, state: Facts) =>
    facts.every((fact) => state.has(fact) === (effect === 'adds'));
  return writes
    .filter(
      (write) => write.outcome === 'acknowledged' && !shows(write, live) && !shows(write, safety),
    )
    .map(
      ({ effect, facts }) =>
        `neither the Cell nor the safety snapshot has the write that ${effect} ${facts.join()}`,
    );
}
