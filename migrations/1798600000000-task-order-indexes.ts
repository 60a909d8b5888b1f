import { IndexMigration } from './index-migration.js';

/**
 * A task's times are stored behind its result, so without these, sorting a list reads every result.
 * Read backwards, each has the list's order, down to the rowid.
 */
export class TaskOrderIndexes1798600000000 extends IndexMigration {
  readonly name = 'TaskOrderIndexes1798600000000';

  protected readonly indexes = {
    relay_ops_tasks_order: 'tasks(priority DESC, created_at)',
    relay_ops_tasks_status_order: 'tasks(status, priority DESC, created_at)',
    relay_ops_tasks_project_order: 'tasks(project_id, priority DESC, created_at)',
  };
}
