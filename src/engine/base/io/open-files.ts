import {
  type BigIntStats,
  constants,
  fstatSync,
  lstatSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { getEnvironmentData } from 'node:worker_threads';
import { inodeOf } from './steady-read.js';

/** The worker process tells its threads under this key whose work they do. */
export const OWNER_PID = 'ownerPid';

let outputs: (string | undefined)[] | undefined;

/**
 * A process, other than this program's own, that has one of `paths` open for writing.
 * Only Linux tells, and only of the processes that this user may inspect.
 */
export function findWriter(
  root: string,
  paths: string[],
): { pid: number; path: string } | undefined {
  // By name first, since looking at a file on a dead mount would hang.
  const byName = new Map<string, string[]>();
  for (const path of paths)
    if (!byName.get(basename(path))?.push(path)) byName.set(basename(path), [path]);
  const pids = paths.length > 0 ? (ifVisible(() => readdirSync('/proc')) ?? []) : [];
  for (const pid of pids.map(Number).filter((pid) => pid > 0 && !isOurs(pid))) {
    for (const fd of ifVisible(() => readdirSync(`/proc/${pid}/fd`)) ?? []) {
      const link = `/proc/${pid}/fd/${fd}`;
      const path = ifVisible(() =>
        byName
          .get(basename(readlinkSync(link)))
          ?.find((candidate) => isWritingTo(link, join(root, candidate))),
      );
      if (path !== undefined) return { pid, path };
    }
  }
  return undefined;
}

/** Whether this process's own output goes to the file. */
export function isOwnOutput(stats: BigIntStats): boolean {
  outputs ??= [1, 2].map((fd) => ifVisible(() => inodeOf(fstatSync(fd, { bigint: true }))));
  return outputs.includes(inodeOf(stats));
}

/** The mode of a descriptor's link is that with which its file was opened. */
function isWritingTo(link: string, file: string): boolean {
  return (
    (lstatSync(link).mode & constants.S_IWUSR) !== 0 &&
    inodeOf(statSync(link, { bigint: true })) === inodeOf(lstatSync(file, { bigint: true }))
  );
}

function isOurs(pid: number): boolean {
  const status = ifVisible(() => readFileSync(`/proc/${pid}/status`, 'utf8'));
  const owner = (getEnvironmentData(OWNER_PID) as number | undefined) ?? process.pid;
  const isChildOf = (parent: number) => status?.includes(`\nPPid:\t${parent}\n`) ?? false;
  return pid === owner || isChildOf(owner) || isChildOf(process.pid);
}

/** Processes end and descriptors close while they are listed. */
function ifVisible<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}
