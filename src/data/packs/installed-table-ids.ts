import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { findFile, readDefinition, yamlNames } from '../../platform/definitions/definition-file.js';
import { manifestSchema, type PackTable } from './pack.schemas.js';

/**
 * Relay's `apps/<id>/manifest.yaml` names a pack's tables by their row ids. Giving the new tables
 * the same ids keeps that file right without rewriting it. The result is in the order of `tables`.
 */
export function installedTableIds(
  appDirectory: string,
  tables: PackTable[],
): (string | undefined)[] {
  const unclaimed = new Set(readInstalledTables(appDirectory));
  return tables.map(({ columns }) => {
    const match = [...unclaimed].find((table) => isDeepStrictEqual(table.columns, columns));
    if (match) unclaimed.delete(match);
    return z.uuid().safeParse(match?.id).data;
  });
}

function readInstalledTables(appDirectory: string): PackTable[] {
  try {
    const path = findFile(appDirectory, yamlNames('manifest'));
    return path ? readDefinition(path, manifestSchema).tables : [];
  } catch {
    // Relay ignores such an app too, so there are no ids to keep.
    return [];
  }
}
