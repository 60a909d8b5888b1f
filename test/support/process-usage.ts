import { readdirSync, readFileSync } from 'node:fs';
import { unless } from '../../src/engine/base/errors.js';

const TICK_MS = 10;

/** A process may end while it is being looked at. */
export function unlessGone<T>(look: () => T): T | undefined {
  return unless(['ENOENT', 'ESRCH'], look);
}

/** A process, and after it all that it has started. */
export function processTree(pid = 0): number[] {
  const children = (unlessGone(() => readdirSync(`/proc/${pid}/task`)) ?? []).flatMap(
    (thread) =>
      unlessGone(() => readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8'))?.split(' ') ??
      [],
  );
  return [pid, ...children.filter(Boolean).flatMap((child) => processTree(Number(child)))];
}

export function signalEach(pids: number[], signal: NodeJS.Signals): void {
  for (const pid of pids.filter((pid) => pid > 0)) unlessGone(() => process.kill(pid, signal));
}

/** The memory of a process and all that it has started, with shared pages counted once (PSS). */
export function proportionalBytes(pid = 0): number {
  return processTree(pid).reduce((sum, member) => {
    const rollup = unlessGone(() => readFileSync(`/proc/${member}/smaps_rollup`, 'utf8'));
    return sum + 1024 * Number(/^Pss:\s*(\d+)/m.exec(rollup ?? '')?.[1] ?? 0);
  }, 0);
}

/** What a process has used since its start, as Linux reports it. Threads that have ended count too. */
export function usageOf(pid = 0) {
  const read = (name: string) => readFileSync(`/proc/${pid}/${name}`, 'utf8');
  const bytes = (field: string) =>
    1024 * Number(new RegExp(`${field}:\\s*(\\d+)`).exec(read('status'))?.[1]);
  const [userTicks, systemTicks] = read('stat').replace(/.*\) /, '').split(' ').slice(11);
  return {
    cpuMs: TICK_MS * (Number(userTicks) + Number(systemTicks)),
    peakBytes: bytes('VmHWM'),
    residentBytes: bytes('VmRSS'),
    descriptors: readdirSync(`/proc/${pid}/fd`).length,
  };
}
