import type { Schedule } from '../../platform/database/entities/schedule.entity.js';
import type { UserTableTemplate } from '../../platform/database/entities/user-table-template.entity.js';
import { fromEpochSeconds, toEpochSeconds } from '../../platform/database/time-column.js';
import type { Plugin } from '../loading/plugin.js';

const asJson = (list: unknown[] = []) => (list.length > 0 ? JSON.stringify(list) : null);

export function templateRows({ id: pluginId, tables }: Plugin) {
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

/** Only the columns that a file defines. All others are the user's: status, project, history. */
export function scheduleRows({ id: pluginId, schedules }: Plugin) {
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
