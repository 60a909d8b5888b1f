import { realpath } from 'node:fs/promises';
import { basename, dirname, join, relative, sep } from 'node:path';
import { type CellLayout, INCLUDED_DIRS } from '../../cell-layout.js';
import { lookAt } from '../destinations/knock.js';

/** Where a path leads once links are followed, as far as they can be. It need not exist. */
async function realLocation(path: string): Promise<string> {
  return realpath(path).catch(async () => join(await realLocation(dirname(path)), basename(path)));
}

/** Any of them may be on a mount that hangs. */
const locate = (path: string) => lookAt(path, realLocation);

export async function liesIn(path: string, ...directories: string[]): Promise<boolean> {
  const [place, bounds] = await Promise.all([locate(path), Promise.all(directories.map(locate))]);
  return bounds.some((bound) => relative(bound, place).split(sep)[0] !== '..');
}

/** An included directory may be a link to elsewhere, and is part of the Cell all the same. */
export function liesInCell(path: string, { root }: CellLayout): Promise<boolean> {
  return liesIn(path, root, ...INCLUDED_DIRS.map((name) => join(root, name)));
}
