import { type Backups, examineBackups } from './backups.js';
import { about, type Content, departures, type Facts } from './content.js';
import { examineKey, examineWriteKeys } from './keys.js';
import { leftovers } from './leftovers.js';
import type { Operation } from './operations.js';
import type { Rig } from './rig.js';
import type { Write, Writes } from './traffic.js';

/** All that the clients know once the server is dead. */
export interface History {
  operation: Operation;
  before: Facts;
  backups: Backups;
  traffic: Writes;
  sentAt: number;
  /** Infinity if it never answered. */
  answeredAt: number;
}

/** Checks a server that has started after a crash against all that the clients were told before it. */
export async function examine(rig: Rig, history: History) {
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
    factsAfter:
      operation.replaces &&
      traffic.applyTo(operation.replaces(history.before), (write) =>
        write.answeredAt < sentAt ? (operation.keepsWrites ?? false) : undefined,
      ),
  });
  return {
    state,
    problems: [
      ...about('the Cell', problems),
      ...backups.problems,
      ...(backups.safety ? writesInNeither(traffic.writes, live.facts, backups.safety) : []),
      ...unfinished.map(({ id }) => `snapshot ${id} is still in progress`),
      ...litter,
      ...(await examineWriteKeys(rig, traffic.writes, live.facts)),
      ...(operation.key ? await examineKey(rig, operation.key, state === 'new') : []),
      ...((await operation.check?.(answeredAt < Infinity, state)) ?? []),
    ],
  };
}

/** All old or all new, each with the writes that belong to it. Once acknowledged, it has to be new. */
function judgeCell(live: Content, { operation, before, traffic, sentAt, answeredAt }: History) {
  const asOld = departures(live, ...traffic.applyTo(before, () => true));
  if (!operation.replaces) return { state: 'old', problems: asOld } as const;

  const outlivesIt = (write: Write) =>
    operation.keepsWrites ??
    (write.answeredAt < sentAt ? false : write.sentAt > answeredAt || undefined);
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
