import { lstatSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { unless } from '../errors.js';

/** A dangling link exists too. Unlike `existsSync`, it throws when it cannot tell. */
export function pathExists(path: string): boolean {
  return unless(['ENOTDIR'], () => lstatSync(path, { throwIfNoEntry: false })) !== undefined;
}

/** A service manager or an .env file does not expand `~`. */
export function resolveUserPath(path: string): string {
  return resolve(path.replace(/^~(?=$|\/)/, homedir));
}

/** Where a path leads once links are followed, as far as they can be. It need not exist. */
async function realLocation(path: string): Promise<string> {
  return realpath(path).catch(async () => join(await realLocation(dirname(path)), basename(path)));
}

export async function liesIn(path: string, ...directories: string[]): Promise<boolean> {
  const [location, bounds] = [
    await realLocation(path),
    await Promise.all(directories.map(realLocation)),
  ];
  return bounds.some((bound) => relative(bound, location).split(sep)[0] !== '..');
}
