import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Without these, telemetry, a filtered log and the stale-message job each scan a whole table. */
const INDEXES = {
  relay_ops_agent_logs_event: 'agent_logs(event)',
  relay_ops_tasks_status_updated: 'tasks(status, updated_at)',
  relay_ops_documents_status: 'documents(status)',
  relay_ops_chat_messages_status: 'chat_messages(status)',
};

export class ObservabilityIndexes1798300000000 implements MigrationInterface {
  readonly name = 'ObservabilityIndexes1798300000000';

  async up(runner: QueryRunner): Promise<void> {
    for (const [name, columns] of Object.entries(INDEXES)) {
      await runner.query(`CREATE INDEX IF NOT EXISTS ${name} ON ${columns}`);
    }
  }

  async down(runner: QueryRunner): Promise<void> {
    for (const name of Object.keys(INDEXES)) await runner.query(`DROP INDEX IF EXISTS ${name}`);
  }
}
