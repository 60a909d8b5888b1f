import type { MigrationInterface, QueryRunner } from 'typeorm';

/**
 * A row's times are stored behind its text, so without the first of these a list or a search reads
 * every text. The others spare a download and a deletion a scan of the table.
 */
const INDEXES = {
  relay_ops_documents_created: 'documents(created_at, id, updated_at, status)',
  relay_ops_documents_filename: 'documents(filename)',
  relay_ops_documents_storage_path: 'documents(storage_path)',
};

export class DocumentIndexes1798400000000 implements MigrationInterface {
  readonly name = 'DocumentIndexes1798400000000';

  async up(runner: QueryRunner): Promise<void> {
    for (const [name, columns] of Object.entries(INDEXES)) {
      await runner.query(`CREATE INDEX IF NOT EXISTS ${name} ON ${columns}`);
    }
  }

  async down(runner: QueryRunner): Promise<void> {
    for (const name of Object.keys(INDEXES)) await runner.query(`DROP INDEX IF EXISTS ${name}`);
  }
}
