import { realpath } from 'node:fs/promises';
import { basename, dirname, join, relative, sep } from 'node:path';
import { type CellLayout, INCLUDED_DIRS } from '../../cell-layout.js';
import { assertAnswers } from '../destinations/knock.js';

/** Where a path leads once links are followed, as far as they can be. It need not exist. */
async function realLocation(path: string): Promise<string> {
  return realpath(path).catch(async () => join(await realLocation(dirname(path)), basename(path)));
}

/** Either may be on a mount that hangs. */
export async function liesIn(path: string, directory: string): Promise<boolean> {
  await Promise.all([path, directory].map(assertAnswers));
  const way = relative(await realLocation(directory), await realLocation(path));
  return way.split(sep)[0] !== '..';
}

/** An included directory may be a link to elsewhere, and is part of the Cell all the same. */
export async function liesInCell(path: string, { root }: CellLayout): Promise<boolean> {
  const directories = [root, ...INCLUDED_DIRS.map((name) => join(root, name))];
  return (await Promise.all(directories.map((directory) => liesIn(path, directory)))).some(Boolean);
}
