import { readdirSync, readFileSync } from 'node:fs';

const TICK_MS = 10;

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
