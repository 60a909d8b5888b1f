import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { unless } from '../../engine/base/errors.js';
import { resolveUserPath } from '../../engine/base/io/paths.js';
import { badSetting } from '../../platform/config/load-config.js';
import { realPathOf } from '../owner/owner.js';

/**
 * Where the Cells of a host lie: in `above/NAME/below`, for each name that fits `names`. Only one
 * folder varies, since its name is the Cell's id, its vault's name and its unit's instance.
 */
export interface Pattern {
  above: string;
  names: string;
  below: string;
}

const WILDCARD = /[*?]/;
/** These are the ids that Relay's supervisor allows. Each is safe in a path, a key and a unit's name. */
const CELL_NAME = /^[a-z0-9][a-z0-9._-]{0,62}$/i;

export function parsePattern(typed: string): Pattern {
  const folders = resolveUserPath(typed).split('/');
  const at = folders.findIndex((folder) => WILDCARD.test(folder));
  const [above, names = '', below] = [folders.slice(0, at), folders[at], folders.slice(at + 1)];
  if (at < 2 || names.includes('**') || below.some((folder) => WILDCARD.test(folder)))
    throw badSetting(
      `--each takes a path in which one folder's name has a * or a ?, in quotes, such as '/home/relay/.relay-host/cells/*/data'`,
    );

  return { above: realPathOf(above.join('/')), names, below: below.join('/') };
}

export const rootOf = ({ above, below }: Pattern, name: string) => join(above, name, below);

export const patternText = (pattern: Pattern) => rootOf(pattern, pattern.names);

export const isCellName = (name: string) => CELL_NAME.test(name);

/** As in a shell, a wildcard passes over hidden folders. */
export function fits({ names }: Pattern, name: string): boolean {
  const literal = names.replace(/[\\^$.+()[\]{}|]/g, String.raw`\$&`);
  const shape = new RegExp(`^${literal.replaceAll('*', '.*').replaceAll('?', '.')}$`, 's');
  return !name.startsWith('.') && shape.test(name);
}

/** The name of the Cell at `root`, if that lies where the pattern's Cells do. */
export function nameAt(pattern: Pattern, root: string): string | undefined {
  const [name = ''] = root.slice(pattern.above.length + 1).split('/');
  return isCellName(name) && rootOf(pattern, name) === root ? name : undefined;
}

/** The names that lead to a folder today. */
export function namesFound(pattern: Pattern): string[] {
  const isFolder = (name: string) =>
    unless(['ENOENT', 'ENOTDIR'], () => statSync(rootOf(pattern, name)))?.isDirectory();
  const names = unless(['ENOENT'], () => readdirSync(pattern.above)) ?? [];
  return names.filter((name) => fits(pattern, name) && isFolder(name)).sort();
}
