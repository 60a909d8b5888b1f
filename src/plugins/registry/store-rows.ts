import { type EntityManager, Like } from 'typeorm';
import { deleteReferenced } from '../../platform/database/delete-referenced.js';
import { Schedule } from '../../platform/database/entities/schedule.entity.js';
import type { TimestampedEntity } from '../../platform/database/entities/timestamped.entity.js';
import { UserTableTemplate } from '../../platform/database/entities/user-table-template.entity.js';
import { nextFiring } from '../../platform/definitions/fields.js';
import { type ItemKind, type Plugin, ROW_ID_PREFIX } from '../loading/plugin.js';
import { keepersOf, type KnownFolders } from './kept-rows.js';
import { planRows } from './plan-rows.js';
import { scheduleRows, templateRows } from './plugin-rows.js';

const OF_PLUGINS = { id: Like(`${ROW_ID_PREFIX}%`) };

export async function hasPluginRows(manager: EntityManager): Promise<boolean> {
  return (
    (await manager.existsBy(UserTableTemplate, OF_PLUGINS)) ||
    manager.existsBy(Schedule, OF_PLUGINS)
  );
}

/**
 * Makes the plugin-owned rows match `plugins`. Where they do already, nothing is written.
 *
 * @returns The plugins for whose sake a row was kept that no file defines.
 */
export async function storeRows(
  manager: EntityManager,
  plugins: Plugin[],
  folders: KnownFolders,
): Promise<Set<Plugin>> {
  const keepers = new Set<Plugin>();
  const isKept = (kind: ItemKind) => (id: string) => {
    const found = keepersOf({ id, kind }, plugins, folders);
    for (const plugin of found) keepers.add(plugin);
    return found.length > 0;
  };
  await synchronize(manager, UserTableTemplate, plugins.flatMap(templateRows), isKept('tables'));
  await synchronize(
    manager,
    Schedule,
    plugins.flatMap(scheduleRows),
    isKept('schedules'),
    ({ cronExpression }) => ({
      nextFireAt: nextFiring(cronExpression, new Date()),
    }),
  );
  return keepers;
}

/** @param initial The columns that are set once, when a row is created. */
async function synchronize<Row extends { id: string }>(
  manager: EntityManager,
  entity: new () => TimestampedEntity,
  wanted: Row[],
  isKept: (id: string) => boolean,
  initial?: (row: Row) => object,
): Promise<void> {
  const table = manager.getRepository(entity);
  const plan = planRows(wanted, await table.findBy(OF_PLUGINS));
  const now = new Date();
  for (const id of plan.remove) {
    if (!isKept(id)) await deleteReferenced(manager, table.metadata.tableName, id);
  }
  for (const row of plan.update) await table.update(row.id, { ...row, updatedAt: now });
  for (const row of plan.create) {
    await table.insert({ ...row, ...initial?.(row), createdAt: now, updatedAt: now });
  }
}
