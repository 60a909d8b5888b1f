import { cpus, freemem, loadavg, totalmem } from 'node:os';
import { basename } from 'node:path';
import { gitBranch } from './launch-directory.js';
import type { HostDto } from './telemetry.dto.js';

/** A platform that does not report a figure gives 0 for it. */
function percent(part: number, whole: number): number | null {
  return part > 0 && whole > 0 ? Math.round((100 * part) / whole) : null;
}

export async function describeHost(cwd: string): Promise<HostDto> {
  return {
    cwd,
    folderName: basename(cwd),
    branch: await gitBranch(cwd),
    cpuLoadPct: percent(loadavg()[0] ?? 0, cpus().length),
    memUsedPct: percent(totalmem() - freemem(), totalmem()),
  };
}
