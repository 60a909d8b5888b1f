import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type EntityManager, LessThan, Like } from 'typeorm';
import { Schedule } from '../../platform/database/entities/schedule.entity.js';
import type { TimestampedEntity } from '../../platform/database/entities/timestamped.entity.js';
import { UserTableTemplate } from '../../platform/database/entities/user-table-template.entity.js';
import { fromEpochSeconds, toEpochSeconds } from '../../platform/database/time-column.js';
import { nextFiring } from '../../platform/definitions/fields.js';
import { type ItemKind, type Plugin, ROW_ID_PREFIX } from '../loading/plugin.js';
import { type RemovedItem, RemovedItems } from './removed-items.js';

const OF_PLUGINS = { id: Like(`${ROW_ID_PREFIX}%`) };

export async function hasPluginRows(manager: EntityManager): Promise<boolean> {
  return (
    (await manager.existsBy(UserTableTemplate, OF_PLUGINS)) ||
    (await manager.existsBy(Schedule, OF_PLUGINS)) ||
    new RemovedItems(manager, new Date()).exist()
  );
}

export interface StoredRows {
  /** The plugins for whose sake a row was kept that no file defines. */
  withKeptRows: Set<Plugin>;
  /** The items that were removed just now. */
  removedNow: RemovedItem[];
}

/** Makes the plugin-owned rows match `plugins`. Where they do already, nothing is written. */
export async function storeRows(
  manager: EntityManager,
  plugins: Plugin[],
  folders: KnownFolders,
): Promise<StoredRows> {
  const now = new Date();
  const removedItems = new RemovedItems(manager, now);
  const withKeptRows = new Set<Plugin>();
  const removed = new Set<string>();

  /** @param initial Gives the columns that are set only when a row is created. */
  async function synchronize<Row extends { id: string }>(
    kind: RemovedItem['kind'],
    entity: new () => TimestampedEntity & { name: string },
    wanted: Row[],
    initial?: (row: Row) => object,
  ): Promise<string[]> {
    const table = manager.getRepository(entity);
    const returned = await removedItems.bringBack(
      kind,
      wanted.map(({ id }) => id),
    );
    const plan = planRows(wanted, await table.findBy(OF_PLUGINS));

    for (const { id, name } of plan.remove) {
      const owners = possibleOwnersOf({ id, kind: `${kind}s` }, plugins, folders);
      for (const owner of owners) withKeptRows.add(owner);
      if (owners.length > 0) continue;
      await removedItems.setAside({ id, kind, name }, table.metadata.tableName);
      removed.add(`${kind} ${id}`);
    }
    for (const row of plan.update) await table.update(row.id, { ...row, updatedAt: now });
    for (const row of plan.create) {
      await table.insert({ ...row, ...initial?.(row), createdAt: now, updatedAt: now });
    }
    return returned;
  }

  const schedules = plugins.flatMap(scheduleRows);
  const nextOf = (row: { cronExpression: string }) => ({
    nextFireAt: nextFiring(row.cronExpression, now),
  });
  await synchronize('table', UserTableTemplate, plugins.flatMap(templateRows));
  const returned = await synchronize('schedule', Schedule, schedules, nextOf);
  // A schedule does not make up for the firings that it missed while it was away.
  for (const row of schedules.filter(({ id }) => returned.includes(id)))
    await manager.update(Schedule, { id: row.id, nextFireAt: LessThan(now) }, nextOf(row));

  await removedItems.forgetExpired();
  const removedNow = (await removedItems.list()).filter(({ kind, id }) =>
    removed.has(`${kind} ${id}`),
  );
  return { withKeptRows, removedNow };
}

export interface RowPlan<Row> {
  create: Row[];
  update: Row[];
  remove: { id: string; name: string }[];
}

/** Plans the changes that turn `stored` into `wanted`. Columns that `wanted` lacks are ignored. */
function planRows<Row extends { id: string }>(
  wanted: Row[],
  stored: { id: string; name: string }[],
): RowPlan<Row> {
  const storedById = new Map(stored.map((row) => [row.id, { ...row }]));
  const wantedIds = new Set(wanted.map(({ id }) => id));
  return {
    create: wanted.filter(({ id }) => !storedById.has(id)),
    update: wanted.filter((row) => {
      const current = storedById.get(row.id);
      return current && !isDeepStrictEqual(current, { ...current, ...row });
    }),
    remove: stored.filter(({ id }) => !wantedIds.has(id)),
  };
}

const asJson = (list: unknown[] = []) => (list.length > 0 ? JSON.stringify(list) : null);

function templateRows({ id: pluginId, tables }: Plugin) {
  return tables.map(
    ({ id, name, description, category, icon, columns, sampleRows }) =>
      ({
        id,
        name: `${name} (${pluginId})`,
        description,
        category,
        icon,
        scope: 'system',
        columnSchema: JSON.stringify(columns.map((column, position) => ({ ...column, position }))),
        sampleData: asJson(sampleRows),
      }) satisfies Partial<UserTableTemplate>,
  );
}

/**
 * A file defines only these columns. The others, such as status and history, belong to the user.
 */
function scheduleRows({ id: pluginId, schedules }: Plugin) {
  return schedules.map((schedule) => {
    const heartbeat = schedule.type === 'heartbeat' ? schedule : undefined;
    const { expiresAt } = schedule;
    return {
      id: schedule.id,
      name: `${schedule.name} (${pluginId})`,
      type: schedule.type,
      prompt: schedule.prompt,
      cronExpression: schedule.cronExpression,
      recurs: schedule.recurs,
      agentProfile: schedule.agentProfile ?? null,
      assignedAgent: schedule.assignedAgent ?? null,
      expiresAt: expiresAt ? fromEpochSeconds(toEpochSeconds(new Date(expiresAt))) : null,
      deliveryChannels: JSON.stringify(schedule.deliveryChannels),
      successCriteria: asJson(schedule.successCriteria),
      maxFirings: schedule.maxFirings ?? null,
      maxTurns: schedule.maxTurns ?? null,
      maxRunDurationSec: schedule.maxRunDurationSec ?? null,
      heartbeatChecklist: asJson(heartbeat?.heartbeatChecklist),
      activeHoursStart: heartbeat?.activeHoursStart ?? null,
      activeHoursEnd: heartbeat?.activeHoursEnd ?? null,
      activeTimezone: heartbeat?.activeTimezone ?? 'UTC',
      heartbeatBudgetPerDay: heartbeat?.heartbeatBudgetPerDay ?? null,
    } satisfies Partial<Schedule>;
  });
}

export const ROWS_KEPT =
  'The stored tables and schedules that did not load are kept until this is fixed';

/** This maps each plugin's id to the folder in which it was last seen. */
export type KnownFolders = Record<string, string>;

/**
 * A stored row that no file defines may have been removed, or its file may only have failed to
 * load. Deleting it in the second case would lose the user's state, such as a paused schedule. This
 * returns the broken plugins that could own the row, which is deleted only if there are none.
 */
function possibleOwnersOf(
  row: { id: string; kind: ItemKind },
  plugins: Plugin[],
  folders: KnownFolders,
): Plugin[] {
  const [pluginId = ''] = row.id.slice(ROW_ID_PREFIX.length).split(':');
  const lastFolder = Object.hasOwn(folders, pluginId) ? folders[pluginId] : undefined;
  // If two folders claim one id, the first owns it.
  const owner = plugins.find((plugin) => plugin.id === pluginId && isIdentified(plugin));
  const unidentified = plugins.filter(
    (plugin) =>
      !isIdentified(plugin) &&
      (plugin.id === lastFolder || (!owner && (plugin.id === pluginId || !lastFolder))),
  );
  return owner?.unread.includes(row.kind) ? [owner, ...unidentified] : unidentified;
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
