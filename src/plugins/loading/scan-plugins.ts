import { basename, join } from 'node:path';
import type { CellLayout } from '../../engine/cell-layout.js';
import { messageOf } from '../../engine/errors.js';
import {
  findFile,
  isReadFault,
  listFolders,
  readDefinition,
  yamlNames,
} from '../../platform/definitions/definition-file.js';
import { BUILT_IN_PROFILES } from './built-in-profiles.js';
import { ItemLoader } from './item-loader.js';
import { type Manifest, manifestSchema, SUPPORTED_API_VERSIONS } from './manifest.schema.js';
import { type Plugin, pluginsDirectory } from './plugin.js';

/** Reads and checks every plugin of the Cell, in name order. It changes nothing and runs no code. */
export function scanPlugins(cell: CellLayout): Plugin[] {
  const directory = pluginsDirectory(cell);
  const sharedProfiles = [...BUILT_IN_PROFILES, ...listFolders(join(cell.root, 'profiles'))];
  const takenIds = new Set<string>();

  return listFolders(directory).map((name) => {
    const rootDir = join(directory, name);
    let manifest = standInManifest(rootDir);
    let reading: Plugin['unread'] = 'manifest';
    try {
      manifest = readManifest(rootDir);
      reading = 'items';
      const { id, apiVersion } = manifest;
      if (takenIds.has(id)) throw new Error('duplicate_plugin_id');
      takenIds.add(id);
      if (!SUPPORTED_API_VERSIONS.includes(apiVersion)) throw new Error('apiVersion_mismatch');
      const items = new ItemLoader(id, rootDir, sharedProfiles).load();
      return { id, manifest, rootDir, ...items, status: 'loaded' };
    } catch (error) {
      const noItems = { profiles: [], blueprints: [], tables: [], schedules: [], warnings: [] };
      return {
        id: manifest.id,
        manifest,
        rootDir,
        ...noItems,
        status: 'disabled',
        error: messageOf(error),
        unread: isReadFault(error) ? reading : undefined,
      };
    }
  });
}

function readManifest(rootDir: string): Manifest {
  const path = findFile(rootDir, yamlNames('plugin'));
  if (!path) throw new Error('missing plugin.yaml');
  return readDefinition(path, manifestSchema);
}

function standInManifest(rootDir: string): Manifest {
  return { id: basename(rootDir), version: '0.0.0', apiVersion: '0.0', kind: 'primitives-bundle' };
}
