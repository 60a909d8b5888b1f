import { Customer } from '../../platform/database/entities/customer.entity.js';
import { Project } from '../../platform/database/entities/project.entity.js';
import { Schedule } from '../../platform/database/entities/schedule.entity.js';
import { nextFiring } from '../../platform/definitions/fields.js';
import type { RowSet } from '../seed/row-set.js';
import { addUserTable, type ColumnPlan } from '../seed/user-table.js';
import { installedTableIds } from './installed-table-ids.js';
import { fitRecords } from './pack-records.js';
import type { PackSource } from './pack-source.js';
import type { PackTable } from './pack.schemas.js';

/** Adds a pack's project, tables, customers and schedules. Returns each table's count of records. */
export function planPack(
  rows: RowSet,
  packId: string,
  source: PackSource,
  appDirectory: string,
): number[] {
  const manifest = source.manifest();
  if (!manifest) throw new Error('missing base/manifest.yaml');
  const { name, description, tables, schedules } = manifest;
  const projectId = rows.add(Project, { id: packId, name, description });

  for (const customer of source.customers()) {
    const slug = customer.slug ?? slugOf(customer.name);
    rows.add(Customer, { ...customer, slug, sampleSource: packId, sampleState: 'sample' });
  }
  for (const { id, cron, runs } of schedules) {
    rows.add(Schedule, {
      id: `app:${packId}:${id}`,
      projectId,
      name: `${titleCase(id)} (${packId})`,
      prompt: `Run the blueprint ${runs}.`,
      cronExpression: cron,
      nextFireAt: nextFiring(cron, rows.now),
    });
  }
  const tableIds = installedTableIds(appDirectory, tables);
  return tables.map((table, index) =>
    addUserTable(rows, {
      id: tableIds[index],
      projectId,
      packId,
      name: table.name ?? titleCase(table.id),
      description: table.description,
      columns: columnsOf(table),
      records: source.records(table.id, (records) => fitRecords(records, table.columns, rows.now)),
    }),
  );
}

function columnsOf({ columns, columnDefinitions }: PackTable): ColumnPlan[] {
  return columns.map((name) => ({
    name,
    displayName: titleCase(name),
    dataType: 'text',
    ...columnDefinitions.find((definition) => definition.name === name),
  }));
}

function titleCase(id: string): string {
  return id.replace(/[-_]+/g, ' ').replace(/(?<=^| )\p{Ll}/gu, (letter) => letter.toUpperCase());
}

/** Letters of any script stay, so that different names keep different slugs. */
function slugOf(name: string): string {
  return (
    name
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}]+/gu)
      ?.join('-') ?? name
  );
}
