import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Answer, Http } from '../test/support/http.js';
import { type ServerProcess, serveProcess } from '../test/support/process.js';
import { usageOf } from '../test/support/process-usage.js';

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

/** A new snapshot is checked in the background. That must not be timed as part of what follows it. */
export async function untilVerified(http: Http, id: string): Promise<void> {
  for (const deadline = Date.now() + 600_000; Date.now() < deadline;) {
    const answer = await succeeded(http.get(`/api/snapshots/${id}`));
    if ((answer.body as { verifiedAt: string | null }).verifiedAt) return;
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
