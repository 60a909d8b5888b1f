import { basename, join } from 'node:path';
import type { CellLayout } from '../../engine/cell-layout.js';
import { messageOf } from '../../engine/errors.js';
import {
  findFile,
  listFolders,
  readDefinition,
  yamlNames,
} from '../../platform/definitions/definition-file.js';
import { BUILT_IN_PROFILES } from './built-in-profiles.js';
import { ItemLoader } from './item-loader.js';
import {
  API_VERSION,
  type Manifest,
  manifestSchema,
  SUPPORTED_API_VERSIONS,
} from './manifest.schema.js';
import { ITEM_KINDS, type Plugin, pluginsDirectory } from './plugin.js';
import { PluginFault, problemsIn } from './problems.js';

/** Reads and checks every plugin of the Cell, in name order. It changes nothing and runs no code. */
export function scanPlugins(cell: CellLayout): Plugin[] {
  const directory = pluginsDirectory(cell);
  const sharedProfiles = [...BUILT_IN_PROFILES, ...listFolders(join(cell.root, 'profiles'))];
  const folderOfId = new Map<string, string>();

  return listFolders(directory).map((folder) => {
    const rootDir = join(directory, folder);
    let file = 'plugin.yaml';
    let manifest: Manifest | undefined;
    let loader: ItemLoader | undefined;
    try {
      const path = findManifest(rootDir);
      file = basename(path);
      manifest = readDefinition(path, manifestSchema);
      claimId(manifest.id, folder, folderOfId);
      requireSupported(manifest);
      loader = new ItemLoader(manifest, rootDir, sharedProfiles);
      return { id: manifest.id, manifest, rootDir, ...loader.load(), status: 'loaded' };
    } catch (error) {
      const noItems = { profiles: [], blueprints: [], tables: [], schedules: [], warnings: [] };
      return {
        id: manifest?.id ?? folder,
        manifest: manifest ?? standInManifest(folder),
        rootDir,
        ...noItems,
        status: 'disabled',
        error: messageOf(error),
        problems: problemsIn(loader?.currentFolder ?? file, error),
        unread: manifest ? [...ITEM_KINDS] : ['manifest'],
      };
    }
  });
}

function findManifest(rootDir: string): string {
  const path = findFile(rootDir, yamlNames('plugin'));
  if (path) return path;
  throw PluginFault.missing(
    'missing plugin.yaml',
    'Add it directly in this folder, or move the folder out of plugins.',
  );
}

function claimId(id: string, folder: string, folderOfId: Map<string, string>): void {
  const earlier = folderOfId.get(id);
  if (earlier === undefined) return void folderOfId.set(id, folder);
  throw new PluginFault('duplicate_plugin_id', {
    field: 'id',
    message: `"${id}" is taken by the plugin in the folder ${earlier}`,
    advice: 'Give it another id, or remove one of the two folders.',
  });
}

function requireSupported({ apiVersion }: Manifest): void {
  if (SUPPORTED_API_VERSIONS.includes(apiVersion)) return;
  throw new PluginFault('apiVersion_mismatch', {
    field: 'apiVersion',
    message: `is ${apiVersion}, but only ${SUPPORTED_API_VERSIONS.join(' and ')} are supported`,
    advice: `Get a release of the plugin for "${API_VERSION}", or set that if the plugin is yours.`,
  });
}

function standInManifest(folder: string): Manifest {
  return { id: folder, version: '0.0.0', apiVersion: '0.0', kind: 'primitives-bundle' };
}
