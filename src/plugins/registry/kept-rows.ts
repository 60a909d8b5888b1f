import { basename } from 'node:path';
import { type ItemKind, type Plugin, ROW_ID_PREFIX } from '../loading/plugin.js';

export const ROWS_KEPT = 'Stored tables and schedules are kept as they were until this is mended';

/** By plugin id, the folder in which it was last seen. */
export type KnownFolders = Record<string, string>;

/**
 * The plugins whose faults may hide the file that defines a row. Only without any has the row's
 * item been removed.
 */
export function keepersOf(
  row: { id: string; kind: ItemKind },
  plugins: Plugin[],
  folders: KnownFolders,
): Plugin[] {
  const [pluginId = ''] = row.id.slice(ROW_ID_PREFIX.length).split(':');
  const lastFolder = Object.hasOwn(folders, pluginId) ? folders[pluginId] : undefined;
  // Of two folders with one id, the first has it.
  const owner = plugins.find((plugin) => plugin.id === pluginId && isIdentified(plugin));
  const suspects = plugins.filter(
    (plugin) =>
      !isIdentified(plugin) &&
      (plugin.id === lastFolder || (!owner && (plugin.id === pluginId || !lastFolder))),
  );
  return owner?.unread.includes(row.kind) ? [owner, ...suspects] : suspects;
}

/** A folder without a valid manifest goes by its name, and keeps the id that it last had. */
export function foldersOf(plugins: Plugin[], before: KnownFolders): KnownFolders {
  const unidentified = plugins.filter((plugin) => !isIdentified(plugin)).map(({ id }) => id);
  return Object.fromEntries([
    ...plugins
      .filter(isIdentified)
      .reverse()
      .map(({ id, rootDir }) => [id, basename(rootDir)] as const),
    ...Object.entries(before).filter(([, folder]) => unidentified.includes(folder)),
  ]);
}

const isIdentified = ({ unread }: Plugin) => !unread.includes('manifest');
