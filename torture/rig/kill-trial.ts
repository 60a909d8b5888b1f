import { listBackups } from './backups.js';
import { examine } from './examine.js';
import { type Operation, ownSteps } from './operations.js';
import type { Random } from './random.js';
import type { Rig } from './rig.js';
import type { Fault, FaultReport } from './shim.js';
import { Traffic, type Write } from './traffic.js';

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

  await traffic.acknowledgedSince(0);
  rig.shim.arm({ effect: 'kill', nth: plan.nth, among: plan.among ?? ownSteps(operation) });
  const sentAt = performance.now();
  const answer = await operation.run().catch(() => undefined);
  const answeredAt = answer ? performance.now() : Infinity;
  const report = rig.shim.disarm();
  if (answer && !report.struck) await traffic.acknowledgedSince(answeredAt);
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
