import { join } from 'node:path';
import { messageOf } from '../../engine/errors.js';
import {
  findFile,
  isReadFault,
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
import { type PluginItems, ROW_ID_PREFIX } from './plugin.js';
import { type PluginSchedule, scheduleSchema } from './schedule.schema.js';

/** Loads the items of one plugin. One that is at fault becomes a warning, and the rest go on. */
export class ItemLoader {
  private readonly warnings: string[] = [];
  private readonly usableProfiles: Set<string>;
  private unread?: 'items';

  /** @param sharedProfiles Those that any plugin may name: Relay's and the user's. */
  constructor(
    private readonly pluginId: string,
    private readonly rootDir: string,
    sharedProfiles: string[],
  ) {
    this.usableProfiles = new Set(sharedProfiles);
  }

  load(): PluginItems {
    const [inMemory, inRows] = [`${this.pluginId}/`, `${ROW_ID_PREFIX}${this.pluginId}:`];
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
      unread: this.unread,
    };
  }

  private collect<Item extends { id: string }>(
    folder: string,
    list: (directory: string) => string[],
    namespace: string,
    read: (path: string) => Item,
  ): Item[] {
    const items = new Map<string, Item>();
    for (const name of list(join(this.rootDir, folder))) {
      try {
        const item = read(join(this.rootDir, folder, name));
        if (items.has(item.id)) throw new Error(`id: "${item.id}" is taken by an earlier file`);
        items.set(item.id, { ...item, id: namespace + item.id });
      } catch (error) {
        if (isReadFault(error)) this.unread = 'items';
        this.warnings.push(`${folder}/${name}: ${messageOf(error)}`);
      }
    }
    return [...items.values()];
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
    throw new Error(
      `${field}: "${id}" is no built-in profile, user profile or loaded profile of this plugin (${this.pluginId}/<id>)`,
    );
  }
}

function readProfile(directory: string): Profile {
  const path = findFile(directory, ['agent', 'profile'].flatMap(yamlNames));
  if (!path) throw new Error('missing agent.yaml');
  const skill = findFile(directory, ['SKILL.md']);
  return { ...readDefinition(path, profileSchema), skill: skill && readText(skill) };
}
