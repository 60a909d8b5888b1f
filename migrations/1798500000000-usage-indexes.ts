import { IndexMigration } from './index-migration.js';

/** Without these, deleting a project or a schedule scans the whole ledger for rows that refer to it. */
export class UsageIndexes1798500000000 extends IndexMigration {
  readonly name = 'UsageIndexes1798500000000';

  protected readonly indexes = {
    relay_ops_usage_ledger_project: 'usage_ledger(project_id)',
    relay_ops_usage_ledger_schedule: 'usage_ledger(schedule_id)',
  };
}
