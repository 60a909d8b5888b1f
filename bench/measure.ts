import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Answer, Http } from '../test/support/http.js';
import { type ServerProcess, serveProcess } from '../test/support/process.js';
import { proportionalBytes, usageOf } from '../test/support/process-usage.js';
import type { Figure } from './suite.js';

export const run = promisify(execFile);

export async function withServer<T>(
  root: string,
  work: (server: ServerProcess) => Promise<T>,
): Promise<T> {
  const server = await serveProcess(root, { RELAY_LOG_LEVEL: 'warn' });
  try {
    return await work(server);
  } finally {
    await server.command.stop();
  }
}

/** So that one contender does not pay for flushing what another has written. */
export async function settleDisk(): Promise<void> {
  await run('sync');
}

/** As `du` counts it, so a hard-linked file counts once. */
export async function diskMegabytes(path: string): Promise<number> {
  return (parseInt((await run('du', ['-sk', path])).stdout, 10) * 1024) / 1e6;
}

export async function seconds(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;
}

/** Every reading of every run, by name. */
export class Readings extends Map<string, number[]> {
  add(name: string, value: number): void {
    this.set(name, [...(this.get(name) ?? []), value]);
  }

  async time(name: string, work: () => Promise<unknown>): Promise<void> {
    await settleDisk();
    this.add(name, await seconds(work));
  }
}

/** A new snapshot is checked, and compared with the one before, in the background. That must not be timed as part of what follows it. */
export async function untilVerified(http: Http, id: string): Promise<void> {
  for (const deadline = Date.now() + 600_000; Date.now() < deadline;) {
    const answer = await succeeded(http.get(`/api/snapshots/${id}`));
    if ((answer.body as { verifiedAt: string | null }).verifiedAt) {
      const status = await succeeded(http.get('/api/snapshots/status'));
      if (!status.bytes.includes('NOT_COMPARED')) return;
    }
    await sleep(50);
  }
  throw new Error(`Snapshot ${id} was never verified`);
}

/** A failed request is fast, so it must never be timed as a result. */
export async function succeeded(request: Promise<Answer>): Promise<Answer> {
  const answer = await request;
  if (answer.status >= 300) throw new Error(`HTTP ${answer.status}: ${answer.bytes.toString()}`);
  return answer;
}

/** Resident memory in MB, now or at its highest. */
export function residentMegabytes({ command }: ServerProcess, when: 'now' | 'peak'): number {
  const { residentBytes, peakBytes } = usageOf(command.child.pid);
  return (when === 'now' ? residentBytes : peakBytes) / 1e6;
}

const SAMPLE_EVERY_MS = 100;
const MINUTE_MS = 60_000;

/** Samples the memory of a server and all of its processes together, by PSS, in MB. */
export class MemoryWatch {
  private readonly before: number;
  private peak = 0;
  private readonly timer: NodeJS.Timeout;

  constructor(private readonly server: ServerProcess) {
    this.before = this.sample();
    this.timer = setInterval(() => this.sample(), SAMPLE_EVERY_MS).unref();
  }

  /** Gives the peak since the watch began. */
  stop(): number {
    clearInterval(this.timer);
    this.sample();
    return this.peak;
  }

  /** Waits for a minute, and gives the memory then over that when the watch began. */
  async afterAMinute(): Promise<number> {
    await sleep(MINUTE_MS);
    return this.sample() / this.before;
  }

  private sample(): number {
    const megabytes = proportionalBytes(this.server.command.child.pid) / 1e6;
    this.peak = Math.max(this.peak, megabytes);
    return megabytes;
  }
}

export function peakMemory(value: number, scale: number): Figure {
  const name = 'peak memory of all processes, by PSS';
  return { name, value, unit: 'MB', atMost: scale > 1 ? 500 : 350 };
}

export function memoryAfterwards(value: number): Figure {
  return { name: 'memory a minute later, over that before', value, unit: 'x', atMost: 1.2 };
}

/** Times `work` while asking for liveness every 20 ms. */
export async function underProbe(
  http: Http,
  work: () => Promise<unknown>,
): Promise<{ seconds: number; worstLiveMs: number }> {
  const probe = () => seconds(() => succeeded(http.get('/api/health/live')));
  await probe();
  const answers: Promise<number>[] = [];
  const timer = setInterval(() => answers.push(probe()), 20);
  const elapsed = await seconds(work).finally(() => clearInterval(timer));
  return { seconds: elapsed, worstLiveMs: 1000 * Math.max(0, ...(await Promise.all(answers))) };
}
