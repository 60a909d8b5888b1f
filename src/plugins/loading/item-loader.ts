import { join } from 'node:path';
import { messageOf } from '../../engine/errors.js';
import {
  findFile,
  listFolders,
  listYamlFiles,
  readDefinition,
  readText,
  SIZE_LIMIT,
  yamlNames,
} from '../../platform/definitions/definition-file.js';
import {
  type Blueprint,
  blueprintSchema,
  type Profile,
  profileSchema,
  tableSchema,
} from './item.schemas.js';
import type { Manifest } from './manifest.schema.js';
import { type ItemKind, type PluginItems, ROW_ID_PREFIX } from './plugin.js';
import { SERVERS_FILE } from './problem-text.js';
import { PluginFault, type Problem, problemsIn } from './problems.js';
import { type PluginSchedule, scheduleSchema } from './schedule.schema.js';
import { readToolServers } from './tool-servers.js';

/** Loads the items of one plugin. One that is at fault becomes a warning, and the rest go on. */
export class ItemLoader {
  /** Where `load` was when it threw. */
  currentFolder?: ItemKind;
  private readonly warnings: string[] = [];
  private readonly problems: Problem[] = [];
  private readonly usableProfiles: Set<string>;
  private readonly unread = new Set<ItemKind>();

  /** @param sharedProfiles Those that any plugin may name: Relay's and the user's. */
  constructor(
    private readonly manifest: Manifest,
    private readonly rootDir: string,
    sharedProfiles: string[],
  ) {
    this.usableProfiles = new Set(sharedProfiles);
  }

  load(): PluginItems {
    const { id: pluginId, kind } = this.manifest;
    if (kind === 'chat-tools') this.checkToolServers();
    const [inMemory, inRows] = [`${pluginId}/`, `${ROW_ID_PREFIX}${pluginId}:`];
    const profiles = this.collect('profiles', listFolders, inMemory, readProfile);
    for (const { id } of profiles) this.usableProfiles.add(id);
    return {
      profiles,
      blueprints: this.collect('blueprints', listYamlFiles, inMemory, (path) =>
        this.readBlueprint(path),
      ),
      tables: this.collect('tables', listYamlFiles, inRows, (path) =>
        readDefinition(path, tableSchema, SIZE_LIMIT.rows),
      ),
      schedules: this.collect('schedules', listYamlFiles, inRows, (path) =>
        this.readSchedule(path),
      ),
      warnings: this.warnings,
      problems: this.problems,
      unread: [...this.unread],
    };
  }

  private collect<Item extends { id: string }>(
    folder: ItemKind,
    list: (directory: string) => string[],
    namespace: string,
    read: (path: string) => Item,
  ): Item[] {
    this.currentFolder = folder;
    const items = new Map<string, Item>();
    for (const name of list(join(this.rootDir, folder))) {
      try {
        const item = read(join(this.rootDir, folder, name));
        if (items.has(item.id)) {
          throw PluginFault.inField(
            'id',
            `"${item.id}" is taken by an earlier file`,
            'Give it another id.',
          );
        }
        items.set(item.id, { ...item, id: namespace + item.id });
      } catch (error) {
        this.unread.add(folder);
        this.report(`${folder}/${name}`, error);
      }
    }
    return [...items.values()];
  }

  private checkToolServers(): void {
    try {
      readToolServers(this.rootDir);
    } catch (error) {
      this.report(SERVERS_FILE, error);
    }
  }

  private report(file: string, error: unknown): void {
    this.warnings.push(`${file}: ${messageOf(error)}`);
    this.problems.push(...problemsIn(file, error));
  }

  private readBlueprint(path: string): Blueprint {
    const blueprint = readDefinition(path, blueprintSchema);
    blueprint.steps.forEach(({ profileId }, index) =>
      this.requireProfile(`steps[${index}].profileId`, profileId),
    );
    return blueprint;
  }

  private readSchedule(path: string): PluginSchedule {
    const schedule = readDefinition(path, scheduleSchema);
    const field = schedule.agentProfile ? 'agentProfile' : 'assignedAgent';
    this.requireProfile(field, schedule[field]);
    return schedule;
  }

  private requireProfile(field: string, id: string | undefined): void {
    if (id === undefined || this.usableProfiles.has(id)) return;
    throw PluginFault.inField(
      field,
      `"${id}" is no built-in profile, user profile or loaded profile of this plugin (${this.manifest.id}/<id>)`,
      'Correct the name, or mend that profile first.',
    );
  }
}

function readProfile(directory: string): Profile {
  const path = findFile(directory, ['agent', 'profile'].flatMap(yamlNames));
  if (!path) {
    throw new PluginFault('missing agent.yaml', {
      field: null,
      message: 'It has no agent.yaml',
      advice: 'Add that file, or remove the folder.',
    });
  }
  const skill = findFile(directory, ['SKILL.md']);
  return { ...readDefinition(path, profileSchema), skill: skill && readText(skill) };
}
