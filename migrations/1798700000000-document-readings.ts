import type { MigrationInterface, QueryRunner } from 'typeorm';

/** With a foreign key, this table would keep Relay from deleting a document. */
export class DocumentReadings1798700000000 implements MigrationInterface {
  readonly name = 'DocumentReadings1798700000000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE IF NOT EXISTS relay_ops_document_readings (
        document_id TEXT PRIMARY KEY NOT NULL,
        charset TEXT,
        reader_version INTEGER,
        ocr_languages TEXT
      )`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE IF EXISTS relay_ops_document_readings');
  }
}
