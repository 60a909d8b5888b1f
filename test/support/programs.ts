import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

export function findProgram(name: string, path = process.env.PATH ?? ''): string | undefined {
  return path
    .split(delimiter)
    .map((directory) => join(directory, name))
    .find((path) => existsSync(path));
}

/** A test that mounts needs both programs, and the right to a namespace of its own. */
export const mayMount = () => spawnSync('unshare', ['--mount', 'mount', '--version']).status === 0;
