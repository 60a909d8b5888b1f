import { spawnSync } from 'node:child_process';
import { closeSync, existsSync, fstatSync, mkdirSync, openSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { CodedError } from '../../engine/base/errors.js';
import { packagePath } from '../../engine/base/package-info.js';
import { ancestry, isWithin } from './owner.js';

/**
 * What a process sees of the file system: all of it, but with the `hidden` folders emptied, and
 * the other paths put back where they were. That lets the owner of a Cell reach it below a folder
 * that is closed to them, and leaves a link in the Cell nothing of the neighbours' to lead to.
 *
 * Every view lacks `/proc`, since `/proc/PID/root` leads into any container that runs as the same
 * uid. A unit asks systemd for its view, and a command makes its own in a mount namespace.
 */
export interface View {
  hidden: string[];
  writable: string[];
  readable: string[];
}

/** Leaves out each path that lies in another. */
export function outermost(paths: string[]): string[] {
  const all = [...new Set(paths)].sort();
  return all.filter((path) => !all.some((other) => other !== path && isWithin(path, other)));
}

/** Node, this package and its libraries, from which threads and child processes load at any time. */
export function programPaths(): string[] {
  const library = createRequire(import.meta.url).resolve('better-sqlite3');
  const libraries = ancestry(library).find((folder) => folder.endsWith('/node_modules'));
  const nodeLibraries = join(process.execPath, '../../lib');
  const paths = [process.execPath, nodeLibraries, packagePath(), libraries ?? library];
  return outermost(paths.filter((path) => existsSync(path)).map((path) => realpathSync(path)));
}

/** Without `/proc`, the loader needs this to find the libraries that lie beside Node, as conda's do. */
export const LOADER_VARIABLES = { LD_ORIGIN_PATH: dirname(process.execPath) };

/** It needs root's rights, and a mount namespace that this process has to itself. */
export function enterView({ hidden, writable, readable }: View): void {
  // Each path is opened while it can still be seen, and then mounted from its descriptor.
  const shown = [...new Set([...readable, ...writable])]
    .filter((path) => hidden.some((folder) => isWithin(path, folder)))
    .sort()
    .map((path) => ({ path, source: openSync(path, 'r') }));
  // The folders of root's own PATH may be among those that are about to be hidden.
  process.env.PATH = [process.env.PATH ?? [], '/usr/bin', '/bin'].flat().join(':');
  Object.assign(process.env, LOADER_VARIABLES);
  const umask = process.umask(0o022);
  for (const folder of hidden) mount(['-t', 'tmpfs', '-o', 'mode=755', 'tmpfs', folder]);
  for (const { path, source } of shown) {
    const isFolder = fstatSync(source).isDirectory();
    mkdirSync(isFolder ? path : dirname(path), { recursive: true });
    if (!existsSync(path)) closeSync(openSync(path, 'w'));
    const options = writable.includes(path) ? 'rbind' : 'rbind,ro';
    mount(['--no-canonicalize', '-o', options, '/proc/self/fd/3', path], source);
    closeSync(source);
  }
  mount(['-t', 'tmpfs', '-o', 'mode=000', 'tmpfs', '/proc']);
  process.umask(umask);
}

function mount(args: string[], source?: number): void {
  const { status, stderr, error } = spawnSync('mount', ['--no-mtab', ...args], {
    stdio: ['ignore', 'ignore', 'pipe', source ?? 'ignore'],
    encoding: 'utf8',
  });
  if (status !== 0) throw viewUnavailable(error?.message ?? stderr.trim());
}

export function viewUnavailable(cause: string): CodedError {
  return new CodedError(
    'failed',
    'ISOLATION_UNAVAILABLE',
    `The Cell could not be set apart for its owner (${cause})`,
    {
      detail:
        'that takes Linux, its programs unshare and mount, and the right to mount, which root in a container usually lacks.',
    },
  );
}
