import { IndexMigration } from './index-migration.js';

/** Without these, telemetry, a filtered log and the stale-message job each scan a whole table. */
export class ObservabilityIndexes1798300000000 extends IndexMigration {
  readonly name = 'ObservabilityIndexes1798300000000';

  protected readonly indexes = {
    relay_ops_agent_logs_event: 'agent_logs(event)',
    relay_ops_tasks_status_updated: 'tasks(status, updated_at)',
    relay_ops_documents_status: 'documents(status)',
    relay_ops_chat_messages_status: 'chat_messages(status)',
  };
}
