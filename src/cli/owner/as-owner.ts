// Whatever a Cell holds may be written by agents that nobody trusts: its links, its settings and
// its databases. So root opens nothing in another user's Cell. It prepares what that user needs,
// and the work is then done with that user's rights alone.

import { spawn } from 'node:child_process';
import { accessSync, constants, lstatSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DATABASE_FILE, OPS_DATABASE_FILE, STATE_DIR } from '../../engine/base/cell-layout.js';
import { CodedError, messageOf } from '../../engine/base/errors.js';
import { packagePath } from '../../engine/base/package-info.js';
import {
  type TaskCall,
  type TaskOutcome,
  type TaskRunner,
  taskRunner,
} from '../../engine/base/workers/task-call.js';
import { shellWord } from '../../engine/policy/command-text.js';
import type { Environment } from '../../platform/config/app-config.js';
import { become, closedFolderAbove, makeFolderFor, type Owner } from './owner.js';
import { outermost, programPaths, type View, viewUnavailable } from './view.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** All that root gives to the work of an owner. The view lists only what the work itself needs. */
export interface Grant extends View {
  owner: Owner;
  /** The Cell, or whichever folder the work is on. */
  folder: string;
  variables: Environment;
  /** It is handed over in memory, since a link in the Cell could lead to a file. */
  identity?: { file: string; text: string };
}

export interface Order {
  grant: Grant;
  view?: View;
  call: TaskCall;
}

export interface ChildOptions {
  /** The process is killed after this long, since the Cell can make it wait for ever. */
  timeoutMs?: number;
  /** Work that needs much room for scratch files gets it here, and otherwise in the system's folder. */
  scratchIn?: string;
}

export function viewOf({ owner, hidden, writable, ...grant }: Grant): View {
  const readable = [...grant.readable, ...programPaths()];
  const closed = [...writable, ...readable].flatMap((path) => closedFolderAbove(path, owner) ?? []);
  return { hidden: outermost([...hidden, ...closed]), writable, readable };
}

/** It is undefined if the owner can reach all that the work needs, and nothing is to be hidden. */
export function viewFor(grant: Grant): View | undefined {
  const view = viewOf(grant);
  return view.hidden.length > 0 ? view : undefined;
}

/** Makes this process the owner's, for good. */
export async function accept({ owner, folder, variables, identity }: Grant): Promise<void> {
  const program = [packagePath('package.json'), packagePath('dist/src/main.js')];
  become(owner);
  Object.assign(process.env, variables);
  const barred = program.find((path) => !mayUse(path, constants.R_OK));
  if (barred ?? !mayUse(process.execPath, constants.X_OK))
    throw new CodedError(
      'forbidden',
      'PROGRAM_UNREADABLE',
      `The Cell’s owner, uid ${owner.uid}, may not read this program`,
      { detail: `run chmod -R a+rX ${shellWord(barred ? packagePath() : process.execPath)}` },
    );
  assertNothingOfRoots(folder, owner);
  if (identity) {
    const { holdIdentityText } = await import('../../engine/offsite/index.js');
    holdIdentityText(identity.file, identity.text);
  }
}

function mayUse(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

/** A database that root has left behind would otherwise look like a fault of the disk. */
function assertNothingOfRoots(folder: string, { uid, gid }: Owner): void {
  const stray = [DATABASE_FILE, OPS_DATABASE_FILE, STATE_DIR, 'snapshots']
    .map((name) => join(folder, name))
    .find(
      (path) =>
        lstatSync(path, { throwIfNoEntry: false })?.uid === 0 && !mayUse(path, constants.W_OK),
    );
  if (stray)
    throw new CodedError(
      'forbidden',
      'CELL_HAS_ROOTS_FILES',
      `${stray} belongs to root, so the Cell’s owner cannot use it`,
      { detail: `run chown -R ${uid}:${gid} ${shellWord(folder)}` },
    );
}

/** Calls the functions of `Module`, each in a process of the owner's. This process stays root. */
export function ownerTasks<Module>(
  module: string,
  grant: Grant,
  options: ChildOptions = {},
): TaskRunner<Module> {
  return taskRunner(module, async (call) => {
    if (!viewFor(grant)) return runChild({ grant, call }, options);
    // The folder around it is root's, so no other Cell of the same uid can look in.
    const closed = await mkdtemp(join(options.scratchIn ?? tmpdir(), '.relay-ops-owner-'));
    try {
      const TMPDIR = join(closed, 'tmp');
      await makeFolderFor(grant.owner, TMPDIR, 0o700);
      const variables = { ...grant.variables, TMPDIR };
      const own = { ...grant, variables, writable: [...grant.writable, TMPDIR] };
      return await runChild({ grant: own, view: viewFor(own), call }, options);
    } finally {
      await rm(closed, { recursive: true, force: true });
    }
  });
}

async function runChild(order: Order, { timeoutMs }: ChildOptions): Promise<TaskOutcome> {
  const node = [process.execPath, packagePath('dist/src/cli/owner/main.js')];
  const [program = '', ...args] = order.view
    ? ['unshare', '--mount', '--propagation', 'slave', ...node]
    : node;
  const child = spawn(program, args, {
    stdio: ['inherit', 'inherit', 'inherit', 'ipc'],
    serialization: 'advanced',
    timeout: timeoutMs,
    killSignal: 'SIGKILL',
  });
  let outcome: TaskOutcome | undefined;
  let received: NodeJS.Signals | undefined;
  let hasStarted = false as boolean;
  const pass = (signal: NodeJS.Signals) => {
    received = signal;
    // A terminal has interrupted the child too, and a second interrupt would cut its clearing up short.
    if (signal !== 'SIGINT' || !(process.stdin.isTTY || process.stderr.isTTY)) child.kill(signal);
  };
  for (const signal of SIGNALS) process.on(signal, pass);
  child.on('message', (message: TaskOutcome | 'ready') => {
    if (message === 'ready') child.send(order);
    else outcome = message;
    hasStarted = true;
  });
  const ending = await new Promise<string>((resolve) =>
    child
      .on('error', (error) => resolve(messageOf(error)))
      .on('close', (code, signal) => resolve(`${program} ended with ${signal ?? code ?? ''}`)),
  );
  for (const signal of SIGNALS) process.off(signal, pass);

  if (received && !(outcome && 'value' in outcome)) {
    throw new CodedError('failed', INTERRUPTED, 'The command was interrupted.');
  }
  if (outcome) return outcome;
  if (!hasStarted && order.view && !child.killed) throw viewUnavailable(ending);
  const cause = child.killed ? `it took over ${(timeoutMs ?? 0) / 1000} s` : ending;
  throw new CodedError(
    'failed',
    'OWNER_WORK_FAILED',
    `The work on the Cell was cut off: ${cause}.`,
  );
}

/** Work on many Cells goes on after any failure but this. */
export const INTERRUPTED = 'COMMAND_INTERRUPTED';
