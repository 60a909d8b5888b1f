import { Injectable } from '@nestjs/common';
import type { Plugin } from './loading/plugin.js';
import type { PluginDetailDto, PluginDto, PluginListDto, ReloadResultDto } from './plugin.dto.js';
import { PluginRegistry } from './registry/plugin-registry.js';

@Injectable()
export class PluginsService {
  constructor(private readonly registry: PluginRegistry) {}

  async list(): Promise<PluginListDto> {
    return { plugins: (await this.registry.reload()).map(withItemIds) };
  }

  async reload(): Promise<ReloadResultDto> {
    const plugins = await this.registry.reload();
    return {
      loaded: plugins
        .filter(({ status }) => status === 'loaded')
        .map(withItemIds)
        .map(({ id, profiles, blueprints, tables, schedules, warnings }) => ({
          id,
          profiles,
          blueprints,
          tables,
          schedules,
          warnings,
        })),
      disabled: plugins
        .filter((plugin) => plugin.status === 'disabled')
        .map(({ id, error }) => ({ id, error })),
    };
  }

  get(id: string): PluginDetailDto {
    const { unread, ...plugin } = this.registry.find(id);
    return plugin;
  }
}

function withItemIds({ unread, ...plugin }: Plugin): PluginDto {
  const ids = (items: { id: string }[]) => items.map(({ id }) => id);
  return {
    ...plugin,
    profiles: ids(plugin.profiles),
    blueprints: ids(plugin.blueprints),
    tables: ids(plugin.tables),
    schedules: ids(plugin.schedules),
  };
}
